"""Records Triton launches. Decorators, hooks and grids really run; only the launch does not."""

import copy
import dataclasses
import functools
import math
from collections.abc import Callable
from numbers import Integral
from typing import TYPE_CHECKING, NoReturn, TypeVar, cast

import triton
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction, TensorWrapper

from precast.base import constants, sources
from precast.base.language import CallRecorder
from precast.base.user_values import UserValue
from precast.capture import numbers, recording
from precast.capture.arguments import Typed, encode_argument, encode_constant, type_name_of
from precast.capture.calls import Caller
from precast.capture.conditions import all_of
from precast.capture.launch_caches import LaunchedKernel
from precast.capture.numbers import Size, compare, is_symbolic, pinned, text_of
from precast.capture.sites import Sites
from precast.capture.tensors import Tensor
from precast.languages.triton import captures, originals, traced_resets, versions
from precast.languages.triton.configs import fit_configs, overridden, row_of
from precast.languages.triton.describe import describe_parameter
from precast.languages.triton.language import LANGUAGE
from precast.languages.triton.messages import GeneratedKernel, LaunchDetails, Parameter, Retrace
from precast.messages import trace
from precast.messages.common import Constants

if TYPE_CHECKING:
    from triton.runtime.jit import ConstexprFunction
    from triton.tools.tensor_descriptor import TensorDescriptor

_Choice = TypeVar("_Choice")


def _integer_type(number: UserValue) -> str:
    """The type that Triton's JIT chooses, which depends on the value."""
    if not -(1 << 63) <= numbers.value_of(number) < 1 << 63:
        recording.refuse("passes an integer that does not fit in 64 signed bits")
    fits = all_of([compare(">=", number, -(1 << 31)), compare("<", number, 1 << 31)])
    return "i32" if fits else "i64"


def _encode_base(value: UserValue) -> trace.PointerArgument:
    """The tensor inside a descriptor or a `triton.reinterpret`."""
    base = _encode_argument(value, False)
    if not isinstance(base, trace.PointerArgument):
        recording.refuse(f"passes a {type(value).__name__} where a tensor is needed")
    return base


def _encode_descriptor(descriptor: "TensorDescriptor") -> trace.DescriptorArgument:
    if problem := versions.unsupported_in_descriptor(descriptor):
        recording.refuse(f"passes a tensor descriptor with {problem}")
    block = [int(size) for size in descriptor.block_shape]
    layout = getattr(descriptor, "layout", None)
    return trace.DescriptorArgument(
        base=_encode_base(descriptor.base),
        shape=[text_of(size) for size in descriptor.shape],
        strides=[text_of(stride) for stride in descriptor.strides],
        block=block,
        pads_with_nan=descriptor.padding == "nan",
        swizzle_bytes=layout.swizzle_byte_width if layout else -1,
    )


def _encode_argument(value: UserValue, is_annotated: bool) -> trace.Argument:
    if type(value) in (Tensor, Typed):
        return encode_argument(value)
    if type(value) is TensorWrapper:
        return trace.PointerArgument(_encode_base(value.base).pointer, type_name_of(value.dtype))
    if isinstance(value, Integral) and not (is_annotated or isinstance(value, bool)):
        return trace.NumberArgument(text_of(value), _integer_type(value))
    if isinstance(value, tuple):
        items = [_encode_argument(item, False) for item in value]
        return trace.TupleArgument(items, list(getattr(value, "_fields", [])))
    if type(value).__name__.startswith("TensorDescriptor"):
        return _encode_descriptor(value)
    return encode_argument(value)


def _encode_for(parameter: Parameter, value: UserValue) -> trace.Argument:
    if parameter.is_run_time_constant:
        value = value.value if isinstance(value, triton.language.constexpr) else value
        return encode_argument(value) if is_symbolic(value) else encode_constant(value)
    if parameter.is_constexpr:
        return encode_constant(value)
    return _encode_argument(value, bool(parameter.annotation))


def _encode_grid(grid: UserValue) -> list[str]:
    sizes = [*grid, 1, 1][:3]
    if not all(isinstance(size, Integral) for size in sizes):
        math.prod(map(int, sizes))  # a tensor is refused here, with a better message
        raise TypeError("a grid is made of integers")
    return [text_of(size) for size in sizes]


class _Launched(LaunchedKernel):
    """A placeholder for the compiled kernel that a launch returns. It can be launched again."""

    def __init__(self, function: JITFunction, call: trace.KernelCall) -> None:
        self._function, self._call = function, call

    def __getitem__(self, grid: UserValue) -> Callable[..., None]:
        return functools.partial(self._launch_again, grid)

    def _launch_again(self, grid: UserValue, *given: UserValue, stream: object = None) -> None:
        """It takes a value for every parameter, but keeps the constants that it has."""
        parameters, first = self._function.params, self._call
        if len(given) != len(parameters) or stream is not None:
            raise TypeError(f"the compiled `{first.name}` takes its {len(parameters)} arguments")
        arguments = [
            old
            if parameter.is_constexpr
            else _encode_argument(new, bool(parameter.annotation_type))
            for parameter, old, new in zip(parameters, first.arguments, given, strict=True)
        ]
        details = dataclasses.replace(cast(LaunchDetails, first.details), grid=_encode_grid(grid))
        recording.add_step(dataclasses.replace(first, arguments=arguments, details=details))

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__") or name == "data_ptr":
            raise AttributeError(name)
        recording.refuse(f"reads `{name}` of a compiled kernel, which is not there yet")


class _Reached(BaseException):
    """Ends a run that was made to find the kernel of one launch."""

    def __init__(self, function: JITFunction, captured: captures.Captured) -> None:
        self.function, self.captured = function, captured


class LaunchRecorder(CallRecorder):
    def __init__(self, request: trace.Request) -> None:
        super().__init__(request)
        self.stop_at: int | None = None
        self._sites = Sites()
        self._parameters: dict[int, tuple[JITFunction, list[Parameter]]] = {}  # by the kernel's id
        self._choices = request.choices
        self._configs = request.configs
        self._preferred = request.preferred
        self._search = request.search
        self._at_run_time = request.at_run_time
        self._rows: list[Constants] = []  # what the next launch could be tuned among
        self._config_count = 1
        backend = triton.compiler.make_backend(triton.runtime.driver.active.get_current_target())
        self._option_names = {f.name for f in dataclasses.fields(backend.parse_options({}))}

    def install(self) -> None:
        JITFunction.run = functools.partialmethod(_forward_to, self._launch)
        originals.wrap_autotuners(self._tune)
        _keep_symbolic(originals.NEXT_POWER_OF_2, numbers.next_pow2)
        _keep_symbolic(originals.CDIV, _cdiv)

    def begin_call(self) -> None:
        self._sites.begin_call()

    def _tune(
        self,
        run: Callable[..., object],
        tuner: Autotuner,
        /,
        *positional: UserValue,
        **given: UserValue,
    ) -> object:
        """Gives the tuner only the configuration that the tool asks for, so nothing is timed."""
        name = tuner.base_fn.__name__
        self.tuned.add(name)
        fixed = constants.decode_all(self._configs.get(name, {}))
        known = {key for config in tuner.configs for key in config.all_kwargs()}
        for key in fixed.keys() - known:
            recording.refuse(
                f"`configs` sets `{key}`, which no configuration of `{name}` has",
                f"they have {', '.join(sorted(known))}",
            )
        configs = fit_configs(tuner.configs, fixed)
        if len(configs) > 1 and tuner.early_config_prune:
            named = dict(zip(tuner.arg_names, positional, strict=False))
            configs = list(tuner.early_config_prune(configs, named, **given))
            if not configs:
                raise ValueError("early_config_prune leaves no configuration")
        if not self._rows:  # of stacked autotuners, the outermost is tuned
            rows = self._searched(name, known | {"maxnreg"})
            searched = [overridden(configs[0], row) for row in rows]
            configs = self._preferred_first(name, configs + searched, row_of)
        # For stacked autotuners, the choice is one number with a digit for each of them.
        choice = self._choices.get(str(self._sites.current(name)[0]), 0) // self._config_count
        self._config_count *= len(configs)
        narrowed = copy.copy(tuner)
        narrowed.configs = [configs[choice % len(configs)]]
        result = run(narrowed, *positional, **given)
        traced_resets.warn_of_resets(tuner, positional, given)
        tuner.best_config = narrowed.configs[0]
        return result

    def _parameters_of(self, function: JITFunction) -> list[Parameter]:
        if id(function) not in self._parameters:
            names = self._at_run_time.get(function.__name__, [])
            known = [parameter.name for parameter in function.params if parameter.is_constexpr]
            for name in sorted(set(names) - set(known)):
                recording.refuse(
                    f"`{function.__name__}` has no tl.constexpr `{name}` for `at_run_time`",
                    f"it has {', '.join(known) or 'none'}",
                )
            described = [describe_parameter(p, set(), names) for p in function.params]
            self._parameters[id(function)] = (function, described)
        return self._parameters[id(function)][1]

    def _searched(self, name: str, settable: set[str]) -> list[dict[str, object]]:
        rows = self._search.get(name, [])
        for key in {key for row in rows for key in row} - settable:
            recording.refuse(
                f"`search` sets `{key}`, which is neither an option nor autotuned in `{name}`",
                "the function's own Python chooses it, and may count on its value",
            )
        return [constants.decode_all(row) for row in rows]

    def _preferred_first(
        self, name: str, choices: list[_Choice], name_of: Callable[[_Choice], Constants]
    ) -> list[_Choice]:
        if self._preferred is None:
            self._rows = [{}]
            return choices
        self._rows = list(map(name_of, choices))
        wanted = self._preferred.get(self._sites.current(name)[1])
        index = self._rows.index(wanted) if wanted in self._rows else 0
        return [choices[index], *choices[:index], *choices[index + 1 :]]

    def _launch(
        self,
        function: JITFunction,
        /,
        *positional: UserValue,
        grid: UserValue,
        warmup: bool,
        **given: UserValue,
    ) -> _Launched:
        if warmup:
            recording.refuse("compiles a kernel with `warmup`, to look at it or to launch it later")
        config_count, self._config_count = self._config_count, 1
        if not self._rows:
            choices = [{}, *self._searched(function.__name__, self._option_names)]
            given |= self._preferred_first(function.__name__, choices, constants.encode_all)[0]
        rows, self._rows = self._rows, []
        position, site = self._sites.current(function.__name__)
        self._sites.end_launch()
        for hook in function.pre_run_hooks:
            hook(*positional, **given)
        named = {name: given[name] for name in function.arg_names if name in given}
        for name in given.keys() - named.keys() - self._option_names:
            raise TypeError(f"`{function.__name__}` has no parameter or option `{name}`")
        bound = function.signature.bind(*positional, **named)
        bound.apply_defaults()
        pairs = zip(self._parameters_of(function), bound.arguments.values(), strict=True)
        arguments = [_encode_for(parameter, value) for parameter, value in pairs]
        options = {name: given[name] for name in sorted(given.keys() & self._option_names)}
        sizes = _encode_grid(grid(bound.arguments) if callable(grid) else grid)
        details = LaunchDetails(
            parameters=self._parameters_of(function),
            options={name: constants.encode(pinned(value)) for name, value in options.items()},
            grid=sizes,
        )
        if text := sources.generated_text_of(function.fn):
            details.generated = GeneratedKernel(function.__name__, text)
        else:
            captured = captures.capture(function, bound.arguments.values())
            if position == self.stop_at:
                raise _Reached(function, captured)
            details.captured = captured.description if captured.is_portable else None
            details.identity = "" if captured.is_portable else captured.digest
        call = trace.KernelCall(
            LANGUAGE.name, function.__name__, arguments, details, position, config_count
        )
        is_ours = function.fn.__module__.startswith("precast.generation.")
        call.waits_first = is_ours and bool(options.get("launch_pdl"))
        if self._preferred is not None:
            call.tuning = trace.Tuning(site, rows)
        recording.add_step(call)
        return _Launched(function, call)


def find_launched_kernel(retrace: Retrace) -> tuple[JITFunction, str]:
    """A kernel that cannot be described, such as one that captures a local class, and its hash."""
    caller = Caller(retrace.request)
    caller.recorder_of(LaunchRecorder).stop_at = retrace.position
    try:
        caller.run_once()
    except _Reached as reached:
        reached.captured.reinstate()
        return reached.function, reached.captured.digest
    raise AssertionError("the function did not repeat its launches")


def _forward_to(
    instance: object, target: Callable[..., object], /, *positional: object, **keywords: object
) -> object:
    return target(instance, *positional, **keywords)


def _cdiv(top: Size, bottom: Size) -> Size:
    return numbers.cdiv(top, bottom) if bottom > 0 else (top + bottom - 1) // bottom


def _keep_symbolic(function: "ConstexprFunction", symbolic: Callable[..., object]) -> None:
    """Triton's own code would add a guard, or give bit operations that cannot be analysed."""
    original = function.fn

    def call(*arguments: object) -> object:
        is_ours = any(map(is_symbolic, arguments)) and all(isinstance(a, int) for a in arguments)
        return (symbolic if is_ours else original)(*arguments)

    function.fn = call
