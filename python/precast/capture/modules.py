"""Constructs an nn.Module, and puts the declared weights in place of its own."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch.overrides import TorchFunctionMode

from precast.base import constants
from precast.base.failures import unknown_name, wrong_declaration
from precast.capture import numbers
from precast.capture.constants import unlisted_weights
from precast.messages.common import Constants

# A tensor's path, and the table and key that hold it.
_Slot = tuple[str, dict[str, torch.Tensor], str]


class _OnDevice(TorchFunctionMode):  # type: ignore[misc]
    """Puts on `device` whatever a constructor wants on the GPU."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self._device = torch.device(device)

    def __torch_function__(
        self,
        function: Callable[..., object],
        types: object,
        arguments: Sequence[object] = (),
        keywords: dict[str, object] | None = None,
    ) -> object:
        def moved(value: object) -> object:
            is_gpu = isinstance(value, str | torch.device) and str(value).startswith("cuda")
            return self._device if is_gpu else value

        if function is torch.Tensor.cuda:
            return arguments[0]
        return function(
            *map(moved, arguments), **{k: moved(v) for k, v in (keywords or {}).items()}
        )


def _instance(module_class: type[torch.nn.Module], keywords: dict[str, object]) -> torch.nn.Module:
    try:
        with torch.device("meta"), _OnDevice("meta"):
            return module_class(**keywords)
    except Exception:
        # The constructor may read the values that it makes, and then needs real memory.
        with _OnDevice("cpu"):
            return module_class(**keywords)


def with_real_buffers(make: Callable[[], torch.nn.Module]) -> torch.nn.Module:
    """Only its parameters are on the meta device, so it still needs little time and memory."""

    def on_meta(module: object, name: str, parameter: torch.nn.Parameter) -> object:
        return None if parameter.is_meta else torch.nn.Parameter(parameter.to("meta"), False)

    with (
        torch.nn.modules.module.register_module_parameter_registration_hook(on_meta),
        _OnDevice("cpu"),
    ):
        return make()


def _constants_of(module: torch.nn.Module, weight_names: list[str]) -> list[_Slot]:
    """The tensors that no checkpoint holds, so that the constructor's values for them are final."""
    stored = set(map(id, module.state_dict(keep_vars=True).values()))
    slots = list(slots_of(module))
    stored |= {
        id(table[key]) for path, table, key in slots if path.replace(".", "_") in weight_names
    }
    return [(path, table, key) for path, table, key in slots if id(table[key]) not in stored]


def slots_of(module: torch.nn.Module) -> Iterator[_Slot]:
    for prefix, part in module.named_modules(remove_duplicate=False):
        for table in (part._parameters, part._buffers, vars(part)):
            for key, value in table.items():
                if isinstance(value, torch.Tensor):
                    yield f"{prefix}.{key}".lstrip("."), table, key


def construct(
    module_class: type[torch.nn.Module],
    init: Constants,
    weight_names: list[str],
    weight_for: Callable[[str], torch.Tensor | None],
    place_constant: Callable[[torch.Tensor], torch.Tensor] | None,
) -> torch.nn.Module:
    """With no `place_constant`, the tensors that are not listed as weights may have no values."""
    module = _instance(module_class, constants.decode_all(init))
    if place_constant is not None:
        if any(table[key].is_meta for _, table, key in _constants_of(module, weight_names)):
            module = with_real_buffers(lambda: module_class(**constants.decode_all(init)))
        for _, table, key in _constants_of(module, weight_names):
            table[key] = place_constant(table[key])
    module.eval()
    slots = [(path, table, key, table[key]) for path, table, key in slots_of(module)]
    by_name = {path.replace(".", "_"): own for path, _, _, own in slots}

    weights: dict[int, torch.Tensor | None] = {}
    for name in weight_names:
        if name not in by_name:
            message = f"`{module_class.__name__}` has no parameter or buffer `{name}`"
            raise unknown_name(message, name, list(by_name), declaration=name)
        own = by_name[name]
        if id(own) in weights:
            raise wrong_declaration(f"`{name}` is tied to an earlier weight", "list it once", name)
        weight = weights[id(own)] = weight_for(name)
        # The module's code may count on the sizes that it was constructed with.
        if weight is not None and list(weight.shape) != list(own.shape):
            shown = [numbers.value_of(size) for size in weight.shape]
            raise ValueError(f"`{name}` is declared as {shown}, and made as {list(own.shape)}")
    for _, table, key, own in slots:
        table[key] = weights.get(id(own), own)
    stored = [
        buffer
        for part in module.modules()
        for name, buffer in part._buffers.items()
        if name not in part._non_persistent_buffers_set
    ]
    # The constructor's values for these are not those of the user's checkpoint.
    unlisted_weights.update(map(id, stored))
    return module
