"""Triton's typing rules, with reductions and scans that run a combiner on whole arrays."""

from collections.abc import Callable, Sequence
from types import FunctionType

import numpy as np
import triton.language as tl
from triton.language.semantic import TritonSemantic
from triton.runtime.interpreter import TensorHandle
from triton.runtime.jit import JITFunction

from precast.interpreter.builder import Builder, handle_of, numbers_in

_Arrays = list[np.ndarray]
_Tensors = tuple[tl.tensor, ...]
_FOLDS = {"_sum_combine": np.add, "_elementwise_max": np.fmax, "_elementwise_min": np.fmin}


class Divergence(Exception):
    """The condition of a branch has more than one element."""


def _combiner_in(region_builder: FunctionType) -> JITFunction:
    """The user's `combine_fn`, from the closure that `tl.reduce` or a scan has made."""
    index = region_builder.__code__.co_freevars.index("combine_fn")
    combiner = (region_builder.__closure__ or ())[index].cell_contents
    return getattr(combiner, "value", combiner)


class Semantic(TritonSemantic):  # type: ignore[misc]
    def __init__(self, call: Callable[..., object]) -> None:
        self.arrays = Builder()  # `self.builder` is this, or a `Plan` that records calls to it
        super().__init__(self.arrays)
        self._call = call

    def _ignore_hint(self, x: tl.tensor, values: object) -> tl.tensor:
        return x

    multiple_of = max_contiguous = max_constancy = _ignore_hint

    def _combine(
        self, combiner: JITFunction, dtypes: list[tl.dtype], left: _Arrays, right: _Arrays
    ) -> _Arrays:
        """The combiner is written for scalars, and NumPy runs it on all of them at once."""

        def run(arrays: _Arrays) -> _Arrays:
            pairs = zip(arrays, dtypes * 2, strict=True)
            result = self._call(combiner, *(tl.tensor(TensorHandle(a, t), t) for a, t in pairs))
            results = result if isinstance(result, tuple) else (result,)
            return [
                np.broadcast_to(self.to_tensor(r).handle.data, arrays[0].shape) for r in results
            ]

        flat = [array.reshape(-1) for array in left + right]
        try:
            results = run(flat)
        except Divergence:
            singly = [run([array[i : i + 1] for array in flat]) for i in range(flat[0].size)]
            results = [np.concatenate(column) for column in zip(*singly, strict=True)]
        return [result.reshape(left[0].shape) for result in results]

    def _apply(
        self, work: Callable[[_Arrays], _Arrays], inputs: Sequence[tl.tensor], shape: Sequence[int]
    ) -> _Tensors:
        dtypes, shape = [each.dtype for each in inputs], [int(size) for size in shape]

        def on_handles(*handles: TensorHandle) -> tuple[TensorHandle, ...]:
            arrays = [
                np.ascontiguousarray(a).reshape(shape or 1) for a in work([h.data for h in handles])
            ]
            return tuple(map(TensorHandle, arrays, dtypes))

        handles = self.builder.create_custom(on_handles, *(each.handle for each in inputs))
        return tuple(self.wrap_tensor(handle, handle.dtype, shape) for handle in handles)

    def reduction(
        self, inputs: Sequence[tl.tensor], axis: int | None, region_builder: FunctionType
    ) -> _Tensors:
        combiner, dtypes = _combiner_in(region_builder), [each.dtype for each in inputs]
        fold = (
            _FOLDS.get(combiner.__name__) if combiner.__module__ == tl.standard.__name__ else None
        )

        def reduce(arrays: _Arrays) -> _Arrays:
            if fold is not None:
                values = numbers_in(TensorHandle(arrays[0], dtypes[0]))
                return [handle_of(fold.reduce(values, axis, keepdims=True), dtypes[0]).data]
            arrays = [a.reshape(-1) if axis is None else np.moveaxis(a, axis, 0) for a in arrays]
            while len(arrays[0]) > 1:
                even, odd = ([array[first::2] for array in arrays] for first in (0, 1))
                arrays = self._combine(combiner, dtypes, even, odd)
            return arrays

        kept = [size for index, size in enumerate(inputs[0].shape) if axis not in (index, None)]
        return self._apply(reduce, inputs, kept)

    def associative_scan(
        self, inputs: Sequence[tl.tensor], axis: int, region_builder: FunctionType, reverse: bool
    ) -> _Tensors:
        combiner, dtypes = _combiner_in(region_builder), [each.dtype for each in inputs]
        order = -1 if reverse else 1

        def scan(arrays: _Arrays) -> _Arrays:
            arrays, reach = [np.moveaxis(array, axis, 0)[::order] for array in arrays], 1
            while reach < len(arrays[0]):
                earlier, later = [a[:-reach] for a in arrays], [a[reach:] for a in arrays]
                joined = zip(arrays, self._combine(combiner, dtypes, earlier, later), strict=True)
                arrays = [np.concatenate([before[:reach], after]) for before, after in joined]
                reach *= 2
            return [np.moveaxis(array[::order], 0, axis) for array in arrays]

        return self._apply(scan, inputs, inputs[0].shape)
