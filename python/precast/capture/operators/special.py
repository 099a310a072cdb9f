"""Special functions that a GPU's maths library lacks. Each is computed in fp64."""

import math
from collections.abc import Callable
from functools import partial

import torch

from precast.base.user_values import UserValue
from precast.capture.operators.pointwise import as_tensor, elementwise, where
from precast.capture.operators.primitives import iota
from precast.capture.tensors import Operand, Tensor

# B(2), B(4) and so on.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
# A series in 1 / x starts after this many steps of a function's recurrence.
_STEPS = 12


def _double(value: Operand, dtype: torch.dtype) -> UserValue:
    return as_tensor(value, dtype).double()


def _sum_over(count: int, term: Callable[..., UserValue], *operands: UserValue) -> UserValue:
    """The sum of `term(k, *operands)` for k from 0 to `count - 1`."""
    return term(iota(count).double(), *(each[..., None] for each in operands)).sum(-1)


def _hurwitz_zeta(s: UserValue, q: UserValue, steps: int = _STEPS) -> UserValue:
    """By the Euler-Maclaurin formula."""
    total, x = _sum_over(steps, lambda k, s, q: (q + k) ** -s, s, q), q + steps
    power = x**-s
    total, factor = total + power * (x / (s - 1) + 0.5), power * s / x
    for n, number in enumerate(_BERNOULLI, 1):
        total = total + factor * (number / math.factorial(2 * n))
        factor = factor * (s + (2 * n - 1)) * (s + 2 * n) / (x * x)
    return total


def _zeta(s: UserValue, q: UserValue) -> UserValue:
    # The terms for a negative q are the two series to either side of the pole.
    fraction = q - q.floor()
    sign = where(s % 2 == 0, 1.0, -1.0)
    left = sign * (_hurwitz_zeta(s, 1 - fraction) - _hurwitz_zeta(s, 1 - q))
    value = _hurwitz_zeta(s, where(q > 0, q, fraction)) + where(q > 0, 0.0, left)
    at_or_below_zero = where(fraction == 0, math.inf, where(s != s.floor(), math.nan, value))
    return where(s == 1, math.inf, where(s < 1, math.nan, where(q > 0, value, at_or_below_zero)))


@elementwise("special_zeta")
def _special_zeta(dtype: torch.dtype, s: Operand, q: Operand) -> UserValue:
    return _zeta(*torch.broadcast_tensors(_double(s, dtype), _double(q, dtype)))


@elementwise("digamma")
def _digamma(dtype: torch.dtype, given: Tensor) -> UserValue:
    x = _double(given, dtype)
    positive = where(x < 0, 1 - x, x)
    y = positive + _STEPS
    value = y.log() - 0.5 / y - _sum_over(_STEPS, lambda k, x: 1 / (x + k), positive)
    for n, number in enumerate(_BERNOULLI, 1):
        value = value - number / (2 * n) * y ** (-2.0 * n)
    reflected = value - math.pi / (math.pi * (x - x.trunc())).tan()
    return where(x < 0, where(x == x.trunc(), math.nan, reflected), value)


@elementwise("polygamma")
def _polygamma(dtype: torch.dtype, order: int, x: Tensor) -> UserValue:
    if order == 0:
        return _digamma(dtype, x)
    q = _double(x, dtype)
    return _zeta(torch.full_like(q, order + 1), q) * (
        (-1) ** (order + 1) * math.factorial(order) * 1.0
    )


def _scaled_bessel_i(order: int, dtype: torch.dtype, given: Tensor) -> UserValue:
    x = _double(given, dtype)
    size = x.abs()
    near = (torch.special.i1(size) if order else size.i0()) * (-size).exp()
    # Past 500 the function itself may overflow, and its asymptotic series is exact.
    series, term = 1.0, 1.0
    for k in range(1, 7):
        term = term * ((2 * k - 1) ** 2 - 4 * order**2) / (8 * k * size)
        series = series + term
    value = where(size < 500, near, series / (2 * math.pi * size).sqrt())
    return where(x < 0, -value, value) if order else value


def _bessel_k(order: int, is_scaled: bool, dtype: torch.dtype, given: Tensor) -> UserValue:
    """The integral of exp(-x cosh t) cosh(order t) over t, by the trapezoid rule."""
    x, count = _double(given, dtype), 256

    def term(k: UserValue, x: UserValue, step: UserValue) -> UserValue:
        t = k * step
        return (-2 * x * (t / 2).sinh() ** 2).exp() * (order * t).cosh() * where(k == 0, 0.5, 1.0)

    step = 2 * (25 / x).sqrt().asinh() / count  # the terms beyond are below exp(-50)
    value = where(x == math.inf, 0.0, _sum_over(count, term, x, step) * step)
    return where(x == 0, math.inf, value if is_scaled else value * (-x).exp())


for _order in (0, 1):
    elementwise(f"special_i{_order}e")(partial(_scaled_bessel_i, _order))
    elementwise(f"special_modified_bessel_k{_order}")(partial(_bessel_k, _order, False))
    elementwise(f"special_scaled_modified_bessel_k{_order}")(partial(_bessel_k, _order, True))


@elementwise("gcd")
def _gcd(dtype: torch.dtype, first: Tensor, second: Tensor) -> UserValue:
    a, b = torch.broadcast_tensors(first.to(dtype).abs(), second.to(dtype).abs())
    # Euclid's algorithm takes at most 1.45 steps for each bit.
    for _ in range(math.ceil(1.45 * 8 * dtype.itemsize)):
        a, b = where(b == 0, a, b), a.fmod(where(b == 0, 1, b))
    return a


@elementwise("special_spherical_bessel_j0")
def _spherical_bessel_j0(dtype: torch.dtype, given: Tensor) -> UserValue:
    x = as_tensor(given, dtype)
    return where(x.isinf(), 0, where(x == 0, 1, x.sin() / x))


def _chebyshev(
    kind: str, is_shifted: bool, dtype: torch.dtype, given: Operand, degree: Operand
) -> UserValue:
    """By their closed forms. Negating x exchanges the third kind with the fourth."""
    x, n = _double(given, dtype), _double(degree, dtype).trunc()
    x = 2 * x - 1 if is_shifted else x
    size = x.abs()
    is_inside = size < 1
    angle = where(is_inside, size.acos(), size.acosh())

    def ratio(top: UserValue, bottom: float, is_even: bool) -> UserValue:
        circular, hyperbolic = (torch.cos, torch.cosh) if is_even else (torch.sin, torch.sinh)
        value = where(
            is_inside,
            circular(top * angle) / circular(bottom * angle),
            hyperbolic(top * angle) / hyperbolic(bottom * angle),
        )
        return value if is_even else where(size == 1, top / bottom, value)

    if kind in "tu":
        value = ratio(n, 0, True) if kind == "t" else ratio(n + 1, 1, False)
    else:
        value = where(
            (x < 0) == (kind == "w"), ratio(n + 0.5, 0.5, True), ratio(n + 0.5, 0.5, False)
        )
    value = where(size == 0, value.round(), value)
    return where(n < 0, 0, where(n == 0, 1, where((x < 0) & (n % 2 == 1), -value, value)))


for _kind in "tuvw":
    elementwise(f"special_chebyshev_polynomial_{_kind}")(partial(_chebyshev, _kind, False))
    elementwise(f"special_shifted_chebyshev_polynomial_{_kind}")(partial(_chebyshev, _kind, True))
