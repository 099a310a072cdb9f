"""Decides whether a result equals the expected one. docs/reference/verify.md gives the rule."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import torch

from precast.base.failures import Failure
from precast.check import patterns
from precast.check.buffers import bytes_of

_BY_MANTISSA_BITS = {52: 1e-9, 23: 1e-4, 10: 4e-3, 7: 3e-2, 3: 0.15, 2: 0.3}
_MOST_SAMPLES = 1 << 20
_FEWEST_FOR_STATISTICS = 16
_NOISE_MARGIN = 4


def tolerance_of(dtype: torch.dtype) -> float:
    bits = round(-torch.tensor(torch.finfo(dtype).eps).log2().item())
    return _BY_MANTISSA_BITS.get(bits, 0.3)


def default_tolerance(tensors: Iterable[torch.Tensor], uses_tf32: bool) -> float:
    """A result is no more exact than the narrowest floats that it was made from."""
    dtypes = {tensor.dtype for tensor in tensors if tensor.is_floating_point()}
    # Eight bits are widened before any arithmetic.
    found = [tolerance_of(torch.float16 if d.itemsize == 1 else d) for d in dtypes]
    return max([*found, _BY_MANTISSA_BITS[10] if uses_tf32 else 0.0])


def widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.double() if tensor.is_floating_point() else tensor


def noise_of(output: torch.Tensor, exact: torch.Tensor) -> float:
    """The error to allow for the reference's own rounding. `exact` is its result in fp64."""
    if not (output.is_floating_point() and output.numel() and output.shape == exact.shape):
        return 0.0
    return _NOISE_MARGIN * float((widened(output) - exact).abs().nan_to_num(0, 0).median())


@dataclass
class Errors:
    """The errors of a result against fp64. A large result can be added a part at a time."""

    squares: float = 0.0
    largest: float = 0.0

    def add(self, output: torch.Tensor, exact: torch.Tensor) -> "Errors":
        output, exact = output.double(), exact.double()
        is_alike = (output == exact) | (output.isnan() & exact.isnan())
        error = (output - exact).abs_().masked_fill_(is_alike, 0).nan_to_num_(math.inf, math.inf)
        if error.numel():
            self.squares += float(error.norm()) ** 2
            self.largest = max(self.largest, float(error.max()))
        return self

    def are_like(self, others: "Errors") -> bool:
        """Whether the norm is at most twice the others', and the largest at most four times."""
        is_small = self.squares <= 4 * others.squares and self.largest <= 4 * others.largest
        return is_small and math.isfinite(self.squares)


def _computable(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_complex():
        return torch.view_as_real(tensor)
    if tensor.is_floating_point():
        return tensor if tensor.dtype == torch.float64 else tensor.float()
    return tensor.view(torch.uint8).long() if tensor.dtype == torch.bool else tensor.long()


def _typical_size(sizes: torch.Tensor) -> float:
    """The median. With a mean, a few huge values would allow large errors in all the others."""
    flat = sizes.reshape(-1)[:: (sizes.numel() // _MOST_SAMPLES) | 1]
    nonzero = flat[flat > 0]
    return float(nonzero.median()) if len(nonzero) else 0.0


@dataclass
class Comparison:
    name: str
    expected: torch.Tensor
    tolerance: float | None  # None for an input that must stay as it was
    noise: float = 0.0  # the reference's own rounding error, which is added to what is allowed
    previous: torch.Tensor | None = None  # the result of the previous call
    # The reference's result in fp64. An element also passes if it is close to this.
    exact: torch.Tensor | None = None

    def check(self, actual: torch.Tensor) -> None:
        self._check_form(actual)
        if actual.numel() == 0 or torch.equal(bytes_of(actual), bytes_of(self.expected)):
            return
        got, wanted = _computable(actual), _computable(self.expected)
        if self.tolerance is None:
            is_changed = (bytes_of(actual) != bytes_of(self.expected)).any(-1)
            raise Failure(
                "changed_input",
                f"it changes {self.name}, in {int(is_changed.sum())} of {actual.numel()} elements",
                details=patterns.region_of(is_changed),
                hint="write to a buffer of its own",
            )
        if got.is_floating_point():
            excess, rule = self._excess(got, wanted, self.tolerance)
        else:
            excess, rule = (got - wanted).abs().double() + (got != wanted), "integers must be exact"
        if (excess > 1).any():
            raise self._mismatch(actual if got.shape == actual.shape else got, wanted, excess, rule)

    def is_as_exact_as_expected(self, actual: torch.Tensor) -> bool:
        """Whether a result of 16 bits has errors against `exact` like those of the reference."""
        if self.exact is None or actual.dtype not in (torch.float16, torch.bfloat16):
            return False
        return Errors().add(actual, self.exact).are_like(Errors().add(self.expected, self.exact))

    def _check_form(self, actual: torch.Tensor) -> None:
        expected = self.expected
        if actual.shape != expected.shape:
            is_same_count = actual.numel() == expected.numel()
            raise Failure(
                "shape",
                f"{self.name} has shape {list(actual.shape)}, and not {list(expected.shape)}",
                hint="the count of elements is right, so reshape it" if is_same_count else "",
            )
        if actual.dtype != expected.dtype:
            raise Failure("dtype", f"{self.name} is {actual.dtype}, and should be {expected.dtype}")

    def _excess(
        self, got: torch.Tensor, wanted: torch.Tensor, tolerance: float
    ) -> tuple[torch.Tensor, str]:
        """Each element's error, as a multiple of what it is allowed."""
        is_alike = (got == wanted) | (got.isnan() & wanted.isnan())
        error = torch.where(is_alike, 0, (got - wanted).abs().nan_to_num(torch.inf, torch.inf))
        if self.exact is not None and self.exact.shape == self.expected.shape:
            other = (got - _computable(self.exact)).abs()
            error = torch.where((other < error) & error.isfinite(), other, error)
        sizes = wanted.abs().nan_to_num(0, 0)
        info = torch.finfo(self.expected.dtype)
        floor = self.noise + info.tiny * info.eps
        scale: torch.Tensor | float = _typical_size(sizes)
        excess = error / (tolerance * (sizes + scale) + floor)
        if (excess > 1).any() and sizes.ndim > 1 and sizes.shape[-1] >= _FEWEST_FOR_STATISTICS:
            scale = sizes.median(-1, keepdim=True).values.clamp(min=scale)
            excess = error / (tolerance * (sizes + scale) + floor)
        if (excess > 1).any() or sizes.numel() < _FEWEST_FOR_STATISTICS:
            return excess.nan_to_num(0, torch.inf), f"the tolerance is {tolerance:g}"
        # Rounding errors are random, so their norm must stay well below the limit for one element.
        size, total = float(sizes.double().norm()), float(error.double().norm())
        if total <= tolerance / 2 * size + floor * sizes.numel() ** 0.5:
            return excess, ""
        rule = f"together they are off by {total / size:.2g}, and may be by {tolerance / 2:g}"
        return (excess * (2 / excess.mean())).nan_to_num(), rule

    def _mismatch(
        self, actual: torch.Tensor, wanted: torch.Tensor, excess: torch.Tensor, rule: str
    ) -> Failure:
        got, is_wrong = _computable(actual), excess > 1
        worst = tuple((excess == excess.max()).nonzero()[0].tolist())
        shown = "{:.6g}" if got.is_floating_point() else "{}"
        values = [shown.format(tensor[worst].item()) for tensor in (got, wanted)]
        lines = [
            f"the worst, at {list(worst)}, is {values[0]} and should be {values[1]}; {rule}",
            patterns.cause_of(actual, got, wanted, is_wrong, self.previous),
            patterns.region_of(is_wrong),
        ]
        count = f"{int(is_wrong.sum())} of {is_wrong.numel()}"
        details = "\n".join(filter(None, lines))
        return Failure("values", f"{self.name} is wrong in {count} elements", details=details)
