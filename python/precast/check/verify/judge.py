"""The job that says whether a solution does what its task does."""

import copy
from typing import Any

import torch

from precast.base.channel import Message
from precast.base.failures import Failure
from precast.check import devices
from precast.check.buffers import bytes_of
from precast.check.comparison import Comparison, default_tolerance, tolerance_of
from precast.check.verify import models, npu
from precast.check.verify.process import SolutionProcess
from precast.check.verify.task import Case, Task

_OF_THE_ENVIRONMENT = ("no_gpu", "needs_gpu", "missing_package", "task")


class _Judge:
    def __init__(self, request: Message, solution: SolutionProcess) -> None:
        self._request, self._solution = request, solution
        self._previous: list[Any] = []
        self.case: Case | None = None
        self.facts: Message = {"cases": 0}

    def run(self) -> None:
        request, wish = self._request, self._request["runs_on"]
        if wish == "gpu" or (wish == "either" and torch.cuda.is_available()):
            self.facts["gpu"] = devices.describe_gpu()["name"]
        self._device = "cuda" if "gpu" in self.facts else "cpu"
        context = models.open_device(self._device, request["stand_in"])
        self._task = task = Task(request["task"], self._device, context)
        self._solution.ask(
            "construct", request["solution"], task.init_arguments, self._device, request["stand_in"]
        )
        first = None
        for self.case in task.cases():
            first = first or self.case
            self._judge(self.case)
            self.facts["cases"] += 1
        assert first is not None
        assert self.case is not None
        self._refuse_decoys(self.case)
        self.case = None
        if python := request.get("ascend_python"):
            launches = self._solution.ask("launches_for_npu")[0]["launches"]
            npu.lower(python, request["solution"], launches, request["seconds"])
            self.facts["is_lowered_for_ascend"] = True
        if self._device != "cpu":
            self._time(first)

    def _run(self, case: Case, are_launches_off: bool = False) -> tuple[Message, list[Any]]:
        reply, tensors = self._solution.ask("run", case.arguments, are_launches_off)
        return reply, [tensor.to(self._device) for tensor in tensors]

    def _judge(self, case: Case) -> None:
        reply, tensors = self._run(case)
        self.facts["launches"] = reply["launches"]
        try:
            self._compare(case, tensors, reply["uses_tf32"])
        except Failure as failure:
            if failure.fields["kind"] == "values":
                self._look_for_another_cause(case, failure)
            raise
        if reply["launches"] == 0 and any(tensor.numel() for tensor in case.outputs):
            raise Failure("no-launch", "`forward` launches no kernel in this call")
        self._previous = tensors[len(case.inputs_after) :]

    def _compare(self, case: Case, tensors: list[Any], uses_tf32: bool) -> None:
        inputs, outputs = tensors[: len(case.inputs_after)], tensors[len(case.inputs_after) :]
        if len(outputs) != len(case.outputs):
            message = f"it returns {len(outputs)} values, and should return {len(case.outputs)}"
            raise Failure("shape", message)
        involved = [*case.inputs_after, *case.outputs, *self._task.model.parameters()]
        usual = default_tolerance(involved, uses_tf32)

        def tolerance_for(expected: Any) -> float:
            own = tolerance_of(expected.dtype) if expected.is_floating_point() else 0
            asked = self._request["tolerance"]
            return max(usual, own) if asked is None else float(asked)

        exact = dict(enumerate(case.exact))
        for index, before in enumerate(models.tensors_in(case.arguments)):
            after = case.inputs_after[index]
            is_kept = torch.equal(bytes_of(before.to(self._device)), bytes_of(after))
            tolerance = None if is_kept else tolerance_for(after)
            Comparison(f"input {index}", after, tolerance, exact=exact.get(index)).check(
                inputs[index]
            )
        for index, (actual, expected) in enumerate(zip(outputs, case.outputs, strict=True)):
            name = f"output {index}" if len(outputs) > 1 else "the output"
            previous = self._previous[index] if index < len(self._previous) else None
            tolerance, noise = tolerance_for(expected), case.noises[index]
            finer = exact.get(len(inputs) + index)
            Comparison(name, expected, tolerance, noise, previous, finer).check(actual)

    def _look_for_another_cause(self, case: Case, failure: Failure) -> None:
        once, again = (self._task.try_out(case.arguments) for _ in range(2))
        try:
            for a, b in zip(once, again, strict=True):
                Comparison("", a, default_tolerance([a], uses_tf32=True)).check(b)
        except Failure:
            message = "the task's model gives another result at each call"
            raise Failure("task", message, hint="switch its dropout off") from None
        theirs = set(self._solution.ask("weights")[0]["digests"])
        ours = models.weight_digests(self._task.model)
        missing = [name for name, digest in ours.items() if digest not in theirs]
        if missing and self.facts["cases"] == 0:
            failure.fields.update(
                kind="weights",
                details=f"{failure.fields['message']}\n{failure.fields['details']}",
                message="the weights differ, which is the cause of a wrong result: "
                f"`ModelNew` has none with the values of {', '.join(missing[:4])}",
                hint="create the same layers in the same order, and draw no other random numbers",
            )

    def _refuse_decoys(self, case: Case) -> None:
        if self.facts["launches"] == 0:
            return
        try:
            reply, tensors = self._run(case, are_launches_off=True)
            self._compare(case, tensors, reply["uses_tf32"])
        except Failure as failure:
            if failure.fields["kind"] in ("time", "memory", "crash"):
                raise
            return
        raise Failure("decoy", "the result is right even if no kernel runs, so they do not make it")

    def _time(self, case: Case) -> None:
        ours = self._solution.ask("time", case.arguments)[0]["microseconds"]
        model, arguments = copy.deepcopy(self._task.model), self._task.on_device(case.arguments)
        torch.backends.cudnn.allow_tf32 = True  # as PyTorch comes
        with torch.no_grad():
            eager = models.microseconds_of(lambda: model(*arguments))
        self.facts |= {"microseconds": ours, "eager_microseconds": eager, "speedup": eager / ours}


def verify(request: Message) -> Message:
    solution = SolutionProcess(request["seconds"], request["bytes"])
    judge = _Judge(request, solution)
    failures = []
    try:
        judge.run()
    except Failure as failure:
        fields = failure.fields
        rule = fields.pop("kind")
        is_outside = rule in _OF_THE_ENVIRONMENT or "CUDA out of memory" in fields["message"]
        fields |= {"rule": rule.replace("_", "-"), "class": "environment" if is_outside else "code"}
        if judge.case is not None and rule != "task":
            fields["case"] = judge.case.label
        failures.append(fields)
    finally:
        solution.end()
    return {"ok": not failures, "failures": failures, **judge.facts}
