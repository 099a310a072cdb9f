"""A task in KernelBench's format: its cases, and its model's results for each."""

import contextlib
import copy
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from precast.base import sources
from precast.base.failures import Failure, describe_exception
from precast.base.user_values import UserValue
from precast.check.buffers import copy_of
from precast.check.comparison import noise_of, widened
from precast.check.verify import models
from precast.messages.common import Reference

_PLAIN_SEEDS = (0, 1)
_SIGNED_SEED = 2


@dataclass
class Case:
    label: str
    arguments: list[UserValue]
    inputs_after: list[torch.Tensor]
    outputs: list[torch.Tensor]
    noises: list[float]
    exact: list[torch.Tensor]  # `inputs_after` and `outputs` from the model in fp64, if it runs


def _is_data(tensor: torch.Tensor) -> bool:
    """Whether it holds ordinary floats, and is not a mask of zeros and ones or of infinities."""
    if not tensor.is_floating_point() or tensor.element_size() == 1:
        return False
    return bool(tensor.isfinite().all() and ((tensor != 0) & (tensor != 1)).any())


def _finite_count(tensors: list[torch.Tensor]) -> int:
    return sum(int(widened(tensor).isfinite().sum()) for tensor in tensors)


class Task:
    def __init__(self, path: str, device: str, context: models.UserContext) -> None:
        self._path, self._device, self._context = path, device, context
        with self._blaming_the_task():
            self._module = sources.import_file(path)
            torch.manual_seed(0)
            self.init_arguments = list(self._find("get_init_inputs")())
            own = copy.deepcopy(self.init_arguments)
            self.model = models.construct(self._find("Model"), own, device)

    def _find(self, name: str) -> UserValue:
        return sources.resolve(Reference(name, file=self._path))

    @contextlib.contextmanager
    def _blaming_the_task(self) -> Iterator[None]:
        try:
            with self._context():
                yield
        except (Exception, Failure, SystemExit) as error:
            problem = describe_exception(error)
            machine_lacks = problem.kind == "missing_package" or "out of memory" in problem.message
            problem.kind = "missing_package" if machine_lacks else "task"
            problem.message = f"in the task: {problem.message}"
            raise models.UserCodeFailure(problem) from None

    def _groups(self, seed: int) -> list[list[UserValue]]:
        with self._blaming_the_task():
            torch.manual_seed(seed)
            if hasattr(self._module, "get_input_groups"):
                groups = [list(group) for group in self._module.get_input_groups()]
            else:
                groups = [list(self._find("get_inputs")())]
            if not groups:
                raise ValueError("get_input_groups() returns no group")
        return groups

    def on_device(self, arguments: list[UserValue]) -> UserValue:
        return models.map_tensors(lambda tensor: copy_of(tensor.to(self._device)), arguments)

    def _forward(self, model: torch.nn.Module, arguments: list[UserValue]) -> list[torch.Tensor]:
        with self._blaming_the_task(), torch.no_grad():
            outputs = [output.clone() for output in models.outputs_of(model(*arguments))]
            torch.cuda.synchronize()
        return outputs

    def run_copy(self, arguments: list[UserValue]) -> list[torch.Tensor]:
        """Runs a copy of the model, so its state does not change."""
        return self._forward(copy.deepcopy(self.model), self.on_device(arguments))

    def only_takes_views(self, arguments: list[UserValue]) -> bool:
        """Whether the model changes nothing, and returns views of its inputs or its weights."""
        model, own = copy.deepcopy(self.model), self.on_device(arguments)
        given = [*models.tensors_in(own), *model.parameters(), *model.buffers()]
        versions = [tensor._version for tensor in given]
        with self._blaming_the_task(), torch.no_grad():
            outputs = models.outputs_of(model(*own))
        ours, theirs = ({t.untyped_storage().data_ptr() for t in each} for each in (outputs, given))
        return ours <= theirs and versions == [tensor._version for tensor in given]

    def _case(self, label: str, arguments: list[UserValue]) -> Case:
        exact: list[torch.Tensor] = []
        wide_inputs: list[torch.Tensor] = []
        with contextlib.suppress(Failure):  # not every model runs in fp64
            wide = models.map_tensors(widened, self.on_device(arguments))
            exact = self._forward(copy.deepcopy(self.model).double(), wide)
            wide_inputs = models.tensors_in(wide)
        own = self.on_device(arguments)
        outputs = self._forward(self.model, own)
        inputs = models.tensors_in(own)
        is_comparable = [tensor.shape for tensor in exact] == [tensor.shape for tensor in outputs]
        noises = list(map(noise_of, outputs, exact)) if is_comparable else [0.0] * len(outputs)
        pairs = zip([*wide_inputs, *exact], [*inputs, *outputs], strict=False)
        return Case(label, arguments, inputs, outputs, noises, [a.to(b.dtype) for a, b in pairs])

    def _signed(self, arguments: list[UserValue]) -> list[UserValue]:
        """Gives random signs to inputs with no negative values, if the results stay finite."""
        finite = _finite_count(self.run_copy(arguments))
        for tensor in models.tensors_in(arguments):
            if not _is_data(tensor) or (tensor < 0).any():
                continue
            flipped = copy_of(tensor)
            if 0 not in tensor.stride():
                flipped *= torch.randint(2, tensor.shape, device=tensor.device) * 2 - 1
            tried = models.map_tensors(lambda t: flipped if t is tensor else t, arguments)  # noqa: B023
            with contextlib.suppress(Failure):
                if _finite_count(self.run_copy(tried)) >= finite:
                    arguments = tried
        return arguments

    def cases(self) -> Iterator[Case]:
        """The cases of one group follow each other, so they can share buffers."""
        first = self._groups(_PLAIN_SEEDS[0])
        others = {seed: self._groups(seed) for seed in (*_PLAIN_SEEDS[1:], _SIGNED_SEED)}
        for index, arguments in enumerate(first):
            shapes = ", ".join(str(list(tensor.shape)) for tensor in models.tensors_in(arguments))
            label = (f"group {index}, " if len(first) > 1 else "") + f"inputs {shapes}, seed"
            yield self._case(f"{label} {_PLAIN_SEEDS[0]}", arguments)
            for seed, groups in others.items():
                fresh = _made_different(groups[index % len(groups)], arguments, seed)
                if seed == _SIGNED_SEED:
                    yield self._case(f"{label} {seed}, signed", self._signed(fresh))
                else:
                    yield self._case(f"{label} {seed}", fresh)


def _made_different(
    arguments: list[UserValue], earlier: list[UserValue], seed: int
) -> list[UserValue]:
    """Scales inputs that equal the earlier ones, as they do if the task sets its own seed.

    Otherwise, a solution that returns a cached result would pass.
    """
    pairs = zip(models.tensors_in(arguments), models.tensors_in(earlier), strict=False)
    if not all(a.shape == b.shape and a.element_size() > 1 and torch.equal(a, b) for a, b in pairs):
        return arguments
    factor = 1 - seed / 8
    changed: list[UserValue] = models.map_tensors(
        lambda t: t * factor if _is_data(t) else t, arguments
    )
    return changed
