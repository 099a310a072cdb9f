"""Says what the wrong elements have in common, which usually names the mistake."""

import torch

from precast.check.buffers import bytes_of, poison_byte


def _where_along(is_wrong: torch.Tensor, axis: int) -> str | None:
    size = is_wrong.shape[axis]
    hits = is_wrong.movedim(axis, 0).reshape(size, -1).any(1).nonzero().flatten()
    first, last = int(hits[0]), int(hits[-1])
    name = "" if is_wrong.ndim == 1 else f" of dimension {axis}"
    if len(hits) == size or len(hits) < (last - first + 1) / 2:
        return None
    if last == size - 1 and first > 0:
        tile = first & -first
        is_tail = tile >= 8 and size - first <= tile
        return f"from index {first}{name} on" + (": the last tile" if is_tail else "")
    return f"at index {first}{name}" if first == last else f"at indices {first} to {last}{name}"


def region_of(is_wrong: torch.Tensor) -> str:
    places = [_where_along(is_wrong, axis) for axis in range(is_wrong.ndim)]
    flat = _where_along(is_wrong.reshape(-1), 0) if is_wrong.ndim > 1 else None
    if flat and "tile" not in str(places) and ("tile" in flat or not any(places)):
        return f"in row-major order, they all lie {flat}"
    return "they all lie " + ", and ".join(filter(None, places)) if any(places) else ""


def _is_nearly_constant(values: torch.Tensor) -> bool:
    return bool(values.isfinite().all() and values.std() <= 0.01 * values.mean().abs())


def cause_of(
    actual: torch.Tensor,
    got: torch.Tensor,
    wanted: torch.Tensor,
    is_wrong: torch.Tensor,
    previous: torch.Tensor | None,
) -> str:
    """`actual` has its original dtype. `got` and `wanted` are converted for arithmetic."""
    if (bytes_of(actual)[is_wrong] == poison_byte(actual.dtype)).all():
        return "they were never written"
    if previous is not None and torch.equal(bytes_of(previous), bytes_of(actual)):
        return "the result is that of the call before, whose inputs were different"
    ours, theirs = got[is_wrong].double(), wanted[is_wrong].double()
    if ours.isnan().all():
        return "they are NaN, as they would be if memory was read before it was written"
    if (ours == 0).all():
        return "they are all zero"
    if len(ours) > 3 and _is_nearly_constant(ours - theirs):
        return f"they are all off by {float((ours - theirs).mean()):+.4g}"
    if len(ours) > 3 and _is_nearly_constant(ours / theirs):
        return f"they are all {float((ours / theirs).mean()):.4g} times what they should be"
    if got.ndim >= 2:
        transposed = wanted.transpose(-1, -2).reshape(wanted.shape).double()
        # A single row or a symmetric matrix is its own transpose, so that would explain nothing.
        if (got - transposed).norm() <= 0.02 * min(transposed.norm(), (got - wanted).norm()):
            return "the result is transposed"
    return ""
