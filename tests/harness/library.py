"""Calls a built library through ctypes, with the types that its header declares."""

import ctypes
import re
import shutil
import tempfile
from pathlib import Path

_C_TYPES = {"float": ctypes.c_float, "double": ctypes.c_double, "bool": ctypes.c_bool}
_C_TYPES |= {
    "int": ctypes.c_int,
    "size_t": ctypes.c_size_t,
    "void": None,
    "const char*": ctypes.c_char_p,
}
for _bits in (8, 16, 32, 64):
    _C_TYPES[f"int{_bits}_t"] = getattr(ctypes, f"c_int{_bits}")
    _C_TYPES[f"uint{_bits}_t"] = getattr(ctypes, f"c_uint{_bits}")

_PROTOTYPE = re.compile(r"^(int|int64_t|void|const char\*) (\w+)\((.*)\);$", re.MULTILINE)


class Library:
    """`library.scale(stream, ...)` calls `ops_scale`. A tensor is passed as its address."""

    def __init__(self, out, name):
        self.name = name
        self.folder = Path(out)
        self.header = (self.folder / f"include/{name}.h").read_text()
        # The loader treats a copy as another library, so each instance has its own state.
        with tempfile.TemporaryDirectory() as folder:
            self.native = ctypes.CDLL(shutil.copy(self.folder / f"lib/lib{name}.so", folder))
        for result, symbol, parameters in _PROTOTYPE.findall(self.header):
            types = [
                entry.rpartition(" ")[0] for entry in parameters.split(", ") if entry != "void"
            ]
            function = getattr(self.native, symbol)
            function.restype = _C_TYPES[result]
            function.argtypes = [_C_TYPES.get(name, ctypes.c_void_p) for name in types]

    def __getattr__(self, name):
        function = getattr(self.native, f"{self.name}_{name}")
        return lambda *values: function(
            *(value.data_ptr() if hasattr(value, "data_ptr") else value for value in values)
        )

    @property
    def error(self):
        return self.last_error().decode()

    def run(self, entry, *values, stream=None):
        status = getattr(self, entry)(stream, *values)
        assert status == 0, self.error
