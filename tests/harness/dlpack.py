"""Tensors that claim to be on a GPU, for the fake drivers, which never read their memory."""

import ctypes
from ctypes import POINTER, c_int, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import ClassVar

CPU, CUDA, ROCM = 1, 2, 10
READ_ONLY, COPIED = 1, 2
_TYPES = {"i32": (0, 32), "i64": (0, 64), "u8": (1, 8), "fp16": (2, 16), "fp32": (2, 32)}
_TYPES |= {"bf16": (4, 16), "fp8e4nv": (10, 8)}
_NAMES = {"new": b"dltensor_versioned", "old": b"dltensor", "table": b"dlpack_exchange_api"}
_make_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


def _structure(**fields):
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


_Tensor = _structure(
    data=c_void_p,
    device=c_int32 * 2,
    rank=c_int32,
    code=c_uint8,
    bits=c_uint8,
    lanes=c_uint16,
    shape=POINTER(c_int64),
    strides=POINTER(c_int64),
    byte_offset=c_uint64,
)
_Release = ctypes.PYFUNCTYPE(None, c_void_p)
_Managed = _structure(
    version=c_uint32 * 2, context=c_void_p, release=_Release, flags=c_uint64, tensor=_Tensor
)
_Export = ctypes.PYFUNCTYPE(c_int, ctypes.py_object, POINTER(c_void_p))
_CurrentStream = ctypes.PYFUNCTYPE(c_int, c_int32, c_int32, POINTER(c_void_p))
_Table = _structure(
    version=c_uint32 * 2,
    before=c_void_p * 2,
    export=_Export,
    after=c_void_p * 2,
    stream=_CurrentStream,
)


class Plain:
    """It has only `__dlpack__`, and records the streams that are passed to that method."""

    def __init__(self, address, dtype, *shape, strides=None, device=(CUDA, 0), flags=0, offset=0):
        sizes = c_int64 * len(shape)
        tensor = _Tensor(address, device, len(shape), *_TYPES[dtype], 1, sizes(*shape))
        tensor.strides = sizes(*strides) if strides else None
        tensor.byte_offset = offset
        self.managed = _Managed((1, 1), flags=flags, tensor=tensor)
        self.streams = []

    def __dlpack_device__(self):
        return tuple(self.managed.tensor.device)

    def __dlpack__(self, *, stream, max_version):
        self.streams.append(stream)
        return _make_capsule(ctypes.addressof(self.managed), _NAMES["new"], None)


class Legacy(Plain):
    """A tensor of a DLPack version before 1.0."""

    def __dlpack__(self, *, stream):
        return _make_capsule(ctypes.addressof(self.managed.tensor), _NAMES["old"], None)


@_Export
def _export(tensor, managed):
    tensor.managed.release = _release
    managed[0] = ctypes.addressof(tensor.managed)
    Exchanged.on_loan.append(managed[0])
    return 0


@_Release
def _release(managed):
    Exchanged.on_loan.remove(managed)


@_CurrentStream
def _current_stream(_device_type, device, stream):
    stream[0] = Exchanged.current_streams.get(device)
    return 0


_TABLE = _Table((1, 3), export=_export, stream=_current_stream)


class Exchanged(Plain):
    """Its type has the C exchange table, as PyTorch's has."""

    __dlpack_c_exchange_api__ = _make_capsule(ctypes.addressof(_TABLE), _NAMES["table"], None)
    current_streams: ClassVar = {}
    on_loan: ClassVar = []
