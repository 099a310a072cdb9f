"""Refuses a launch that depends on a clock or a draw in an import or a constructor.

Such a value is the same in every call, so later calls do not show it. It differs between builds.
"""

import contextlib
import inspect
import os
import sys
from contextlib import AbstractContextManager
from functools import partial
from types import ModuleType

from precast.base import sources
from precast.base.failures import Failure
from precast.capture import blame, chance, recording
from precast.capture.calls import Caller
from precast.capture.differences import Comparison, call_and_compare
from precast.capture.interception import patch_imported_names
from precast.capture.python_state import Snapshot

_MOST_MODULES = 64
_RESTARTS = 7


def _project_modules() -> dict[str, ModuleType]:
    folder = os.path.join(os.getcwd(), "")
    found = {}
    for name, module in list(sys.modules.items()):
        path = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(path, str) or not path.endswith(".py") or "-packages" in path:
            continue
        if path.startswith(folder) and recording.is_users(path):
            found[name] = module
    return found


def _names_at_top_level(module: ModuleType) -> tuple[str, ...]:
    try:
        return compile(inspect.getsource(module), "", "exec", dont_inherit=True).co_names
    except OSError:  # the file is empty
        return ()


def _may_draw_at_import() -> bool:
    """False for a project so large that importing it again would slow every trace."""
    modules = _project_modules().values()
    return len(modules) <= _MOST_MODULES and any(
        not chance.NAMES.isdisjoint(_names_at_top_level(module)) for module in modules
    )


def _restart(caller: Caller, imports: bool, watch: AbstractContextManager[None]) -> None:
    with watch:
        if imports:
            for name in _project_modules():
                del sys.modules[name]
            sources.forget_files()
            sources.module_of(caller.request.source)
            patch_imported_names()
        caller.construct()


def _compare_restarts(caller: Caller, imports: bool, start: Snapshot) -> Comparison:
    restart = partial(_restart, caller, imports, contextlib.nullcontext())
    restart()
    if not Snapshot().changes_from(start):
        return Comparison()
    first = caller.later_call()
    # If the same draws give other launches, the restart itself is the cause.
    start.restore()
    restart()
    if call_and_compare(caller, first).difference:
        return Comparison()
    for count in range(1, _RESTARTS + 1):
        chance.vary(count)
        restart()
        found = call_and_compare(caller, first)
        if found.difference and not found.has_raised:
            return found
    return Comparison()


def check(caller: Caller) -> None:
    """Raises Failure. It may import the project again, so it must be the last use of `caller`."""
    imports = _may_draw_at_import()
    if not (imports or caller.has_drawn_in_constructor):
        return
    try:
        found = _compare_restarts(caller, imports, Snapshot())
    except (Exception, Failure):
        return  # not every module can be imported twice
    if found.difference:
        before, restart = Snapshot(), partial(_restart, caller, imports)
        line = blame.line_that_changes(list(before.variables.values()), restart)
        cause = blame.names_of(Snapshot().changes_from(before), before)
        raise blame.refusal(found, cause, line, blame.CHANCE_HINT, "another build")
