"""The job that reports a kernel's parameters, and what its decorators make of each call."""

import dataclasses
from collections.abc import Collection
from typing import TYPE_CHECKING

import triton
from triton.runtime.autotuner import Autotuner, Heuristics

from precast.base import constants
from precast.base.failures import place
from precast.base.target_device import gpu_target
from precast.languages.triton.configs import fit_configs, row_of
from precast.languages.triton.decorators import DecoratorRunner
from precast.languages.triton.kernels import (
    Kernel,
    definition_of,
    find_kernel,
    name_of_callable,
    place_of_callable,
)
from precast.languages.triton.messages import Describe, Description, ListConfigs, Parameter
from precast.languages.triton.resets import warn_of_resets
from precast.messages.common import BuildWarning, Configs, ConstantArgument, Constants

if TYPE_CHECKING:
    from triton.runtime.jit import KernelParam


def _names_set_by(kernel: Kernel) -> set[str]:
    names: set[str] = set()
    for layer in kernel.layers:
        if isinstance(layer, Heuristics):
            names.update(layer.values)
        elif isinstance(layer, Autotuner):
            names.update(name for config in layer.configs for name in config.all_kwargs())
    return names


def describe_parameter(
    parameter: "KernelParam", set_by_decorators: set[str], at_run_time: Collection[str] = ()
) -> Parameter:
    is_run_time_constant = parameter.is_constexpr and parameter.name in at_run_time
    description = Parameter(
        name=parameter.name,
        is_constexpr=parameter.is_constexpr and not is_run_time_constant,
        annotation=parameter.annotation_type.replace("*k", "*"),
        may_specialize=not parameter.do_not_specialize,
        may_specialize_on_alignment=not parameter.do_not_specialize_on_alignment,
        is_set_by_decorator=parameter.name in set_by_decorators,
        is_run_time_constant=is_run_time_constant,
    )
    if parameter.has_default:
        description.default_value = ConstantArgument(constants.encode(parameter.default))
    return description


def _warn_of_tuning_hooks(kernel: Kernel, skipped: list[str]) -> list[BuildWarning]:
    hooks = [
        layer.pre_hook
        for layer in kernel.layers
        if isinstance(layer, Autotuner) and layer.user_defined_pre_hook
    ]
    return [
        BuildWarning(
            f"the autotuner's pre_hook `{name}` is not part of the launch: "
            "Triton runs it only while it tunes",
            f'give it to each triton.Config instead, or add skip_hooks = ["{name}"]',
            place_of_callable(hook),
        )
        for hook in hooks
        if (name := name_of_callable(hook)) not in skipped
    ]


def describe_kernel(request: Describe) -> Description:
    kernel = find_kernel(request.source)
    options = triton.compiler.make_backend(gpu_target(request.target)).parse_options({})
    set_by_decorators = _names_set_by(kernel)
    warnings = _warn_of_tuning_hooks(kernel, request.skip_hooks)
    paths = None
    if kernel.layers or kernel.function.pre_run_hooks:
        runner = DecoratorRunner(kernel, request.skip_hooks, request.config)
        paths = [runner.paths(call) for call in request.calls]
        if "reset_to_zero" not in request.skip_hooks:
            warnings += warn_of_resets(kernel, request.calls, paths)
        # A subclass can set more than it declares.
        for paths_of_call in paths:
            set_by_decorators.update(*(path.values for path in paths_of_call))
    return Description(
        name=kernel.function.__name__,
        place=place(*definition_of(kernel.function)),
        parameters=[
            describe_parameter(p, set_by_decorators, request.at_run_time)
            for p in kernel.function.params
        ],
        options=[field.name for field in dataclasses.fields(options)],
        warnings=warnings,
        paths=paths,
    )


def list_configs(request: ListConfigs) -> Configs:
    """Every configuration that agrees with the manifest. Stacked autotuners give their product."""
    given = constants.decode_all(request.constants)
    rows: list[Constants] = [{}]
    for layer in find_kernel(request.source).layers:
        if isinstance(layer, Autotuner):
            rows = [row | row_of(c) for row in rows for c in fit_configs(layer.configs, given)]
    return Configs(rows)
