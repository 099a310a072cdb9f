"""Sets up the process for one compile. The process does nothing else afterwards."""

import contextlib
import ctypes
import os
import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from triton.knobs import NvidiaTool

_ADDR_NO_RANDOMIZE = 0x0040000
_PATH_BYTES = 240


@contextlib.contextmanager
def scratch_for_compile() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        # Triton's own cache is never read: its key leaves out some of what a kernel imports.
        os.environ["TRITON_CACHE_DIR"] = tempfile.tempdir = folder
        yield


def make_repeatable(ptxas: "NvidiaTool") -> None:
    """Makes ptxas give the same binary each time. For Blackwell, heap addresses affect its output.

    Those addresses change with the lengths of its paths, and with address randomisation. A
    container may forbid switching randomisation off. The binary is correct either way.
    """
    personality = ctypes.CDLL(None).personality
    personality(personality(-1) | _ADDR_NO_RANDOMIZE)
    padding = max(_PATH_BYTES - len(os.fsencode(tempfile.gettempdir())), 1)
    tempfile.tempdir = os.path.join(tempfile.gettempdir(), "_" * padding)
    os.mkdir(tempfile.tempdir)
    with open(ptxas.path, "rb") as program:
        if program.read(2) == b"#!":  # a script may look beside its own name
            return
    link = os.path.join(tempfile.tempdir, os.path.basename(ptxas.path))
    os.symlink(os.path.abspath(ptxas.path), link)
    ptxas.path = link
