"""Counts and records the launches that Python code makes."""

import copy
import sys
from collections.abc import Callable, Sequence

from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources
from triton.runtime.jit import JITFunction

from precast.interpreter.limits import needs_gpu
from precast.languages.triton import captures, originals

# By the kernel's name, and then by the digest of the values that it captured.
LaunchedKernels = dict[str, dict[str, tuple[JITFunction, captures.Captured]]]


class Launches:
    def __init__(self, keeps_kernels: bool = False) -> None:
        self.count = 0
        self.are_off = False
        self.uses_tf32 = False
        self.kernels: LaunchedKernels = {}  # for kernels that cannot be made from their recipe
        self._keeps_kernels = keeps_kernels
        self._seen: set[int] = set()
        self._originals: list[tuple[type, str, object]] = []
        self._watch(JITFunction, "run")

    def watch_tilelang(self, has_gpu: bool) -> None:
        if tilelang := sys.modules.get("tilelang"):
            if not has_gpu:
                needs_gpu("TileLang's kernels")
            self._watch(tilelang.JITKernel, "__call__")

    def stop_watching(self) -> None:
        for owner, name, original in self._originals:
            setattr(owner, name, original)

    def _keep(
        self, kernel: JITFunction, positional: Sequence[object], given: dict[str, object]
    ) -> None:
        named = {name: given[name] for name in kernel.arg_names if name in given}
        bound = kernel.signature.bind(*positional, **named)
        bound.apply_defaults()
        captured = captures.capture(kernel, bound.arguments.values())
        self.kernels.setdefault(kernel.fn.__qualname__, {})[captured.digest] = (kernel, captured)

    def _watch(self, owner: type, name: str) -> None:
        launch = getattr(owner, name)

        def run(kernel: object, /, *arguments: object, **keywords: object) -> object:
            self.count += 1
            if self.are_off:
                return None
            compiled = launch(kernel, *arguments, **keywords)
            if isinstance(kernel, JITFunction):
                if self._keeps_kernels:
                    self._keep(kernel, arguments, keywords)
                if hasattr(compiled, "asm") and id(compiled) not in self._seen:
                    self._seen.add(id(compiled))
                    self.uses_tf32 |= ".tf32" in compiled.asm.get("ptx", "")
            return compiled

        self._originals.append((owner, name, launch))
        setattr(owner, name, run)


def skip_autotuning() -> None:
    """Each autotuner then takes its first configuration that fits, and times nothing."""

    def run(
        tune: Callable[..., object], tuner: Autotuner, /, *arguments: object, **keywords: object
    ) -> object:
        configs = tuner.configs
        if len(configs) > 1 and tuner.early_config_prune:
            named = dict(zip(tuner.arg_names, arguments, strict=False))
            configs = list(tuner.early_config_prune(configs, named, **keywords))
        narrowed = copy.copy(tuner)
        for config in configs:
            narrowed.configs, tuner.best_config = [config], config
            try:
                return tune(narrowed, *arguments, **keywords)
            except OutOfResources:
                if config is configs[-1]:
                    raise
        raise ValueError("early_config_prune leaves no configuration")

    originals.wrap_autotuners(run)
