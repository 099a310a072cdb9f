"""Triton's typing rules, with reductions and scans that run a combiner on whole arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl
from triton.language.semantic import TritonSemantic
from triton.runtime.interpreter import TensorHandle

from precast.interpreter.builder import Builder, handle_of, numbers_in

_Arrays = list[Any]
_FOLDS = {"_sum_combine": np.add, "_elementwise_max": np.fmax, "_elementwise_min": np.fmin}


class Divergence(Exception):
    """A branch was taken on more than one value."""


def _combiner_in(region_builder: Any) -> Any:
    index = region_builder.__code__.co_freevars.index("combine_fn")
    combiner = region_builder.__closure__[index].cell_contents
    return getattr(combiner, "value", combiner)


class Semantic(TritonSemantic):  # type: ignore[misc]
    def __init__(self, call: Callable[..., Any]) -> None:
        super().__init__(Builder())
        self._call = call

    def _ignore_hint(self, x: Any, values: Any) -> Any:
        return x

    multiple_of = max_contiguous = max_constancy = _ignore_hint

    def _combine(self, combiner: Any, inputs: Any, left: _Arrays, right: _Arrays) -> _Arrays:
        """The combiner is written for scalars, and NumPy runs it on all of them at once."""
        dtypes = [each.dtype for each in inputs]

        def run(arrays: _Arrays) -> _Arrays:
            pairs = zip(arrays, dtypes * 2, strict=True)
            result = self._call(combiner, *(tl.tensor(TensorHandle(a, t), t) for a, t in pairs))
            results = result if isinstance(result, tuple) else (result,)
            return [np.broadcast_to(self.to_tensor(r).handle.data, arrays[0].shape) for r in results]

        flat = [array.reshape(-1) for array in left + right]
        try:
            results = run(flat)
        except Divergence:
            singly = [run([array[i : i + 1] for array in flat]) for i in range(flat[0].size)]
            results = [np.concatenate(column) for column in zip(*singly, strict=True)]
        return [result.reshape(left[0].shape) for result in results]

    def _tensors(self, arrays: _Arrays, inputs: Any, shape: list[int]) -> tuple[Any, ...]:
        handles = [
            TensorHandle(np.ascontiguousarray(array).reshape(shape or 1), each.dtype)
            for array, each in zip(arrays, inputs, strict=True)
        ]
        return tuple(self.wrap_tensor(handle, handle.dtype, shape) for handle in handles)

    def reduction(self, inputs: Any, axis: int | None, region_builder: Any) -> tuple[Any, ...]:
        combiner = _combiner_in(region_builder)

        def along_axis(data: Any) -> Any:
            return data.reshape(-1) if axis is None else np.moveaxis(data, axis, 0)

        arrays = [along_axis(each.handle.data) for each in inputs]
        shape = list(arrays[0].shape[1:])
        fold = _FOLDS.get(combiner.__name__) if combiner.__module__ == tl.standard.__name__ else None
        if fold is not None:
            values = along_axis(numbers_in(inputs[0].handle))
            arrays = [handle_of(fold.reduce(values, 0, keepdims=True), inputs[0].dtype).data]
        while len(arrays[0]) > 1:
            even, odd = ([array[first::2] for array in arrays] for first in (0, 1))
            arrays = self._combine(combiner, inputs, even, odd)
        return self._tensors(arrays, inputs, shape)

    def associative_scan(
        self, inputs: Any, axis: int, region_builder: Any, reverse: Any
    ) -> tuple[Any, ...]:
        combiner, order = _combiner_in(region_builder), -1 if reverse else 1
        arrays = [np.moveaxis(each.handle.data, axis, 0)[::order] for each in inputs]
        reach = 1
        while reach < len(arrays[0]):
            earlier, later = [a[:-reach] for a in arrays], [a[reach:] for a in arrays]
            joined = self._combine(combiner, inputs, earlier, later)
            arrays = [np.concatenate([a[:reach], b]) for a, b in zip(arrays, joined, strict=True)]
            reach *= 2
        arrays = [np.moveaxis(array[::order], 0, axis) for array in arrays]
        return self._tensors(arrays, inputs, list(arrays[0].shape))
