"""Traces a model's `forward`, and writes the statements of the new one that launch no kernel."""

import math
from collections.abc import Callable, Iterable

import torch
from torch.utils._pytree import tree_map

from precast.base.dtypes import TORCH_NAMES
from precast.base.failures import Failure
from precast.base.user_values import UserValue
from precast.capture import layouts, modules, numbers, recording, results, symbolic_nodes
from precast.capture.builtins_shim import symbolic_builtins
from precast.capture.interception import enable_fusing, traced_torch
from precast.capture.numbers import Size, text_of
from precast.capture.tensors import Tensor, tensor_of, view_of
from precast.capture.views import Storage, View, graph_type, whole_view
from precast.messages.generate import Dimension, TracedForward
from precast.messages.graph import Operation

_LARGEST_SIZE = 2**31 - 1
_SEED = "precast_seed"


def _tuple_text(items: Iterable[str]) -> str:
    texts = list(items)
    return f"({', '.join(texts)}{',' * (len(texts) == 1)})"


def _path_text(path: str) -> str:
    return "self" + "".join(
        f"[{part}]" if part.isdigit() else f".{part}" for part in path.split(".")
    )


def _parameter(
    name: str, dtype: torch.dtype, sizes: list[Size], strides: list[Size] | None = None
) -> Tensor:
    memory = Storage(math.prod(sizes) * dtype.itemsize, parameter=name)
    return tensor_of(whole_view(memory, dtype, sizes, strides or layouts.dense_strides(sizes)))


class Forward:
    def __init__(self) -> None:
        symbolic_nodes.install()
        enable_fusing()
        self._checks: list[str] = []
        self._inputs: dict[int, str] = {}  # the names of the tensors, by storage
        self._attributes: dict[int, str] = {}  # the same for the model's plain attributes
        self._slots: list[tuple[str, dict[str, UserValue], str, Tensor]] = []
        self._sizes: dict[tuple[int, ...], Size] = {}  # by their values in the groups of inputs
        self._integers: list[Dimension] = []
        self._floats: list[str] = []
        self._results: set[int] = set()

    def _integer(self, name: str, value: int, low: int, high: int) -> Size:
        self._integers.append(Dimension(name, low, high, value))
        return numbers.integer_variable(name, value, low, high)

    def _size(self, seen: tuple[int, ...], source: str) -> Size:
        """A size is a variable if it differs between the groups of inputs."""
        if len(set(seen)) > 1 and seen not in self._sizes:
            name, low = f"size{len(self._sizes)}", min(*seen, 1)
            self._sizes[seen] = self._integer(name, seen[0], low, _LARGEST_SIZE)
            self._checks += [f"{name} = {source}", f"assert {low} <= {name} <= {_LARGEST_SIZE}"]
        return self._sizes.get(seen, seen[0])

    def argument(self, name: str, seen: tuple[UserValue, ...]) -> UserValue:
        """`seen` has the argument's value in each group of inputs. The first group is traced."""
        first = seen[0]
        if isinstance(first, torch.Tensor):
            if len({(each.ndim, each.dtype) for each in seen}) > 1:
                message = f"`{name}` differs in type or rank between the groups of inputs"
                raise Failure("task", message)
            by_axis = enumerate(zip(*(each.shape for each in seen), strict=True))
            sizes = [self._size(column, f"{name}.shape[{axis}]") for axis, column in by_axis]
            shape = _tuple_text(map(text_of, sizes))
            self._checks.append(f"assert {name}.shape == {shape} and {name}.dtype == {first.dtype}")
            tensor = _parameter(name, first.dtype, sizes)
            self._inputs[view_of(tensor).memory.index] = name
            return tensor
        if type(first) is int and len(set(seen)) > 1:
            return self._size(seen, name)
        if type(first) is float and name.isidentifier():
            self._floats.append(name)
            return numbers.float_variable(name, first)
        if isinstance(first, list | tuple) and any(isinstance(x, torch.Tensor) for x in first):
            self._checks.append(f"assert len({name}) == {len(first)}")
            columns = enumerate(zip(*seen, strict=True))
            return [self.argument(f"{name}[{i}]", column) for i, column in columns]
        self._checks.append(f"assert {name} {'is' if first is None else '=='} {first!r}")
        return first

    def replace_weights(self, model: UserValue) -> None:
        made: dict[int, Tensor] = {}
        for path, table, key in list(modules.slots_of(model)):
            own = table[key]
            if id(own) not in made:
                sizes, strides = list(own.shape), list(own.stride())
                is_dense = layouts.is_plainly_dense(sizes, strides)
                text = _path_text(path) + ("" if is_dense else ".contiguous()")
                made[id(own)] = _parameter(text, own.dtype, sizes, strides if is_dense else None)
                if "_parameters" in table:  # `Module.to` does not move a plain attribute
                    self._attributes[view_of(made[id(own)]).memory.index] = _path_text(path)
            table[key] = made[id(own)]
            self._slots.append((_path_text(path), table, key, table[key]))
        kinds = (torch.nn.modules.batchnorm._NormBase, torch.nn.modules.dropout._DropoutNd)
        if any(
            isinstance(part, kinds) and getattr(part, "track_running_stats", False)
            for part in model.modules()
        ):
            self._checks.append(f"assert {'' if model.training else 'not '}self.training")

    def _keep_assignments(self, result: UserValue) -> UserValue:
        """Copies what `forward` has assigned to the model's tensors into their old memory."""
        updates = []
        for label, table, key, old in self._slots:
            if table.get(key) is not old:
                results.check_assigned(table.get(key), old, f"`{label}`")
                updates.append((old, table[key]))
        overwritten = {view_of(old).memory.index for old, _ in updates}

        def kept(value: UserValue) -> UserValue:
            is_at_risk = type(value) is Tensor and view_of(value).memory.index in overwritten
            return value.clone() if is_at_risk else value

        result = tree_map(kept, result) if updates else result
        for old, new in [(old, kept(new)) for old, new in updates]:
            old.copy_(new)
        return result

    def _view_text(self, view: View) -> str:
        memory = view.memory
        self._results.add(memory.index)
        name, whole = f"{{{memory.index}}}", memory.entry.layout
        assert whole is not None
        sizes, strides = (list(map(text_of, part)) for part in (view.sizes, view.strides))
        offset = text_of(view.offset)
        if whole.type != graph_type(view.dtype):
            name += f".as_strided(({name}.numel(),), (1,)).view({view.dtype})"
        elif (whole.sizes, whole.strides, "0") == (sizes, strides, offset) and not memory.parameter:
            return name
        # An input may itself be a view, which starts inside its storage.
        if memory.parameter:
            offset = f"{name}.storage_offset()" + ("" if offset == "0" else f" + {offset}")
        return f"{name}.as_strided({_tuple_text(sizes)}, {_tuple_text(strides)}, {offset})"

    def _result_text(self, value: UserValue) -> str:
        """In the text, {N} stands for the name of storage N."""
        if isinstance(value, list | tuple):
            return _tuple_text(map(self._result_text, value))
        if isinstance(value, dict):
            pairs = (f"({key!r}, {self._result_text(item)})" for key, item in value.items())
            return f"dict({_tuple_text(pairs)})"
        if isinstance(value, torch.Tensor):
            return self._view_text(view_of(value.to("cuda")))
        return text_of(value) if isinstance(value, int | float) else repr(value)

    def trace(self, call: Callable[[], object]) -> TracedForward:
        record = recording.current
        record.seed = self._integer(_SEED, 1, 0, 2**62)
        with traced_torch():
            with symbolic_builtins():
                result = call()
            returned = self._result_text(self._keep_assignments(result))
        for refusal in (record.refusal, *(guard.refusal for guard in record.guards.values())):
            if refusal is not None:
                raise refusal
        written = {step.result.storage for step in record.steps if isinstance(step, Operation)}
        for index, name in self._inputs.items():
            if index in written:
                self._checks.append(f"assert {name}.is_contiguous()")
            else:
                record.storages[index].parameter = f"{name}.contiguous()"
        device = next((f"{name}.device" for name in self._inputs.values()), "'cuda'")
        self._checks += [f"{name} = {name}.to({device})" for name in self._attributes.values()]
        if record.draws:
            self._checks.append(f"{_SEED} = random.getrandbits(62)")
        return TracedForward(
            steps=record.steps,
            storages=record.storages,
            integers=self._integers,
            floats=self._floats,
            dtypes=TORCH_NAMES,
            results=sorted(self._results),
            checks=self._checks + [f"assert {condition}" for condition in record.guards],
            returned=returned,
        )
