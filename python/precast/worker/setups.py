"""The imports that jobs need, as steps. A worker takes each step once, and forks after it."""

import gc
import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from precast.base import language, sources, target_device, target_libraries
from precast.languages.registry import LANGUAGES
from precast.messages.common import Reference, Target
from precast.messages.worker import Setup

# These are slow to import, so they are loaded only for the code that asks for them.
HEAVY_PACKAGES = ("torch", *(each.package for each in LANGUAGES if each.package))
_WITHOUT_TORCH = {each.package for each in LANGUAGES if not each.needs_torch}
BASIC_LANGUAGES = "languages"  # the key of the step that loads all the others
loaded_packages: set[str] = set()
preloaded: list[str] = []  # the user's modules that all sources share
_USUAL_THRESHOLDS = gc.get_threshold()


@dataclass(frozen=True)
class Step:
    """A change to a process that many requests can share."""

    key: str
    apply: Callable[[], object] = field(compare=False)
    runs_user_code: bool = False


def collect_garbage_rarely() -> None:
    """A large trace makes millions of objects that stay alive, and collecting often slows it."""
    gc.set_threshold(200_000)


def _load_languages(package: str) -> None:
    loaded_packages.add(package)
    for each in LANGUAGES:
        if each.package == package:
            each.load()
            language.loaded.append(each)


def _load_torch() -> None:
    loaded_packages.add("torch")
    _import("torch", "precast.capture.job")
    _import(*(each.recorder.partition(":")[0] for each in language.loaded if each.recorder))


def _prepare_for(target: Target) -> None:
    from precast.languages.triton import versions

    target_libraries.install(target)
    versions.warm_up_for(target_device.gpu_target(target))


def _load_checks() -> None:
    """Without Triton, which a GPU needs only if the reference does."""
    loaded_packages.update(HEAVY_PACKAGES)  # code that wants TileLang imports it as it is
    _import("precast.check.job")
    # Checks make large tensors, which must be freed soon even if a reference cycle holds them.
    gc.set_threshold(*_USUAL_THRESHOLDS)


def _import(*modules: str) -> None:
    for module in modules:
        importlib.import_module(module)


def _import_step(*modules: str) -> Step:
    return Step(" ".join(modules), partial(_import, *(f"precast.{name}" for name in modules)))


def _source_steps(source: Reference | None) -> list[Step]:
    if source is None:
        return []
    shared = [Step(name, partial(sources.import_module, name), True) for name in preloaded]
    if source.file:
        return [*shared, Step(source.file, partial(sources.import_file, source.file), True)]
    # Each package on the way is a step, so that its other modules need not import it again.
    parts = source.module.split(".")
    names = [".".join(parts[:count]) for count in range(1, len(parts) + 1)]
    return shared + [Step(name, partial(sources.import_module, name), True) for name in names]


def for_nothing(setup: Setup) -> list[Step]:
    return []


def for_building(setup: Setup, *modules: str) -> list[Step]:
    """`modules` are Precast's own, to import before user code can shadow what they import."""
    assert setup.target is not None
    steps = [Step(BASIC_LANGUAGES, partial(_load_languages, ""))]
    if not _WITHOUT_TORCH.issuperset(setup.packages):
        steps.append(Step("torch", _load_torch))
    for package in HEAVY_PACKAGES[1:]:
        if package in setup.packages:
            steps.append(Step(package, partial(_load_languages, package)))
    if modules:
        steps.append(_import_step(*modules))
    steps.append(Step(repr(setup.target), partial(_prepare_for, setup.target)))
    return steps + _source_steps(setup.source)


def for_generating(setup: Setup) -> list[Step]:
    return for_building(setup, "generate.job")


def for_templates(setup: Setup) -> list[Step]:
    return [_import_step("tilelib.jobs")]


def for_running(setup: Setup) -> list[Step]:
    """With a target, kernels run on the CPU. A GPU cannot be used on both sides of a fork."""
    steps = [Step("checks", _load_checks)]
    if setup.target is None:
        return steps
    return [
        *steps,
        _import_step("interpreter.jit", "check.driver", "check.launches", "check.originals"),
        Step(repr(setup.target), partial(target_libraries.install, setup.target)),
        *_source_steps(setup.source),
    ]


def for_verifying(setup: Setup) -> list[Step]:
    return [Step("checks", _load_checks), _import_step("check.verify.job", "lint.job")]


def for_linting(setup: Setup) -> list[Step]:
    """Lint imports no package. Within `precast verify` it shares that job's process."""
    return for_verifying(setup) if setup.packages else []
