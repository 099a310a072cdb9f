"""The job that checks a solution against its task."""

import copy
import math

import torch

from precast.base.failures import Failure
from precast.check import devices
from precast.check.buffers import bytes_of
from precast.check.comparison import Comparison, Errors, default_tolerance, tolerance_of
from precast.check.tf32 import InputsCutToTf32
from precast.check.verify import commands, models, npu
from precast.check.verify.process import SolutionProcess, bad_reply
from precast.check.verify.task import Case, Task
from precast.messages.check import DescribeGpu
from precast.messages.verify import Rejection, Request, Speed, Verdict

_OF_THE_ENVIRONMENT = ("no_gpu", "needs_gpu", "missing_package", "task")
_MOST_LAUNCHES = 1 << 62


class _Verifier:
    def __init__(self, request: Request, solution: SolutionProcess) -> None:
        self._request, self._solution = request, solution
        self._previous: list[torch.Tensor] = []  # the outputs of the last case
        self.case: Case | None = None  # the one that is being checked
        self.verdict = Verdict(cases=0)

    def run(self) -> None:
        """Raises Failure, and otherwise fills in the verdict."""
        request, verdict = self._request, self.verdict
        if request.device == "gpu" or (request.device != "cpu" and torch.cuda.is_available()):
            verdict.gpu = devices.describe_gpu(DescribeGpu()).name
        self._device = "cpu" if verdict.gpu is None else "cuda"
        device = commands.Device(self._device, request.target, request.is_for_ascend)
        self._task = task = Task(request.task, self._device, models.open_device(device))
        self._solution.ask(
            commands.Construct(request.solution, task.init_arguments, device), commands.Done
        )
        first = None
        for count, self.case in enumerate(task.cases(), 1):
            first = first or self.case
            self._check(self.case)
            verdict.cases = count
        assert first is not None
        assert self.case is not None
        self._refuse_decoys(self.case)
        self.case = None
        if request.ascend_python:
            launches, _ = self._solution.ask(commands.ListNpuLaunches(), commands.NpuLaunches)
            npu.lower(request.ascend_python, request.solution, launches, request.seconds)
            verdict.is_lowered_for_ascend = True
        if self._device != "cpu":
            verdict.speed = self._time(first)

    def _run(
        self, case: Case, are_launches_off: bool = False
    ) -> tuple[commands.Forwarded, list[torch.Tensor]]:
        command = commands.Forward(case.arguments, are_launches_off)
        reply, tensors = self._solution.ask(command, commands.Forwarded)
        if not 0 <= reply.launches < _MOST_LAUNCHES or len(tensors) < len(case.inputs_after):
            raise bad_reply("its count of launches or of tensors is not possible")
        return reply, [tensor.to(self._device) for tensor in tensors]

    def _check(self, case: Case) -> None:
        reply, tensors = self._run(case)
        self.verdict.launches = reply.launches
        try:
            self._compare(case, tensors, reply.uses_tf32)
        except Failure as failure:
            if failure.problem.kind == "values":
                self._look_for_another_cause(case, failure)
            raise
        has_skipped = reply.launches == 0 and any(tensor.numel() for tensor in case.outputs)
        if has_skipped and not self._task.only_takes_views(case.arguments):
            raise Failure("no_launch", "`forward` launches no kernel in this call")
        self._previous = tensors[len(case.inputs_after) :]

    def _compare(self, case: Case, tensors: list[torch.Tensor], uses_tf32: bool) -> None:
        inputs, outputs = tensors[: len(case.inputs_after)], tensors[len(case.inputs_after) :]
        if len(outputs) != len(case.outputs):
            message = f"it returns {len(outputs)} values, and should return {len(case.outputs)}"
            raise Failure("shape", message)
        involved = [*case.inputs_after, *case.outputs, *self._task.model.parameters()]
        usual = default_tolerance(involved, uses_tf32)

        def tolerance_for(expected: torch.Tensor) -> float:
            own = tolerance_of(expected.dtype) if expected.is_floating_point() else 0
            asked = self._request.tolerance
            return max(usual, own) if asked is None else asked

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
            in_fp64 = exact.get(len(inputs) + index)
            try:
                Comparison(name, expected, tolerance, noise, previous, in_fp64).check(actual)
            except Failure as failure:
                may_round = uses_tf32 and self._request.tolerance is None and in_fp64 is not None
                if failure.problem.kind != "values" or not may_round:
                    raise
                with InputsCutToTf32():
                    rounded, again = (self._task.run_copy(case.arguments)[index] for _ in range(2))
                if not torch.equal(bytes_of(rounded), bytes_of(again)):
                    raise  # the task is random
                if not Errors().add(actual, in_fp64).are_like(Errors().add(rounded, in_fp64)):
                    raise

    def _look_for_another_cause(self, case: Case, failure: Failure) -> None:
        """Wrong values may come from a task that is random, or from different weights."""
        once, again = (self._task.run_copy(case.arguments) for _ in range(2))
        try:
            for a, b in zip(once, again, strict=True):
                Comparison("", a, default_tolerance([a], uses_tf32=True)).check(b)
        except Failure:
            message = "the task's model gives another result at each call"
            raise Failure("task", message, hint="switch its dropout off") from None
        theirs = set(self._solution.ask(commands.DigestWeights(), commands.Digests)[0].digests)
        ours = models.weight_digests(self._task.model)
        missing = [name for name, digest in ours.items() if digest not in theirs]
        if missing and self.verdict.cases == 0:
            raise Failure(
                "weights",
                details=f"{failure.problem.message}\n{failure.problem.details}",
                message="the weights differ, which is the cause of a wrong result: "
                f"`ModelNew` has none with the values of {', '.join(missing[:4])}",
                hint="create the same layers in the same order, and draw no other random numbers",
            ) from None

    def _refuse_decoys(self, case: Case) -> None:
        """Fails a solution that launches kernels, but gets its result without them."""
        if self.verdict.launches == 0:
            return
        try:
            reply, tensors = self._run(case, are_launches_off=True)
            self._compare(case, tensors, reply.uses_tf32)
        except Failure as failure:
            if failure.problem.kind in ("time", "memory", "crash", "bad_reply"):
                raise
            return
        raise Failure("decoy", "the result is right even if no kernel runs, so they do not make it")

    def _time(self, case: Case) -> Speed:
        ours = self._solution.ask(commands.Time(case.arguments), commands.Timed)[0].microseconds
        if not 0 < ours < math.inf:
            raise bad_reply(f"a call cannot take {ours} microseconds")
        model, arguments = copy.deepcopy(self._task.model), self._task.on_device(case.arguments)
        torch.backends.cudnn.allow_tf32 = True  # PyTorch's default
        with torch.no_grad():
            return Speed(ours, models.microseconds_of(lambda: model(*arguments)))


def _rejection_of(failure: Failure, case: Case | None) -> Rejection:
    problem = failure.problem
    is_outside = problem.kind in _OF_THE_ENVIRONMENT or "CUDA out of memory" in problem.message
    rejection = Rejection(
        rule=problem.kind.replace("_", "-"),
        message=problem.message,
        failure_class="environment" if is_outside else "code",
        place=problem.place,
        case_label=case.label if case is not None and problem.kind != "task" else "",
        name=problem.name,
        known=problem.known,
    )
    # For some failures, `--json` has these keys even if they are empty.
    if problem.hint or (problem.kind == "shape" and " has shape " in problem.message):
        rejection.hint = problem.hint
    is_exception = isinstance(failure, models.UserCodeFailure)
    if problem.details or is_exception or problem.kind == "changed_input":
        rejection.details = problem.details
    return rejection


def verify(request: Request) -> Verdict:
    solution = SolutionProcess(request.seconds, request.memory_bytes)
    verifier = _Verifier(request, solution)
    try:
        verifier.run()
    except Failure as failure:
        verifier.verdict.failures.append(_rejection_of(failure, verifier.case))
    finally:
        solution.end()
    return verifier.verdict
