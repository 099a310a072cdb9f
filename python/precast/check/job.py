"""The job that runs cases of one entry point through the built library, and checks them."""

import contextlib
import math
import signal
from collections.abc import Callable
from typing import TYPE_CHECKING

import torch

from precast.base.failures import Failure, describe_exception
from precast.check import devices, values
from precast.check.buffers import Buffer, copy_of
from precast.check.case import CaseData, Tensors
from precast.check.comparison import Comparison, default_tolerance, noise_of, tolerance_of
from precast.check.library import NativeEntryPoint, Workspace
from precast.languages.triton.recipes import Recipe
from precast.messages import codec
from precast.messages.check import Case, CaseResult, CaseResults, RunCases

if TYPE_CHECKING:
    from precast.check.driver import CpuDriver

_Call = Callable[[values.Scalars, Workspace], None]
_PROBES = "module_samples"


def _read_recipes(request: RunCases) -> dict[str, Recipe]:
    try:
        return codec.decode(dict[str, Recipe], request.recipes)
    except codec.BadMessage as error:
        hint = "if the tree is vendored, run `precast vendor` again"
        raise Failure("refused", f"the outline is damaged: recipes{error}", hint) from None


class _Runner:
    def __init__(self, request: RunCases) -> None:
        self._entry = request.entry
        self._is_function = request.entry.function is not None
        self._device = "cpu" if request.cpu else "cuda"
        self._driver: CpuDriver | None = None
        recipes = _read_recipes(request)
        # These modules import Triton, which a run on the GPU may not need.
        if request.cpu:
            from precast.check import driver, launches
            from precast.interpreter import jit

            jit.install()
            launches.skip_autotuning()
            launched = launches.Launches(keeps_kernels=True).kernels
            self._driver = driver.CpuDriver(request.cpu, recipes, launched)
            operators = self._entry.function.operators if self._entry.function else []
            self._driver.calls_other_kernels = any(
                not (each.python or each.is_callback) for each in operators
            )
        else:
            devices.use_exact_float32()
            if self._entry.reference is None:
                from precast.check import launches

                launches.skip_autotuning()
        self._uses_tf32 = any(recipe.uses_tf32 for recipe in recipes.values())
        self._library = NativeEntryPoint(request.library, request.entry, self._device)
        self._weights = list(self._driver.buffers) if self._driver else []  # of an open model
        self._called_twice: set[str | None] = set()

    def run(self, case: Case) -> CaseResult:
        result = CaseResult()
        data = CaseData(self._entry, case, self._device)
        self._library.variant = None
        stage = "`inputs`"
        try:
            if not data.make_inputs():
                return CaseResult(skipped=data.reason_to_skip())
            result.scalars = values.encode_scalars(data.scalars)
            stage = "the reference"
            data.run_reference()
            stage = ""
            self._call_in_each_mode(data, is_first=case.seed == 0)
            if self._is_function and self._library.variant not in self._called_twice:
                self._called_twice.add(self._library.variant)
                stage = "the second of two calls in a row"
                self._call_again(data.next_call())
        except (Exception, Failure) as error:
            problem = describe_exception(error)
            if problem.kind == "needs_gpu":
                return CaseResult(result.scalars, skipped=problem.message)
            if stage and problem.kind not in ("declaration", "unknown_name"):
                problem.message = f"in {stage}: {problem.message}"
            result.problem = problem
        result.variant = self._library.variant
        return result

    def _call_again(self, data: CaseData) -> None:
        """Fails if Python has kept state from the first call, and the library has not."""
        data.run_reference()
        try:
            self._call(data, self._library.call, self._library.workspace_bytes(data.scalars))
        except Failure as failure:
            if failure.problem.kind == "values" and not failure.problem.hint:
                failure.problem.hint = (
                    "the first call was right; if Python keeps a tensor between calls, "
                    "bind it to a `mut` input with `state`"
                )
            raise

    def _call_in_each_mode(self, data: CaseData, is_first: bool) -> None:
        before = {name: buffer.raw.clone() for name, buffer in data.inputs.items()}
        count = self._library.workspace_bytes(data.scalars)
        modes: list[tuple[str, _Call, bool]] = [("", self._library.call, True)]
        if count and (is_first or self._device != "cpu"):
            modes.append(("with a NULL workspace, ", self._library.call, False))
        if self._is_function and self._device != "cpu":
            modes.append(("as a bound call, ", self._library.call_bound, True))
        for label, call, has_workspace in modes:
            for name, content in before.items():
                data.inputs[name].raw.copy_(content)
            try:
                self._call(data, call, count if has_workspace else 0)
            except Failure as failure:
                failure.problem.message = label + failure.problem.message
                raise

    def _call(self, data: CaseData, call: _Call, workspace_bytes: int) -> None:
        buffers = data.inputs | data.fresh_outputs()
        workspace = Buffer.of_bytes("the workspace", workspace_bytes, self._device)
        start = {name: copy_of(buffer.tensor) for name, buffer in data.inputs.items()}
        kept = {name: tensor for name, tensor in start.items() if name not in data.expected}
        arguments = data.scalars | {n: b.address for n, b in buffers.items()}
        if self._driver:
            self._driver.buffers = [*buffers.values(), workspace, *self._weights]
        call(arguments, (workspace.address if workspace_bytes else 0, workspace_bytes))
        (self._driver or torch.cuda).synchronize()

        for buffer in (*buffers.values(), workspace):
            buffer.check_guards()
        for name, content in kept.items():
            Comparison(buffers[name].name, content, None).check(buffers[name].tensor)
        usual = default_tolerance((buffer.tensor for buffer in buffers.values()), self._uses_tf32)
        if data.probed_modules():
            _check_modules(buffers[_PROBES].tensor, data, start, usual)
            return
        comparisons = {}
        for name, expected in data.expected.items():
            if expected is not None:
                own = tolerance_of(expected.dtype) if expected.is_floating_point() else 0
                tolerance = self._entry.tolerance
                tolerance = max(usual, own) if tolerance is None else tolerance
                comparisons[name] = Comparison(buffers[name].name, expected, tolerance)
        try:
            _check_all(comparisons, buffers)
        except Failure as failure:
            if failure.problem.kind != "values":
                raise
            _add_exact_results(comparisons, data, start)
            # A deep model can amplify rounding errors far past the tolerance, in PyTorch too.
            if self._entry.model and self._entry.tolerance is None:
                comparisons = {
                    name: each
                    for name, each in comparisons.items()
                    if not each.is_as_exact_as_expected(buffers[name].tensor)
                }
            _check_all(comparisons, buffers)


def _check_all(comparisons: dict[str, Comparison], buffers: dict[str, Buffer]) -> None:
    for name, comparison in comparisons.items():
        comparison.check(buffers[name].tensor)


def _check_modules(rows: torch.Tensor, data: CaseData, start: Tensors, tolerance: float) -> None:
    expected = exact = data.expected[_PROBES]
    assert expected is not None
    with contextlib.suppress(Exception):  # not every model runs in fp64
        exact = data.rerun_reference(start, is_wide=True)[_PROBES]
    assert exact is not None
    for (name, dtype), *each in zip(data.probed_modules(), rows, expected, exact, strict=False):
        row, wanted, closest = each
        allowed, noise = max(tolerance, tolerance_of(dtype)), noise_of(wanted, closest)
        try:
            Comparison(name, wanted, allowed, noise, exact=closest).check(row)
        except Failure:
            raise Failure("values", f"the first module that differs is {name}") from None


def _add_exact_results(comparisons: dict[str, Comparison], data: CaseData, start: Tensors) -> None:
    """Runs the reference in fp64, because the library may be more exact than the reference."""
    try:
        # If Python state makes a rerun give other results, an fp64 run would not be comparable.
        for name, again in data.rerun_reference(start, is_wide=False).items():
            comparisons[name].check(again.to(comparisons[name].expected.dtype))
        exact = data.rerun_reference(start, is_wide=True)
    except (Exception, Failure):
        return  # not every reference runs in fp64
    for name, comparison in comparisons.items():
        comparison.noise = noise_of(comparison.expected, exact[name])
        comparison.exact = exact[name].to(comparison.expected.dtype)


def run_cases(request: RunCases) -> CaseResults:
    runner, results = _Runner(request), []
    for case in request.cases:
        signal.alarm(math.ceil(request.seconds))
        result = runner.run(case)
        results.append(result)
        if result.problem and result.problem.kind in ("python", "status"):
            break  # the GPU may have faulted
    signal.alarm(0)
    return CaseResults(results)
