"""Recurrent layers, unrolled over their sequence.

A step is too small to fill a GPU, so independent steps run as one batch, each in a lane of its own.
The lanes are the two directions of a layer, or else several layers, each some steps behind the one
before it. The inputs of many steps are projected at once.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial

import torch

from precast.base.user_values import UserValue
from precast.capture.handlers import computation, require
from precast.capture.operators.primitives import pointwise, widened
from precast.capture.operators.products import wide_linear
from precast.capture.tensors import Tensor

# A cell takes the projections of the input and of the hidden state, and the state. It returns the
# new state, which starts with the hidden one.
Cell = Callable[[Tensor, Tensor, list[Tensor]], list[Tensor]]
Dropout = Callable[[Tensor], Tensor]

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
    return [hidden if projection is None else hidden @ projection.mT, *rest]


def _stacked(tensors: Sequence[UserValue], axis: int = 0) -> UserValue:
    if tensors[0] is None:
        return None
    return tensors[0].unsqueeze(axis) if len(tensors) == 1 else torch.stack(list(tensors), axis)


class _Lanes:
    """The weights and the state of every layer and direction, which PyTorch numbers together."""

    def __init__(
        self, cell: Cell, starts: list[Tensor], weights: Sequence[Tensor], has_biases: bool
    ) -> None:
        self._cell, each = cell, len(weights) // len(starts[0])
        self.state = [start.clone(memory_format=torch.contiguous_format) for start in starts]
        self._for_input, for_hidden = [], []
        for first in range(0, len(weights), each):
            of_input, of_hidden, *rest = weights[first : first + each]
            biases, projection = (rest[:2], rest[2:]) if has_biases else ([None, None], rest)
            self._for_input.append((of_input, biases[0]))
            bias = None if biases[1] is None else biases[1][None]
            for_hidden.append((of_hidden, bias, projection[0] if projection else None))
        self._for_hidden = cache(
            lambda first, end: list(map(_stacked, zip(*for_hidden[first:end], strict=True)))
        )

    def run(self, first: int, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Advances the lanes from `first` on, each by one of the inputs. Returns their outputs."""
        end = first + len(inputs)
        pairs = zip(inputs, self._for_input[first:end], strict=True)
        # Truncating to TF32 makes every layer a little too small, and those errors add up.
        projected = _stacked([wide_linear(x, *weights, rounds=True) for x, weights in pairs])
        state, length = [each[first:end] for each in self.state], len(inputs[0])
        outputs = state[0].new_empty(len(inputs), length, *state[0].shape[1:])
        for time in range(length):
            state = _step(self._cell, projected[:, time], state, self._for_hidden(first, end))
            outputs[:, time] = state[0]
        for kept, last in zip(self.state, state, strict=True):
            kept[first:end] = last
        return list(outputs)


def _chunk_length(length: int, layers: int) -> int:
    """How far each layer runs behind the one before it, for the fewest launches."""

    def launches(chunk: int) -> int:
        return (length // chunk + layers - 1) * (chunk + 2 * min(layers, length // chunk))

    return min((chunk for chunk in range(length, 0, -1) if length % chunk == 0), key=launches)


def _in_one_direction(lanes: _Lanes, x: Tensor, layers: int, between: Dropout) -> UserValue:
    waiting = list(x.split(_chunk_length(len(x), layers)))
    first, finished = 0, []
    passed_on: list[Tensor] = []
    while waiting or passed_on:
        first += not waiting
        inputs = ([waiting.pop(0)] if waiting else []) + list(map(between, passed_on))
        passed_on = lanes.run(first, inputs)
        if first + len(passed_on) == layers:
            finished.append(passed_on.pop())
    return torch.cat(finished) if len(finished) > 1 else finished[0]


def _in_both_directions(lanes: _Lanes, x: Tensor, layers: int, between: Dropout) -> UserValue:
    for layer in range(layers):
        x = between(x) if layer else x
        forward, backward = lanes.run(2 * layer, [x, x.flip(0)])
        x = torch.cat([forward, backward.flip(0)], 2)
    return x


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
    require(len(x) > 0, "a recurrent layer needs a sequence of at least one step")
    lanes = _Lanes(cell, starts, weights, has_biases)
    run = _in_both_directions if is_bidirectional else _in_one_direction
    x = run(lanes, x, layers, lambda each: torch.dropout(each, dropout, is_training)).contiguous()
    return (x.transpose(0, 1) if is_batch_first else x), *lanes.state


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
