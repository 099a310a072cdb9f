"""The fake drivers of tests/fakes, loaded into this process for built libraries to find."""

import contextlib
import ctypes
import json
import struct
from types import SimpleNamespace

from harness import FAKES


class _Fake:
    def __init__(self, name):
        self.native = ctypes.CDLL(str(FAKES / name))
        self.native.fake_take_events.restype = ctypes.c_char_p

    def events(self, *kinds):
        """Returns the events since the last call, of the given kinds or else of all kinds."""
        events = json.loads(self.native.fake_take_events())
        return [SimpleNamespace(**e) for e in events if not kinds or e["kind"] in kinds]

    def launch(self, library, entry, *values, device=None):
        """Makes a call, and returns the one launch that it leads to."""
        self.events()
        library.run(entry, *values, stream=self.stream(device))
        (launch,) = self.events("launch")
        return launch

    def fail_next(self, function, code):
        self.native.fake_fail_next(function.encode(), code)

    @contextlib.contextmanager
    def rejecting(self, function, code, text=""):
        """Makes a function of the driver fail for every image that contains the text."""
        self.native.fake_reject_images(function.encode(), text.encode(), code)
        try:
            yield
        finally:
            self.native.fake_reject_images(b"", b"", 0)

    @contextlib.contextmanager
    def without_pools(self):
        self.native.fake_support_pools(False)
        try:
            yield
        finally:
            self.native.fake_support_pools(True)


class FakeCuda(_Fake):
    DEVICES = (90, 80, 86, 87, 89, 100, 103, 120, 121, 75, 130)

    def __init__(self):
        super().__init__("libcuda.so.1")

    def stream(self, device=None):
        """A stream on the device of that architecture. This thread is left with no context."""
        context, stream = ctypes.c_void_p(), ctypes.c_void_p()
        self.native.cuDevicePrimaryCtxRetain(
            ctypes.byref(context), self.DEVICES.index(device or 90)
        )
        self.native.cuCtxSetCurrent(context)
        self.native.cuStreamCreate(ctypes.byref(stream), 0)
        self.native.cuCtxSetCurrent(None)
        return stream.value


class FakeHip(_Fake):
    DEVICES = ("gfx942", "gfx950", "gfx90a", "second gfx942")

    def __init__(self):
        super().__init__("libamdhip64.so")

    def stream(self, device=None):
        stream = ctypes.c_void_p()
        self.native.hipSetDevice(self.DEVICES.index(device or "gfx942"))
        self.native.hipStreamCreate(ctypes.byref(stream))
        self.native.hipSetDevice(0)
        return stream.value


def unpack(launch, layout):
    """Decodes a launch's arguments by their `struct` codes, without Triton's two hidden ones."""
    assert len(launch.arguments) == len(layout) + 2
    pairs = zip(layout, launch.arguments, strict=False)
    return [struct.unpack("<" + code, bytes.fromhex(data))[0] for code, data in pairs]
