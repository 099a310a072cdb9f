"""Random operators. Each element comes from the call's seed, the draw's number and its position.

They have PyTorch's distributions, but not its numbers.
"""

import math
from collections.abc import Callable, Sequence

import torch

from precast.base.user_values import UserValue
from precast.capture import recording
from precast.capture.handlers import computation, require
from precast.capture.numbers import Size
from precast.capture.operations import TypedNumber
from precast.capture.operators.pointwise import where
from precast.capture.operators.primitives import iota, pointwise, wide_type
from precast.capture.tensors import DEVICE, Operand, Tensor
from precast.sizes.operators import Scalar


def _bits(sizes: Sequence[Size]) -> UserValue:
    """64 random bits for each element."""
    record = recording.current
    if not isinstance(record.seed, int):
        recording.refuse(
            f"`{record.call.name}` draws random numbers, and there is no seed",
            "add `seed: i64` to `signature`; the function itself need not take it",
        )
    record.draws += 1
    seed, draw = (TypedNumber(each, torch.int64) for each in (record.seed, record.draws))
    return pointwise("random_bits", seed, iota(math.prod(sizes)), draw).view(sizes)


def _uniform(sizes: Sequence[Size], dtype: torch.dtype) -> UserValue:
    """From 0 up to but not including 1, with as many bits as the type can hold."""
    require(dtype.is_floating_point, "this distribution needs a floating-point type")
    digits = 1 - round(math.log2(torch.finfo(dtype).eps))
    return (_bits(sizes) & ((1 << digits) - 1)).to(wide_type(dtype)) * 2.0**-digits


def _positive_uniform(x: Tensor) -> UserValue:
    """Above 0 and below 1."""
    dtype = wide_type(x.dtype)
    return _uniform(x.shape, dtype).clamp(min=torch.finfo(dtype).eps / 4)


def _standard_normal(x: Tensor) -> UserValue:
    radius = (-2 * _positive_uniform(x).log()).sqrt()
    return radius * (2 * math.pi * _uniform(x.shape, radius.dtype)).cos()


def _distribution(name: str) -> Callable[[Callable[..., UserValue]], Callable[..., UserValue]]:
    """Registers the in-place operator and its functional form. The function returns the values."""

    def register(draw: Callable[..., UserValue]) -> Callable[..., UserValue]:
        def in_place(x: Tensor, *rest: object, generator: object = None) -> Tensor:
            if generator is not None:
                recording.refuse("draws from a generator of its own", "leave `generator` out")
            return x.copy_(draw(x, *rest))

        computation(f"{name}_")(in_place)
        if name != "normal":
            computation(name)(
                lambda x, *rest, **more: in_place(
                    torch.empty_like(x), *(rest or [x] * (name == "bernoulli")), **more
                )
            )
        return draw

    return register


@_distribution("uniform")
def _between(x: Tensor, low: float = 0.0, high: float = 1.0) -> UserValue:
    values = (_uniform(x.shape, x.dtype) * (high - low) + low).to(x.dtype)
    return where(values == high, low, values)


@_distribution("normal")
def _normal(x: Tensor, mean: Operand = 0.0, deviation: Operand = 1.0) -> UserValue:
    return _standard_normal(x) * deviation + mean


@_distribution("bernoulli")
def _bernoulli(x: Tensor, chance: Operand = 0.5) -> UserValue:
    return _uniform(x.shape, torch.float32) < chance


@_distribution("exponential")
def _exponential(x: Tensor, rate: float = 1.0) -> UserValue:
    return _positive_uniform(x).log() / -rate


@_distribution("log_normal")
def _log_normal(x: Tensor, mean: float = 1.0, deviation: float = 2.0) -> UserValue:
    return _normal(x, mean, deviation).exp()


@_distribution("cauchy")
def _cauchy(x: Tensor, median: float = 0.0, scale: float = 1.0) -> UserValue:
    return (math.pi * (_positive_uniform(x) - 0.5)).tan() * scale + median


@_distribution("geometric")
def _geometric(x: Tensor, chance: float) -> UserValue:
    return (_positive_uniform(x.float()).log() / math.log1p(-chance)).ceil()


def _integers(x: Tensor, low: Size, high: Size) -> Tensor:
    require(low < high, "the upper end of randint must be above the lower one")
    return x.copy_((_bits(x.shape) & ((1 << 63) - 1)).fmod(high - low) + low)


def _new(
    sizes: Sequence[Size], default: torch.dtype, dtype: torch.dtype | None = None, **options: object
) -> UserValue:
    if options.get("generator") is not None:
        recording.refuse("draws from a generator of its own", "leave `generator` out")
    return torch.empty(sizes, dtype=dtype or default, device=DEVICE)


computation("rand")(
    lambda sizes, **options: _new(sizes, torch.get_default_dtype(), **options).uniform_()
)
computation("randn")(
    lambda sizes, **options: _new(sizes, torch.get_default_dtype(), **options).normal_()
)
computation("rand_like")(lambda x, **options: _new(x.shape, x.dtype, **options).uniform_())
computation("randn_like")(lambda x, **options: _new(x.shape, x.dtype, **options).normal_())


@computation("randint")
def _randint(*arguments: UserValue, **options: UserValue) -> Tensor:
    *ends, sizes = arguments
    return _integers(_new(sizes, torch.int64, **options), *[0, *ends][-2:])


@computation("randint_like.default", "randint_like.low_dtype")
def _randint_like(x: Tensor, *ends: Size, **options: UserValue) -> Tensor:
    return _integers(_new(x.shape, x.dtype, **options), *[0, *ends][-2:])


@computation("normal")
def _normal_around(
    mean: Operand, deviation: Operand = 1.0, *sizes: Sequence[Size], **options: UserValue
) -> Tensor:
    tensors = [each for each in (mean, deviation) if isinstance(each, Tensor)]
    shape = sizes[0] if sizes else torch.broadcast_shapes(*(each.shape for each in tensors))
    made: Tensor = _new(
        shape, tensors[0].dtype if tensors else torch.get_default_dtype(), **options
    )
    return made.copy_(_normal(made, mean, deviation))


@computation("randperm")
def _randperm(count: Size, **options: UserValue) -> UserValue:
    return _new([count], torch.int64, **options).copy_(_bits([count]).argsort())


@computation("multinomial")
def _multinomial(
    weights: Tensor, count: Size, replaces: bool = False, generator: object = None
) -> UserValue:
    """The largest of the weights, each divided by an exponential draw, is a sample."""
    weights = weights.to(wide_type(weights.dtype))
    if replaces:
        weights = weights.unsqueeze(-2).expand(*weights.shape[:-1], count, weights.shape[-1])
    scores = weights / _new(weights.shape, weights.dtype, generator=generator).exponential_()
    return scores.argmax(-1) if replaces else scores.topk(count).indices


@computation("dropout")
def _dropout(x: Tensor, chance: Scalar, is_training: bool) -> UserValue:
    if not is_training or chance == 0:
        return x
    return x * 0 if chance == 1 else x * _bernoulli(x, 1 - chance) * (1 / (1 - chance))
