"""The interface between the worker and a kernel language. See docs/adding-a-language.md.

Functions are named as "module:function" and imported when they are needed, because a language's
compiler takes seconds to import, and may not be installed.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field

from precast.base import failures
from precast.messages import trace
from precast.messages.worker import PackageStatus


class CallRecorder:
    """Records the calls of one language's kernels while a function is traced."""

    def __init__(self, request: trace.Request) -> None:
        self.tuned: set[str] = set()  # the names of the autotuned kernels that were called

    def install(self) -> None:
        """Makes each later kernel call add a `trace.KernelCall` to the recording."""

    def begin_call(self) -> None:
        """The traced function is about to be called, perhaps not for the first time."""


@dataclass(frozen=True)
class Language:
    name: str  # its key in a manifest
    # For each job's name, a function from its request to its reply.
    jobs: dict[str, str] = field(default_factory=dict)
    # Makes a CallRecorder from the request. It is empty if functions cannot call its kernels.
    recorder: str = ""
    # The language is loaded when user code imports this module. If it is empty, the language is
    # always loaded.
    package: str = ""
    load: Callable[[], object] = lambda: None  # imports its compiler, before any user code runs
    examine: Callable[[], list[PackageStatus]] = list  # for `precast doctor`
    requirement: str = ""  # what pip must install to get `package`
    needs_torch: bool = True  # whether `package` imports PyTorch
    # Called with "cpu" or "cuda" before `precast test` runs a function that has imported `package`.
    prepare_original: Callable[[str], object] = lambda device: None

    def __post_init__(self) -> None:
        if self.package:
            failures.add_compiler(self.package, self.requirement)


# The languages that this process has loaded.
loaded: list[Language] = []


def make_recorders(request: trace.Request) -> list[CallRecorder]:
    return [pkgutil.resolve_name(each.recorder)(request) for each in loaded if each.recorder]
