"""Recurrent layers, unrolled over their sequence. The inputs of all steps are projected at once."""

from collections.abc import Callable, Sequence
from functools import partial

import torch

from precast.base.user_values import UserValue
from precast.capture.handlers import computation, require
from precast.capture.operators.primitives import pointwise, widened
from precast.capture.operators.products import wide_linear
from precast.capture.tensors import Tensor

# A cell takes the projections of the input and of the hidden state, and the state. It returns the
# new state, which starts with the hidden one.
Cell = Callable[[Tensor, Tensor, list[Tensor]], list[Tensor]]

_add, _multiply = partial(pointwise, "add"), partial(pointwise, "mul")
_sigmoid, _tanh = partial(pointwise, "sigmoid"), partial(pointwise, "tanh")


def _lstm(from_input: Tensor, from_hidden: Tensor, state: list[Tensor]) -> list[Tensor]:
    admit, forget, candidate, output = _add(from_input, from_hidden).chunk(4, -1)
    kept = _multiply(_sigmoid(forget), state[1])
    memory = _add(kept, _multiply(_sigmoid(admit), _tanh(candidate)))
    return [_multiply(_sigmoid(output), _tanh(memory)), memory]


def _gru(from_input: Tensor, from_hidden: Tensor, state: list[Tensor]) -> list[Tensor]:
    inputs, hiddens = from_input.chunk(3, -1), from_hidden.chunk(3, -1)
    reset, update = (_sigmoid(_add(inputs[gate], hiddens[gate])) for gate in (0, 1))
    candidate = _tanh(_add(inputs[2], _multiply(reset, hiddens[2])))
    return [_add(candidate, _multiply(update, pointwise("sub", state[0], candidate)))]


def _plain(function: str) -> Cell:
    return lambda from_input, from_hidden, _: [pointwise(function, _add(from_input, from_hidden))]


def _step(
    cell: Cell, projected: Tensor, state: list[Tensor], weights: Sequence[UserValue]
) -> list[Tensor]:
    """The weights are those of the hidden state: its matrix, its bias, and an LSTM's projection."""
    matrix, bias, projection = weights
    wide = cell(projected, wide_linear(state[0], matrix, bias), list(map(widened, state)))
    hidden, *rest = (each.to(matrix.dtype) for each in wide)
    return [hidden if projection is None else hidden @ projection.t(), *rest]


def _layers(
    cell: Cell,
    x: Tensor,
    initial: Tensor | Sequence[Tensor],
    weights: Sequence[Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    is_training: bool,
    is_bidirectional: bool,
    is_batch_first: bool,
) -> UserValue:
    starts = [initial] if isinstance(initial, Tensor) else list(initial)
    x = x.transpose(0, 1) if is_batch_first else x
    length, directions = len(x), 1 + is_bidirectional
    require(length > 0, "a recurrent layer needs a sequence of at least one step")
    each = len(weights) // (layers * directions)
    ends = [torch.empty_like(start, memory_format=torch.contiguous_format) for start in starts]
    for layer in range(layers):
        x = torch.dropout(x, dropout if layer else 0.0, is_training)
        outputs = x.new_empty(length, x.shape[1], directions, starts[0].shape[-1])
        for direction in range(directions):
            index = layer * directions + direction
            for_input, for_hidden, *rest = weights[index * each :][:each]
            biases, projection = (rest[:2], rest[2:]) if has_biases else ([None, None], rest)
            hidden_weights = for_hidden, biases[1], projection[0] if projection else None
            projected, state = wide_linear(x, for_input, biases[0]), [s[index] for s in starts]
            for time in reversed(range(length)) if direction else range(length):
                state = _step(cell, projected[time], state, hidden_weights)
                outputs[time, :, direction] = state[0]
            for end, last in zip(ends, state, strict=True):
                end[index] = last
        x = outputs.flatten(2)
    return (x.transpose(0, 1) if is_batch_first else x), *ends


def _one_step(
    cell: Cell,
    x: Tensor,
    initial: Tensor | Sequence[Tensor],
    for_input: Tensor,
    for_hidden: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> UserValue:
    state = [initial] if isinstance(initial, Tensor) else list(initial)
    require(all(each.shape[0] == x.shape[0] for each in state), "the batch sizes do not match")
    state = _step(
        cell, wide_linear(x, for_input, input_bias), state, (for_hidden, hidden_bias, None)
    )
    return tuple(state) if len(state) > 1 else state[0]


_CELLS = {"lstm": _lstm, "gru": _gru, "rnn_tanh": _plain("tanh"), "rnn_relu": _plain("relu")}
for _name, _cell in _CELLS.items():
    computation(f"{_name}.input")(partial(_layers, _cell))
    computation(f"{_name}_cell")(partial(_one_step, _cell))
