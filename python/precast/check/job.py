"""The job that runs cases of one entry point through the built library, and judges them."""

import math
import signal
from collections.abc import Callable
from typing import Any

import torch

from precast.base.channel import Message
from precast.base.failures import Failure, describe_exception
from precast.check import devices, values
from precast.check.buffers import Buffer, copy_of
from precast.check.case import Subject
from precast.check.comparison import Comparison, default_tolerance, noise_of, tolerance_of
from precast.check.library import EntryPoint

_Call = Callable[[dict[str, Any], tuple[int, int]], None]


class _Runner:
    def __init__(self, request: Message) -> None:
        self._entry = request["entry"]
        self._device = "cpu" if request["runs_on"] == "cpu" else "cuda"
        self._driver: Any = None
        is_own_reference = not self._entry["reference"]
        if self._device == "cpu":
            from precast.interpreter import jit

            jit.install()
        else:
            devices.use_exact_float32()
        if self._device == "cpu" or is_own_reference:
            from precast.check import launches

            launches.skip_autotuning()
            launched = launches.Launches(keeps_kernels=self._device == "cpu").kernels
        if self._device == "cpu":
            from precast.check.driver import StandInDriver

            self._driver = StandInDriver(request, launched)
        self._uses_tf32 = any(recipe["uses_tf32"] for recipe in request["recipes"].values())
        self._library = EntryPoint(request)
        self._called_twice: set[str | None] = set()

    def run(self, case: Message) -> Message:
        result: Message = {}
        subject = Subject(self._entry, case, self._device)
        self._library.variant = None
        stage = "`inputs`"
        try:
            if not subject.make_inputs():
                return {"skipped": "`inputs` returned None"}
            result["scalars"] = values.encoded(subject.scalars)
            stage = "the reference"
            subject.run_reference()
            stage = ""
            self._call_in_each_way(subject, is_first=case["seed"] == 0)
            if "function" in self._entry and self._library.variant not in self._called_twice:
                self._called_twice.add(self._library.variant)
                stage = "the second of two calls in a row"
                self._call_again(subject.next_call())
        except (Exception, Failure) as error:
            failure = describe_exception(error)
            if failure["kind"] == "needs_gpu":
                return {**result, "skipped": failure["message"]}
            if stage and failure["kind"] not in ("declaration", "unknown_name"):
                failure["message"] = f"in {stage}: {failure['message']}"
            result["failure"] = failure
        if self._library.variant is not None:
            result["variant"] = self._library.variant
        return result

    def _call_again(self, subject: Subject) -> None:
        """Python may have kept something from the first call that the library has not."""
        subject.run_reference()
        try:
            self._call(subject, self._library.call, self._library.workspace_bytes(subject.scalars))
        except Failure as failure:
            if failure.fields["kind"] == "values" and not failure.fields.get("hint"):
                failure.fields["hint"] = (
                    "the first call was right; if Python keeps a tensor between calls, "
                    "bind it to a `mut` input with `state`"
                )
            raise

    def _call_in_each_way(self, subject: Subject, is_first: bool) -> None:
        before = {name: buffer.raw.clone() for name, buffer in subject.inputs.items()}
        count = self._library.workspace_bytes(subject.scalars)
        ways: list[tuple[str, _Call, bool]] = [("", self._library.call, True)]
        if count and (is_first or self._device != "cpu"):
            ways.append(("with a NULL workspace, ", self._library.call, False))
        if "function" in self._entry and self._device != "cpu":
            ways.append(("as a bound call, ", self._library.call_bound, True))
        for label, call, has_workspace in ways:
            for name, content in before.items():
                subject.inputs[name].raw.copy_(content)
            try:
                self._call(subject, call, count if has_workspace else 0)
            except Failure as failure:
                failure.fields["message"] = label + failure.fields["message"]
                raise

    def _call(self, subject: Subject, call: _Call, workspace_bytes: int) -> None:
        buffers = subject.inputs | subject.fresh_outputs()
        workspace = Buffer.of_bytes("the workspace", workspace_bytes, self._device)
        start = {name: copy_of(buffer.tensor) for name, buffer in subject.inputs.items()}
        kept = {name: tensor for name, tensor in start.items() if name not in subject.expected}
        arguments = subject.scalars | {n: b.address for n, b in buffers.items()}
        if self._driver:
            self._driver.buffers = [*buffers.values(), workspace]
        call(arguments, (workspace.address if workspace_bytes else 0, workspace_bytes))
        (self._driver or torch.cuda).synchronize()

        for buffer in (*buffers.values(), workspace):
            buffer.check_guards()
        for name, content in kept.items():
            Comparison(buffers[name].name, content, None).check(buffers[name].tensor)
        usual = default_tolerance((buffer.tensor for buffer in buffers.values()), self._uses_tf32)
        comparisons = {}
        for name, expected in subject.expected.items():
            if expected is not None:
                own = tolerance_of(expected.dtype) if expected.is_floating_point() else 0
                tolerance = self._entry["tolerance"]
                tolerance = max(usual, own) if tolerance is None else tolerance
                comparisons[name] = Comparison(buffers[name].name, expected, tolerance)
        try:
            _check_all(comparisons, buffers)
        except Failure as failure:
            if failure.fields["kind"] != "values":
                raise
            _add_exact_results(comparisons, subject, start)
            _check_all(comparisons, buffers)


def _check_all(comparisons: dict[str, Comparison], buffers: dict[str, Buffer]) -> None:
    for name, comparison in comparisons.items():
        comparison.check(buffers[name].tensor)


def _add_exact_results(
    comparisons: dict[str, Comparison], subject: Subject, start: dict[str, Any]
) -> None:
    """From the reference in fp64, since a result may be more exact than the reference's own."""
    try:
        # Where state has moved on, another run says nothing about this one's rounding.
        for name, again in subject.results_anew(start, is_wide=False).items():
            comparisons[name].check(again.to(comparisons[name].expected.dtype))
        exact = subject.results_anew(start, is_wide=True)
    except (Exception, Failure):
        return  # not every reference runs in fp64
    for name, comparison in comparisons.items():
        comparison.noise = noise_of(comparison.expected, exact[name])
        comparison.exact = exact[name].to(comparison.expected.dtype)


def run_cases(request: Message) -> Message:
    runner, results = _Runner(request), []
    for case in request["cases"]:
        signal.alarm(math.ceil(request["seconds"]))
        results.append(runner.run(case))
        if results[-1].get("failure", {}).get("kind") in ("python", "status"):
            break  # the GPU may have faulted
    signal.alarm(0)
    return {"results": results}
