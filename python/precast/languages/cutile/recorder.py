"""Records `ct.launch` while a function is traced."""

from collections.abc import Callable
from numbers import Integral
from types import CellType
from typing import TypeVar, cast

import cuda.tile as ct

from precast.base.failures import Failure
from precast.base.language import CallRecorder
from precast.base.user_values import UserValue
from precast.capture import numbers, recording
from precast.capture.calls import Caller
from precast.capture.interception import CallersStream
from precast.capture.sites import Sites
from precast.languages.cutile import launches
from precast.languages.cutile.language import LANGUAGE
from precast.languages.cutile.messages import ArgumentType, LaunchDetails, Retrace
from precast.messages import trace
from precast.messages.common import Constants

_Result = TypeVar("_Result")


class _Reached(BaseException):
    """Ends a run that was made to find the kernel of one launch."""


def _pin_closure(kernel: UserValue) -> None:
    """A size that the kernel captures is compiled into it, and so becomes a guard."""
    for cell in kernel._pyfunc.__closure__ or ():
        if cell != CellType():
            cell.cell_contents = numbers.pinned(cell.cell_contents)


def _check_launch(stream: object, grid: UserValue, kernel: object, given: object) -> None:
    if type(stream) is not CallersStream and stream not in (None, 0):
        recording.refuse(
            "launches a cuTile kernel on a stream of its own",
            "pass `torch.cuda.current_stream()`, which stands for the caller's stream",
        )
    if not isinstance(kernel, ct.kernel) or not isinstance(given, tuple):
        raise TypeError("`ct.launch` takes a stream, a grid, a @ct.kernel and a tuple of arguments")
    is_tuple = isinstance(grid, tuple) and len(grid) <= 3
    if not is_tuple or not all(isinstance(size, Integral) for size in grid):
        raise TypeError("a grid is a tuple of at most three integers")


class LaunchRecorder(CallRecorder):
    def __init__(self, request: trace.Request) -> None:
        super().__init__(request)
        # The index of a launch at which to stop, and what to do with its kernel there.
        self.stop: tuple[int, Callable[[UserValue], object]] | None = None
        self._request = request
        self._sites = Sites()
        self._count = 0
        self._identities: dict[tuple[object, str], str] = {}
        self._first_launches: dict[str, int] = {}  # by identity

    def install(self) -> None:
        launches.handler = self._launch

    def begin_call(self) -> None:
        self._sites.begin_call()
        self._count = 0

    def _choose_options(self, name: str) -> tuple[Constants, trace.Tuning | None]:
        """A launch can be tuned among the kernel's own options and the rows of `search`."""
        from precast.languages.cutile.compiler import OPTIONS

        site = self._sites.current(name)[1]
        self._sites.end_launch()
        rows = [{}, *self._request.search.get(name, [])]
        for key in sorted({key for row in rows for key in row}.difference(OPTIONS)):
            recording.refuse(
                f"`search` sets `{key}`, which is not an option of cuTile",
                f"the options are {', '.join(OPTIONS)}",
            )
        if self._request.preferred is None:
            return {}, None
        wanted = self._request.preferred.get(site, {})
        return wanted if wanted in rows else {}, trace.Tuning(site, rows)

    def _identity(self, kernel: UserValue, types: list[ArgumentType], options: Constants) -> str:
        """Like cuTile, it looks at a kernel only once for each type of its arguments."""
        from precast.languages.cutile.compiler import identity_of

        key = (kernel, repr((types, options)))
        if key not in self._identities:
            try:
                self._identities[key] = identity_of(kernel, types, options, self._request.target)
            except Failure as failure:  # the job that compiles the kernel will report it
                self._identities[key] = repr(failure.problem)
        return self._identities[key]

    def _launch(
        self,
        stream: object,
        grid: UserValue,
        kernel: UserValue,
        given: UserValue,
        /,
        *,
        programmatic_dependent_launch: bool = False,
    ) -> None:
        # These use internals of cuTile, so they are imported once its release has been checked.
        from precast.languages.cutile import arguments, compiler, signatures

        _check_launch(stream, grid, kernel, given)
        name, annotations = kernel._pyfunc.__name__, signatures.annotations_of(kernel)
        if len(given) != len(annotations):
            raise TypeError(
                f"`{name}` takes {len(annotations)} arguments, and is given {len(given)}"
            )
        _pin_closure(kernel)
        groups: dict[object, str] = {}
        pairs = zip(given, annotations.values(), strict=True)
        encoded = [arguments.encode(*pair, groups) for pair in pairs]
        index, self._count = self._count, self._count + 1
        if self.stop is not None:
            if index == self.stop[0]:
                self.stop[1](kernel)
            return
        options, tuning = self._choose_options(name)
        if programmatic_dependent_launch:
            options = options | {compiler.DEPENDENT_LAUNCH: True}
        identity = self._identity(kernel, [pair[1] for pair in encoded], options)
        details = LaunchDetails(
            identity=identity,
            launch=self._first_launches.setdefault(identity, index),
            parameters=list(annotations),
            options=options,
            grid=[numbers.text_of(size) for size in (*grid, 1, 1, 1)[:3]],
        )
        passed = [pair[0] for pair in encoded]
        recording.add_step(trace.KernelCall(LANGUAGE.name, name, passed, details, tuning=tuning))


def at_launch(retrace: Retrace, use: Callable[[UserValue], _Result]) -> _Result:
    """Runs the function again, and uses a kernel while all that it reads is as at its launch."""

    def stop(kernel: UserValue) -> None:
        try:
            result: object = use(kernel)
        except Exception as error:  # the function must not catch it
            result = error
        raise _Reached(result)

    caller = Caller(retrace.request)
    caller.recorder_of(LaunchRecorder).stop = (retrace.launch, stop)
    try:
        caller.run_once()
    except _Reached as reached:
        if isinstance(reached.args[0], Exception):
            raise reached.args[0] from None
        return cast(_Result, reached.args[0])
    raise AssertionError("the function did not repeat its launches")
