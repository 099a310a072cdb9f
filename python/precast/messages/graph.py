"""PyTorch's computations, after capture has reduced them to a few kinds of operation.

An operation reads and writes views of storages. So PyTorch's views and in-place updates need no
operation of their own. A size, a stride or an offset is the text of a formula, and counts elements.
"""

from __future__ import annotations

from dataclasses import dataclass

from precast.messages.codec import Index
from precast.messages.common import Place


@dataclass
class Layout:
    """Of a storage, as it was allocated or declared."""

    sizes: list[str]
    strides: list[str]
    type: str


@dataclass
class View:
    storage: Index
    type: str
    offset: str
    sizes: list[str]
    strides: list[str]


@dataclass
class Number:
    number: str  # a literal or a formula, which is converted to the type
    type: str


Operand = View | Number


@dataclass
class Pointwise:
    """The operands have the sizes of the result."""

    function: str  # from src/compiler/loops/functions.cpp
    type: str  # that the operands are converted to


@dataclass
class Iota:
    """Each element is its own position along this axis."""

    counted_axis: Index


@dataclass
class Reduce:
    """The result has size 1 along each reduced axis."""

    reduction: str  # sum, prod, amax, amin, argmax or argmin
    axes: list[Index]
    keeps_nan: bool = True  # false if the maximum may ignore a NaN


@dataclass
class Scan:
    scan: str  # cumsum, cumprod, cummax, cummin or logcumsumexp
    axis: Index


@dataclass
class Sort:
    """Gives the first positions of a stable, ascending sort. The operand is i32."""

    sorted_axis: Index


@dataclass
class Gather:
    """The operands are the source, the value to use outside it, and some coordinates.

    The source has the axes of the result, and then one more for each coordinate.
    """

    gathered_rank: Index  # the number of coordinates


@dataclass
class Scatter:
    """The operands are the values and some coordinates. A value outside the result is dropped.

    The result has the axes of the values, and then one more for each coordinate.
    """

    update: str  # store, add, max or min


@dataclass
class Matmul:
    """From [batch..., M, K] and [batch..., K, N] to [batch..., M, N]."""

    batch_rank: Index
    rounds_to_nearest: bool = False  # if it uses TF32, because its errors add up in later steps


@dataclass
class Convolution:
    """The operands are an image [N, groups, in, ...] and a weight [groups, out, in, ...].

    The result is [N, groups, out, ...].
    """

    stride: list[str]
    padding: list[str]
    dilation: list[str]
    is_transposed: bool


@dataclass
class Attention:
    """The operands are queries, keys, values, the scale, and perhaps a bias for the scores."""

    is_causal: bool
    is_plain_softmax: bool = False  # a query that may see no key gives NaN, and not zeros
    bias_replaces: bool = False  # a bias that is not 0 takes the place of the score
    # If this is not 0, the last axis of the batch counts chunks of this many keys. Each row of the
    # result is then followed by the highest score of its chunk, and by the sum of its weights.
    key_chunk: int = 0


@dataclass
class Table:
    """Writes these integers to a dense vector."""

    words: list[int]


Computation = (
    Pointwise
    | Iota
    | Reduce
    | Scan
    | Sort
    | Gather
    | Scatter
    | Matmul
    | Convolution
    | Attention
    | Table
)


@dataclass
class Operation:
    result: View
    computation: Computation
    operands: list[Operand]
    label: str = ""  # the PyTorch function that it is a part of
    variable: str = ""  # that the user's code assigns the result to
    source_line: str = ""
    place: Place | None = None
