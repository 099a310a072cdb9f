"""A task in KernelBench's format: its cases, and what its model makes of each."""

import contextlib
import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from precast.base import sources
from precast.base.failures import Failure, describe_exception
from precast.check.buffers import copy_of
from precast.check.comparison import noise_of, widened
from precast.check.verify import models

_PLAIN_SEEDS = (0, 1)
_SIGNED_SEED = 2


@dataclass
class Case:
    label: str
    arguments: list[Any]
    inputs_after: list[Any]
    outputs: list[Any]
    noises: list[float]
    exact: list[Any]  # the inputs afterwards and the outputs, from the model in fp64; or none


def _is_data(tensor: Any) -> bool:
    """Floats that are neither a mask nor a table of infinities."""
    if not tensor.is_floating_point() or tensor.element_size() == 1:
        return False
    return bool(tensor.isfinite().all() and ((tensor != 0) & (tensor != 1)).any())


def _finite_count(tensors: list[Any]) -> int:
    return sum(int(widened(tensor).isfinite().sum()) for tensor in tensors)


class Task:
    def __init__(self, path: str, device: str, context: Any) -> None:
        self._path, self._device, self._context = path, device, context
        with self._as_its_fault():
            self._module = sources.import_file(path)
            torch.manual_seed(0)
            self.init_arguments = list(self._find("get_init_inputs")())
            own = copy.deepcopy(self.init_arguments)
            self.model = models.construct(self._find("Model"), own, device)

    def _find(self, name: str) -> Any:
        return sources.resolve({"file": self._path, "name": name})

    @contextlib.contextmanager
    def _as_its_fault(self) -> Iterator[None]:
        try:
            with self._context():
                yield
        except (Exception, Failure, SystemExit) as error:
            fields = describe_exception(error)
            is_lack = fields["kind"] == "missing_package" or "out of memory" in fields["message"]
            fields["message"] = f"in the task: {fields['message']}"
            raise Failure(**{**fields, "kind": "missing_package" if is_lack else "task"}) from None

    def _groups(self, seed: int) -> list[list[Any]]:
        with self._as_its_fault():
            torch.manual_seed(seed)
            if hasattr(self._module, "get_input_groups"):
                groups = [list(group) for group in self._module.get_input_groups()]
            else:
                groups = [list(self._find("get_inputs")())]
            if not groups:
                raise ValueError("get_input_groups() returns no group")
        return groups

    def on_device(self, arguments: Any) -> Any:
        return models.map_tensors(lambda tensor: copy_of(tensor.to(self._device)), arguments)

    def _forward(self, model: Any, arguments: Any) -> list[Any]:
        with self._as_its_fault(), torch.no_grad():
            outputs = [output.clone() for output in models.outputs_of(model(*arguments))]
            torch.cuda.synchronize()
        return outputs

    def try_out(self, arguments: Any) -> list[Any]:
        """Without changing the model's state."""
        return self._forward(copy.deepcopy(self.model), self.on_device(arguments))

    def _case(self, label: str, arguments: list[Any]) -> Case:
        exact: list[Any] = []
        wide_inputs: list[Any] = []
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

    def _signed(self, arguments: list[Any]) -> list[Any]:
        """Random signs for each input that has none, unless the model then stops being finite."""
        finite = _finite_count(self.try_out(arguments))
        for tensor in models.tensors_in(arguments):
            if not _is_data(tensor) or (tensor < 0).any():
                continue
            flipped = copy_of(tensor)
            if 0 not in tensor.stride():
                flipped *= torch.randint(2, tensor.shape, device=tensor.device) * 2 - 1
            tried = models.map_tensors(lambda t: flipped if t is tensor else t, arguments)  # noqa: B023
            with contextlib.suppress(Failure):
                if _finite_count(self.try_out(tried)) >= finite:
                    arguments = tried
        return arguments

    def cases(self) -> Iterator[Case]:
        """Those of a group come together, so that they can share buffers."""
        first = self._groups(_PLAIN_SEEDS[0])
        others = {seed: self._groups(seed) for seed in (*_PLAIN_SEEDS[1:], _SIGNED_SEED)}
        for index, arguments in enumerate(first):
            shapes = ", ".join(str(list(tensor.shape)) for tensor in models.tensors_in(arguments))
            label = (f"group {index}, " if len(first) > 1 else "") + f"inputs {shapes}, seed"
            yield self._case(f"{label} {_PLAIN_SEEDS[0]}", arguments)
            for seed, groups in others.items():
                fresh = _unlike(groups[index % len(groups)], arguments, seed)
                if seed == _SIGNED_SEED:
                    yield self._case(f"{label} {seed}, signed", self._signed(fresh))
                else:
                    yield self._case(f"{label} {seed}", fresh)


def _unlike(arguments: list[Any], earlier: list[Any], seed: int) -> list[Any]:
    """A task that seeds itself gives the same values each time, which a cache would get right."""
    pairs = zip(models.tensors_in(arguments), models.tensors_in(earlier), strict=False)
    if not all(a.shape == b.shape and a.element_size() > 1 and torch.equal(a, b) for a, b in pairs):
        return arguments
    factor = 1 - seed / 8
    changed: list[Any] = models.map_tensors(lambda t: t * factor if _is_data(t) else t, arguments)
    return changed
