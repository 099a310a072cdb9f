"""Intercepts the calls of Helion kernels, and chooses the configuration of each."""

from typing import NoReturn

import helion

from precast.base import constants
from precast.base.language import CallRecorder
from precast.base.user_values import UserValue
from precast.capture import recording
from precast.capture.sites import Sites
from precast.languages.helion.language import RELEASE
from precast.messages import trace
from precast.messages.common import Constants, List, Tuple


def _refuse_binding(*arguments: object, **keywords: object) -> NoReturn:
    recording.refuse(
        "binds or autotunes a Helion kernel, which needs a GPU",
        "call the kernel itself, and list its configurations in `@helion.kernel(configs=[...])`",
    )


def _with_lists(constant: UserValue) -> UserValue:
    """A manifest's array is a tuple, where Helion has a list."""
    return List(list(map(_with_lists, constant.items))) if type(constant) is Tuple else constant


class KernelRecorder(CallRecorder):
    def __init__(self, request: trace.Request) -> None:
        super().__init__(request)
        self._request = request
        self._sites = Sites()

    def install(self) -> None:
        helion.Kernel.__call__ = lambda *arguments, **keywords: self._call(*arguments, **keywords)
        helion.Kernel.bind = _refuse_binding

    def begin_call(self) -> None:
        self._sites.begin_call()

    def _configs(self, kernel: UserValue) -> list[Constants]:
        """Those of the decorator that agree with `configs`, and then the rows of `search`."""
        fixed = {k: _with_lists(v) for k, v in self._request.configs.get(kernel.name, {}).items()}
        listed = [constants.encode_all(config.config) for config in kernel.configs] or [{}]
        agreeing = [row for row in listed if all(row.get(k, v) == v for k, v in fixed.items())]
        rows = [row | fixed for row in agreeing or listed]
        rows += [rows[0] | row for row in self._request.search.get(kernel.name, [])]
        return [row for index, row in enumerate(rows) if row not in rows[:index]]

    def _call(self, kernel: UserValue, /, *positional: object, **keywords: object) -> object:
        RELEASE.require()
        from precast.languages.helion import calls  # this uses internals of Helion

        self.tuned.add(kernel.name)
        position, site = self._sites.current(kernel.name)
        self._sites.end_launch()
        rows, preferred = self._configs(kernel), self._request.preferred
        wanted = (preferred or {}).get(site)
        in_order = sorted(rows, key=lambda row: row != wanted)
        config = in_order[self._request.choices.get(str(position), 0) % len(rows)]

        first_step = len(recording.current.steps)
        arguments = kernel.normalize_args(*positional, **keywords)
        result = calls.call(kernel, arguments, constants.decode_all(config), self._request)
        tuning = None if preferred is None else trace.Tuning(site, rows)
        for step in recording.current.steps[first_step:]:
            if isinstance(step, trace.KernelCall) and step.name == f"_helion_{kernel.name}":
                step.name, step.position, step.config_count = kernel.name, position, len(rows)
                step.tuning, tuning = tuning, None
        return result
