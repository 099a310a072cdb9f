"""Triton's operations on NumPy arrays, fixed where they differ from a GPU's."""

import ctypes
import dataclasses
from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from precast.interpreter import floats, libdevice
from precast.interpreter.limits import Memory, needs_gpu

_slow_np_dtype = interpreter._get_np_dtype
_np_dtypes: dict[str, np.dtype] = {}


def _get_np_dtype(dtype: tl.dtype) -> np.dtype:
    name = dtype.scalar.name
    if name not in _np_dtypes:
        _np_dtypes[name] = _slow_np_dtype(dtype.scalar)
    return _np_dtypes[name]


interpreter._get_np_dtype = _get_np_dtype
TensorHandle.__post_init__ = lambda handle: None  # a check that costs more than most operations


def numbers_in(handle: TensorHandle) -> np.ndarray:
    return floats.widen(handle.data, handle.dtype.scalar)


def handle_of(values: np.ndarray, dtype: tl.dtype) -> TensorHandle:
    dtype = dtype.scalar
    if floats.is_packed(dtype):
        return TensorHandle(floats.narrow(values, dtype), dtype)
    return TensorHandle(values.astype(_get_np_dtype(dtype), copy=False), dtype)


def _array(mask: TensorHandle | np.ndarray) -> np.ndarray:
    return mask if isinstance(mask, np.ndarray) else mask.data


class Builder(InterpreterBuilder):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.options: interpreter.InterpreterOptions = dataclasses.replace(
            self.options, sanitize_overflow=False
        )
        self.memory = Memory()

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("create_"):
            needs_gpu(f"the operation `{name.removeprefix('create_')}`")
        raise AttributeError(name)

    def get_all_ones_value(self, dtype: tl.dtype) -> TensorHandle:
        return TensorHandle(~np.zeros(1, _get_np_dtype(dtype)), dtype.scalar)

    def create_custom(
        self, work: Callable[..., tuple[TensorHandle, ...]], *handles: TensorHandle
    ) -> tuple[TensorHandle, ...]:
        return work(*handles)

    def create_expand_dims(self, operand: TensorHandle, axis: int) -> TensorHandle:
        shape = operand.data.shape
        return TensorHandle(operand.data.reshape(*shape[:axis], 1, *shape[axis:]), operand.dtype)

    def get_bf16(self, value: float) -> TensorHandle:
        return handle_of(np.array([value]), tl.bfloat16)

    def cast_impl(self, source: TensorHandle, dtype: tl.dtype) -> TensorHandle:
        values = numbers_in(source)
        if values.dtype.kind == "f" and dtype.scalar.is_int() and not dtype.scalar.is_bool():
            values = libdevice.to_integer(values, _get_np_dtype(dtype.scalar))
        return handle_of(values, dtype)

    def create_fp_to_fp(
        self, source: TensorHandle, dtype: tl.dtype, rounding: object
    ) -> TensorHandle:
        values, dtype = numbers_in(source), dtype.scalar
        if not str(rounding).endswith("RTZ"):
            return handle_of(values, dtype)
        if floats.is_packed(dtype):
            return TensorHandle(floats.narrow(values, dtype, toward_zero=True), dtype)
        nearest = values.astype(_get_np_dtype(dtype))
        lower = np.nextafter(nearest, np.zeros_like(nearest))
        return TensorHandle(np.where(np.abs(nearest) > np.abs(values), lower, nearest), dtype)

    def unary_op(self, operand: TensorHandle, operation: Callable[..., np.ndarray]) -> TensorHandle:
        return handle_of(operation(numbers_in(operand)), operand.dtype)

    def binary_op(
        self, left: TensorHandle, right: TensorHandle, operation: Callable[..., np.ndarray]
    ) -> TensorHandle:
        result = operation(numbers_in(left), numbers_in(right))
        return handle_of(result, tl.int1 if result.dtype == np.bool_ else left.dtype)

    def create_select(
        self, condition: TensorHandle, left: TensorHandle, right: TensorHandle
    ) -> TensorHandle:
        return TensorHandle(np.where(condition.data, left.data, right.data), right.dtype.scalar)

    def create_minnumf(self, left: TensorHandle, right: TensorHandle) -> TensorHandle:
        return self.binary_op(left, right, np.fmin)

    def create_maxnumf(self, left: TensorHandle, right: TensorHandle) -> TensorHandle:
        return self.binary_op(left, right, np.fmax)

    def create_clampf(
        self, operand: TensorHandle, low: TensorHandle, high: TensorHandle, nans: object
    ) -> TensorHandle:
        above, below = (np.maximum, np.minimum) if str(nans).endswith("ALL") else (np.fmax, np.fmin)
        return self.binary_op(self.binary_op(operand, low, above), high, below)

    def create_ashr(self, left: TensorHandle, right: TensorHandle) -> TensorHandle:
        signed = left.data.view(f"i{left.data.itemsize}")
        return handle_of(signed >> right.data.astype(signed.dtype), left.dtype)

    def create_umulhi(self, left: TensorHandle, right: TensorHandle) -> TensorHandle:
        a, b = (each.data.view(f"u{each.data.itemsize}") for each in (left, right))
        if a.itemsize == 8:
            return handle_of(libdevice.high_product(a, b), left.dtype)
        return handle_of(a.astype(np.uint64) * b >> np.uint64(8 * a.itemsize), left.dtype)

    def create_fma(self, x: TensorHandle, y: TensorHandle, z: TensorHandle) -> TensorHandle:
        return handle_of(numbers_in(x).astype(np.float64) * numbers_in(y) + numbers_in(z), z.dtype)

    def create_erf(self, operand: TensorHandle) -> TensorHandle:
        return self.unary_op(operand, libdevice.erf)

    def create_dot(
        self, left: TensorHandle, right: TensorHandle, total: TensorHandle, *options: object
    ) -> TensorHandle:
        is_narrow = total.data.dtype.kind == "f" and total.data.itemsize < 8
        wide = np.float32 if is_narrow else np.float64
        a: np.ndarray = numbers_in(left).astype(wide)
        b: np.ndarray = numbers_in(right).astype(wide)
        return handle_of(a @ b + numbers_in(total), total.dtype)

    def create_extern_elementwise(
        self,
        library: str,
        path: str,
        symbol: str,
        operands: Sequence[TensorHandle],
        dtype: tl.dtype,
        is_pure: bool,
    ) -> TensorHandle:
        arrays = [operand.data for operand in operands]
        return handle_of(libdevice.call(symbol, arrays, _get_np_dtype(dtype.scalar)), dtype)

    def create_inline_asm(self, *arguments: object) -> NoReturn:
        needs_gpu("inline assembly")

    def _check(
        self, pointers: TensorHandle, mask: TensorHandle | np.ndarray | None, verb: str
    ) -> None:
        element_bytes = max(1, pointers.get_element_ty().primitive_bitwidth // 8)
        is_all = mask is None or _array(mask).all()
        active = pointers.data if is_all else pointers.data[_array(mask).astype(bool)]
        self.memory.check(active, element_bytes, verb)

    def create_masked_load(
        self, pointers: TensorHandle, mask: TensorHandle, *rest: object, **options: object
    ) -> TensorHandle:
        self._check(pointers, mask, "reads")
        return super().create_masked_load(pointers, mask, *rest, **options)

    def create_masked_store(
        self, pointers: TensorHandle, value: TensorHandle, mask: TensorHandle, *rest: object
    ) -> TensorHandle:
        self._check(pointers, mask, "writes")
        return super().create_masked_store(_dense(pointers), value, mask, *rest)

    def create_atomic_cas(
        self, pointers: TensorHandle, expected: TensorHandle, value: TensorHandle, *rest: object
    ) -> TensorHandle:
        self._check(pointers, None, "writes")
        return super().create_atomic_cas(*map(_dense, (pointers, expected, value)), *rest)

    def create_atomic_rmw(
        self,
        kind: object,
        pointers: TensorHandle,
        value: TensorHandle,
        mask: TensorHandle,
        *rest: object,
    ) -> TensorHandle:
        self._check(pointers, mask, "writes")
        if value.dtype.scalar.is_bf16() and str(kind).endswith("FADD"):
            return _add_packed(pointers, value, mask)
        return super().create_atomic_rmw(kind, *map(_dense, (pointers, value, mask)), *rest)


def _dense(handle: TensorHandle) -> TensorHandle:
    """Triton's stores and atomics use an array's memory directly, which a broadcast one lacks."""
    return TensorHandle(np.require(handle.data, requirements=["C", "W"]), handle.dtype)


def _add_packed(pointers: TensorHandle, value: TensorHandle, mask: TensorHandle) -> TensorHandle:
    before = np.zeros_like(value.data)
    for index in zip(*np.nonzero(mask.data), strict=True):
        cell = np.ctypeslib.as_array((ctypes.c_uint16 * 1).from_address(int(pointers.data[index])))
        before[index] = cell[0]
        total = floats.widen(cell, tl.bfloat16) + floats.widen(value.data[index][None], tl.bfloat16)
        cell[:] = floats.narrow(total, tl.bfloat16)
    return TensorHandle(before, tl.bfloat16)
