"""Records Triton launches. Decorators, hooks and grids really run; only the launch does not."""

import copy
import dataclasses
import functools
import math
from collections import Counter
from numbers import Integral
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction, TensorWrapper

from precast.base.addresses import Address
from precast.base.channel import Message
from precast.capture import numbers, recording, zeroing
from precast.capture.conditions import all_of
from precast.capture.numbers import compare, is_symbolic, pinned, text_of
from precast.capture.tensors import Tensor
from precast.languages.triton import captures, constants, versions
from precast.languages.triton.configs import fit_configs, overridden, row_of
from precast.languages.triton.describe import describe_parameter


class Typed(NamedTuple):
    """A number whose type does not depend on its value."""

    number: Any
    type_name: str
    is_opaque: bool = False  # so that it gets no hint either


def type_name_of(dtype: Any) -> str:
    """As signatures spell it."""
    name = constants.short_name(dtype)
    if name is None:
        recording.refuse(f"passes a tensor of {dtype}, which Triton does not have")
    return name


def _integer_type(number: Any) -> str:
    """The JIT's choice, which goes by the value."""
    if not -(1 << 63) <= numbers.value_of(number) < 1 << 63:
        recording.refuse("passes an integer that does not fit in 64 signed bits")
    fits = all_of([compare(">=", number, -(1 << 31)), compare("<", number, 1 << 31)])
    return "i32" if fits else "i64"


def _encode_descriptor(descriptor: Any) -> Message:
    if problem := versions.unsupported_in_descriptor(descriptor):
        recording.refuse(f"passes a tensor descriptor with {problem}")
    block = [int(size) for size in descriptor.block_shape]
    layout = getattr(descriptor, "layout", None)
    return {
        **_encode_argument(descriptor.base, False),
        "shape": [text_of(size) for size in descriptor.shape],
        "strides": [text_of(stride) for stride in descriptor.strides],
        "block": block,
        "pads_with_nan": descriptor.padding == "nan",
        "swizzle_bytes": layout.swizzle_byte_width if layout else -1,
    }


def _encode_argument(value: Any, is_annotated: bool) -> Message:
    if type(value) is Typed:
        return {
            "number": text_of(value.number),
            "type": value.type_name,
            "is_opaque": value.is_opaque,
        }
    if type(value) is TensorWrapper:
        return {**_encode_argument(value.base, False), "type": type_name_of(value.dtype)}
    if type(value) is Tensor:
        return {**value.pointer(), "type": type_name_of(value.dtype)}
    if isinstance(value, torch.Tensor):
        recording.refuse(
            "passes a kernel a tensor that is neither an input nor allocated by the function",
            "list it in `signature`, or in `weights` if it belongs to the module",
        )
    if isinstance(value, bool):
        return {"number": str(value), "type": "i1"}
    if isinstance(value, Integral):
        return {"number": text_of(value), "type": "i64" if is_annotated else _integer_type(value)}
    if isinstance(value, float):
        return {"number": text_of(value), "type": "fp32"}
    if isinstance(value, tuple):
        items = [_encode_argument(item, False) for item in value]
        return {"items": items, "fields": list(getattr(value, "_fields", []))}
    if type(value).__name__.startswith("TensorDescriptor"):
        return _encode_descriptor(value)
    if isinstance(value, Address):
        value.refuse()
    return _encode_constant(value)


def _encode_constant(value: Any) -> Message:
    value = value.value if isinstance(value, tl.constexpr) else value
    if type(value) is Tensor:
        recording.refuse("passes a tensor for a tl.constexpr")
    return {"constant": constants.encode(pinned(value))}


class _Launched:
    """Stands for the compiled kernel that a launch returns."""

    def __getattr__(self, name: str) -> Any:
        recording.refuse(f"reads `{name}` of a compiled kernel, which is not there yet")


class Reached(BaseException):
    """Ends a run that was made to find the kernel of one launch."""

    def __init__(self, function: Any, captured: captures.Captured) -> None:
        self.function, self.captured = function, captured


class _Sites:
    """Numbers and names the launches, which is how the tool chooses their configurations.

    A later call may leave out launches that only the first one makes. So there a launch has the
    number and the name that the same lines of code gave it in the first call.
    """

    def __init__(self) -> None:
        self._known: dict[tuple[recording.Stack, int], tuple[int, str]] = {}
        self._by_name: Counter[str] = Counter()
        self._by_stack: Counter[recording.Stack] = Counter()
        self._current: tuple[int, str] | None = None

    def begin_call(self) -> None:
        self._by_stack.clear()
        self._current = None

    def current(self, name: str) -> tuple[int, str]:
        """Of the launch that is on its way through the decorators."""
        if self._current is None:
            stack = recording.stack()
            key = (stack, self._by_stack[stack])
            self._by_stack[stack] += 1
            if key not in self._known:
                self._by_name[name] += 1
                count = self._by_name[name]
                self._known[key] = (len(self._known), f"{name}#{count}" if count > 1 else name)
            self._current = self._known[key]
        return self._current

    def end_launch(self) -> None:
        self._current = None


class LaunchRecorder:
    def __init__(self, request: Message) -> None:
        self.sites = _Sites()
        self.stop_at: int | None = None
        self._parameters: dict[int, tuple[Any, list[Message]]] = {}  # by the kernel's id
        self.tuned: set[str] = set()
        self._choices: dict[str, int] = request["choices"]
        self._configs: dict[str, Message] = request["configs"]
        self._preferred: dict[str, Message] | None = request.get("preferred")
        self._search: dict[str, list[Message]] = request.get("search", {})
        self._rows: list[Message] = []  # what the next launch could be tuned among
        self._config_count = 1
        backend = triton.compiler.make_backend(triton.runtime.driver.active.get_current_target())
        self._option_names = {f.name for f in dataclasses.fields(backend.parse_options({}))}

    def install(self) -> None:
        tune = Autotuner.run
        JITFunction.run = functools.partialmethod(_forward_to, self._launch)
        Autotuner.run = functools.partialmethod(_forward_to, functools.partial(self._tune, tune))
        _keep_symbolic(triton.next_power_of_2, numbers.next_pow2)
        _keep_symbolic(triton.cdiv, _cdiv)

    def _tune(self, run: Any, tuner: Any, /, *positional: Any, **given: Any) -> Any:
        """Narrows it to the configuration that the tool asks for, which it uses unmeasured."""
        name = tuner.base_fn.__name__
        self.tuned.add(name)
        fixed = {key: constants.decode(v) for key, v in self._configs.get(name, {}).items()}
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
        # Stacked autotuners are the digits of one number.
        choice = self._choices.get(str(self.sites.current(name)[0]), 0) // self._config_count
        self._config_count *= len(configs)
        narrowed = copy.copy(tuner)
        narrowed.configs = [configs[choice % len(configs)]]
        result = run(narrowed, *positional, **given)
        zeroing.warn_of_resets(tuner, positional, given)
        tuner.best_config = narrowed.configs[0]
        return result

    def _parameters_of(self, function: Any) -> list[Message]:
        if id(function) not in self._parameters:
            described = [describe_parameter(parameter, set()) for parameter in function.params]
            self._parameters[id(function)] = (function, described)
        return self._parameters[id(function)][1]

    def _searched(self, name: str, settable: set[str]) -> list[dict[str, Any]]:
        rows = self._search.get(name, [])
        for key in {key for row in rows for key in row} - settable:
            recording.refuse(
                f"`search` sets `{key}`, which is neither an option nor autotuned in `{name}`",
                "the function's own Python chooses it, and may count on its value",
            )
        return [{key: constants.decode(value) for key, value in row.items()} for row in rows]

    def _preferred_first(self, name: str, choices: list[Any], name_of: Any) -> list[Any]:
        if self._preferred is None:
            self._rows = [{}]
            return choices
        self._rows = list(map(name_of, choices))
        wanted = self._preferred.get(self.sites.current(name)[1])
        index = self._rows.index(wanted) if wanted in self._rows else 0
        return [choices[index], *choices[:index], *choices[index + 1 :]]

    def _launch(
        self, function: Any, /, *positional: Any, grid: Any, warmup: bool, **given: Any
    ) -> Any:
        if warmup:
            recording.refuse("compiles a kernel with `warmup`, to look at it or to launch it later")
        config_count, self._config_count = self._config_count, 1
        if not self._rows:
            choices = [{}, *self._searched(function.__name__, self._option_names)]
            given |= self._preferred_first(function.__name__, choices, _encode_row)[0]
        rows, self._rows = self._rows, []
        position, site = self.sites.current(function.__name__)
        self.sites.end_launch()
        tuning = {"site": site, "configs": rows}
        for hook in function.pre_run_hooks:
            hook(*positional, **given)
        named = {name: given[name] for name in function.arg_names if name in given}
        for name in given.keys() - named.keys() - self._option_names:
            raise TypeError(f"`{function.__name__}` has no parameter or option `{name}`")
        bound = function.signature.bind(*positional, **named)
        bound.apply_defaults()
        arguments = [
            _encode_constant(value)
            if parameter.is_constexpr
            else _encode_argument(value, bool(parameter.annotation_type))
            for parameter, value in zip(function.params, bound.arguments.values(), strict=True)
        ]
        options = {name: given[name] for name in sorted(given.keys() & self._option_names)}
        sizes = [*(grid(bound.arguments) if callable(grid) else grid), 1, 1][:3]
        if not all(isinstance(size, Integral) for size in sizes):
            math.prod(map(int, sizes))  # a tensor is refused here, in its own words
            raise TypeError("a grid is made of integers")
        captured = captures.capture(function, bound.arguments.values())
        if position == self.stop_at:
            raise Reached(function, captured)
        recording.add_step(
            "triton",
            name=function.__name__,
            position=position,
            kernel=captured.description if captured.is_portable else None,
            identity="" if captured.is_portable else captured.digest,
            parameters=self._parameters_of(function),
            arguments=arguments,
            options={name: constants.encode(pinned(value)) for name, value in options.items()},
            grid=[text_of(size) for size in sizes],
            config_count=config_count,
            **({} if self._preferred is None else tuning),
        )
        return _Launched()


def _encode_row(row: dict[str, Any]) -> Message:
    return {key: constants.encode(value) for key, value in row.items()}


def _forward_to(instance: Any, target: Any, /, *positional: Any, **keywords: Any) -> Any:
    return target(instance, *positional, **keywords)


def _cdiv(top: Any, bottom: Any) -> Any:
    return numbers.cdiv(top, bottom) if bottom > 0 else (top + bottom - 1) // bottom


def _keep_symbolic(function: Any, symbolic: Any) -> None:
    """Their insides would make a branch, or a formula of bits that nobody can reason about."""
    original = function.fn

    def call(*arguments: Any) -> Any:
        is_ours = any(map(is_symbolic, arguments)) and all(isinstance(a, int) for a in arguments)
        return (symbolic if is_ours else original)(*arguments)

    function.fn = call
