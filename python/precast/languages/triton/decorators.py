"""Finds out what a kernel's decorators do at a launch, by running them on placeholders.

The decorators' own `run` methods are called, so any order of them works, and so do subclasses. An
autotuner is narrowed to one configuration at a time, which it then uses without measuring.
"""

import copy
import random
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from triton.runtime.autotuner import Autotuner, Heuristics

from precast.base import constants
from precast.base.failures import Failure, describe_exception
from precast.languages.triton import originals
from precast.languages.triton.arguments import ArgumentMaker
from precast.languages.triton.configs import fit_configs, row_of
from precast.languages.triton.hooks import blamed_on, run_hook
from precast.languages.triton.kernels import Kernel, name_of_callable
from precast.languages.triton.messages import Call, ComputedValue, DecoratorPath, DecoratorValue
from precast.messages.common import ConstantArgument, Constants
from precast.sizes.symbolic import Explorer, Symbol

if TYPE_CHECKING:
    from triton import Config
    from triton.runtime.jit import ConstexprFunction

_MOST_REPEATS = 64


def _keep_symbolic(function: "ConstexprFunction", name: str) -> None:
    """Makes `triton.next_power_of_2` and `triton.cdiv` single operations in a formula."""
    original = function.fn

    def replacement(*arguments: object) -> object:
        symbols = [argument for argument in arguments if type(argument) is Symbol]
        if not symbols:
            return original(*arguments)
        return symbols[0].derive(int, name, *arguments)

    function.fn = replacement


class _Pruned(BaseException):
    """The configuration that was asked for is not among those for this path."""


class DecoratorRunner:
    """It changes the kernel's decorators, so this process must not compile the kernel later."""

    def __init__(self, kernel: Kernel, skipped_hooks: list[str], config: Constants | None) -> None:
        self._config = config
        self._kernel = kernel
        self._skipped_hooks = skipped_hooks
        self._explorer = Explorer()
        self._maker = ArgumentMaker(kernel.function, self._explorer)
        self._path = DecoratorPath()
        self._launches: list[dict[str, object]] = []

        _keep_symbolic(originals.NEXT_POWER_OF_2, "next_pow2")
        _keep_symbolic(originals.CDIV, "cdiv")
        kernel.function.run = self._launch
        for layer in kernel.layers:
            if isinstance(layer, Autotuner):
                layer.keys = []
                layer.run = partial(self._tune, layer, list(layer.configs))
            elif isinstance(layer, Heuristics):
                layer.values = {n: partial(_apply_heuristic, n, f) for n, f in layer.values.items()}

    def paths(self, call: Call) -> list[DecoratorPath]:
        """Each code path through the decorators, with the values that they set on it."""
        self._explorer = Explorer()
        return list(self._explorer.explore(partial(self._follow, call)))

    def _follow(self, call: Call) -> DecoratorPath:
        self._maker = ArgumentMaker(self._kernel.function, self._explorer)
        path = self._path = DecoratorPath()
        self._launches = []
        try:
            path.values = self._values_set(call)
            path.zeroed, path.blocks = self._maker.zeroed, self._maker.changed_blocks()
        except _Pruned:
            path.is_pruned = True
        except (Exception, Failure) as error:
            path.problem = describe_exception(error)
        path.conditions = self._explorer.conditions
        return path

    def _values_set(self, call: Call) -> dict[str, DecoratorValue]:
        given = constants.decode_all(call.options)
        for name in self._kernel.function.arg_names:
            if name in call.arguments:
                given[name] = self._maker.make(name, call.arguments[name])
        outermost = (self._kernel.layers or [self._kernel.function])[0]
        with blamed_on(f"the decorator `{type(outermost).__name__}`"):
            outermost.run(grid=_unknown_grid, warmup=False, **given)
            if len(self._launches) != 1 or self._launches[0].pop("grid") is not _unknown_grid:
                raise Failure("refused", "does not launch the kernel once, on the grid it is given")
        return {
            name: _encode_value(value)
            for name, value in self._launches[0].items()
            if name not in given or value is not given[name]
        }

    def _tune(
        self, tuner: Autotuner, configs: "list[Config]", *positional: object, **given: object
    ) -> object:
        given.update(zip(tuner.arg_names, positional, strict=False))
        configs = fit_configs(configs, given)
        if len(configs) > 1 and tuner.early_config_prune:
            prune = tuner.early_config_prune
            with blamed_on(f"the early_config_prune `{name_of_callable(prune)}`"):
                configs = list(prune(configs, dict(given), **given))
            if not configs:
                raise ValueError("early_config_prune leaves no configuration")
        if self._path.region is None:
            self._path.region = list(self._explorer.conditions)
        if self._config is not None:
            fitting = [c for c in configs if _is_within(row_of(c), self._config)]
            if not fitting:
                raise _Pruned
            configs = [max(fitting, key=lambda config: len(row_of(config)))]
        index = self._explorer.choose(len(configs))
        self._path.candidate.append(index)

        config = copy.copy(configs[index])
        if config.pre_hook is not None:
            config.pre_hook = partial(self._run_hook, config.pre_hook)
        tuner.configs = [config]
        rest = {name: value for name, value in given.items() if name not in config.all_kwargs()}
        return type(tuner).run(tuner, **rest)

    def _run_hook(
        self, hook: Callable[..., object], *positional: object, **keywords: object
    ) -> None:
        if name_of_callable(hook) not in self._skipped_hooks:
            run_hook(hook, partial(hook, *positional, **keywords), self._maker)

    def _launch(self, *positional: object, warmup: bool, **values: object) -> None:
        function = self._kernel.function
        values.update(zip(function.arg_names, positional, strict=False))
        for hook in function.pre_run_hooks:
            leading = [p.name for p in function.params if not p.is_constexpr and p.name in values]
            keywords = {name: value for name, value in values.items() if name not in leading}
            del keywords["grid"]
            self._run_hook(hook, *(values[name] for name in leading), **keywords)
        self._launches.append(values)


def _is_within(row: Constants, whole: Constants) -> bool:
    return all(name in whole and whole[name] == value for name, value in row.items())


def _unknown_grid(meta: object) -> None:
    raise Failure("refused", "reads the grid")


def _apply_heuristic(
    name: str, heuristic: Callable[[dict[str, object]], object], arguments: dict[str, object]
) -> object:
    with blamed_on(f"the heuristic `{name}`"):
        draws = random.getstate()
        value = heuristic(arguments)
        # A draw with few outcomes may well give the same one twice.
        for _ in range(1 if random.getstate() == draws else _MOST_REPEATS):
            if _encode_value(heuristic(arguments)) != _encode_value(value):
                raise Failure(
                    "refused",
                    "gives another value at each launch, as a counter, a clock or a draw does",
                    hint="remove it, and pass the value as a scalar in `signature`",
                )
    return bool(value) if type(value) is Symbol and value.kind is bool else value


def _encode_value(value: object) -> DecoratorValue:
    if type(value) is Symbol:
        return ComputedValue(value.formula.text)
    return ConstantArgument(constants.encode(value))
