"""What `precast record` tells the Python processes of a script, and what they report.

The script is not a worker. It reads a `Watch` from a file, and appends one `Event` to a file for
each line. `SavedCalls` is stored in the user's project, so the JSON of a `Call` must stay readable.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from precast.messages.check import Gpu
from precast.messages.codec import Index
from precast.messages.common import ConstantArgument, Problem, Reference, Target

Device = Literal["any", "gpu", "cpu"]
# With "indices", the tensors of a call are saved only if one of them may hold indices.
Saving = Literal["nothing", "indices", "everything"]


@dataclass
class Watch:
    functions: list[Reference]  # a file's path is absolute
    folder: str  # for the events, and for the content of tensors
    target: Target  # of the stand-in device
    device: Device
    runs_kernels: bool  # on the stand-in device, in the interpreter
    saving: Saving


@dataclass
class Tensor:
    type: str
    sizes: list[int]
    strides: list[int]
    # The tensors of one call that share memory have the same number.
    storage: Index = 0
    offset: int = 0  # in bytes, from the first tensor of the call that is in this storage
    is_aligned: bool = True  # to 16 bytes
    is_on_host: bool = False
    items: list[int] = field(default_factory=list)  # of a short array of integers on the host
    content: str = ""  # the SHA-256 of its elements in row-major order, which names their file


@dataclass
class Integers:
    """A list or a tuple that holds only integers."""

    integers: list[int]
    is_tuple: bool = False


ContainerKind = Literal["list", "tuple", "dict", "object"]


@dataclass
class Container:
    """Its members follow it, and have its name and a dot before their own."""

    container: ContainerKind
    python_class: Reference | None = None  # of an object, if another process can import it


@dataclass
class Unsupported:
    python_type: str


Value = ConstantArgument | Tensor | Integers | Container | Unsupported
# "default" is an argument that was left out, or that was equal to its parameter's default.
Role = Literal["passed", "default", "weight", "init"]


@dataclass
class NamedValue:
    name: str
    value: Value
    role: Role = "passed"


@dataclass
class Call:
    arguments: list[NamedValue]  # in the order of the parameters, with the same names in each call
    results: list[NamedValue] = field(default_factory=list)  # flattened, and often with no name
    operators: list[str] = field(default_factory=list)  # the compiled ones that it called
    is_saved: bool = False


@dataclass
class Called:
    called: Index  # in `Watch.functions`
    call: Call


@dataclass
class Found:
    """The function's module has been imported, and its calls are watched."""

    found: Index
    # The folder that its module is in, if Python would not search that folder for another script.
    import_folder: str = ""


@dataclass
class NotWatched:
    not_watched: Index
    problem: Problem


@dataclass
class Notice:
    notice: str
    hint: str = ""


@dataclass
class RanOnGpu:
    gpu: Gpu


Event = Called | Found | NotWatched | Notice | RanOnGpu


@dataclass
class SavedCalls:
    """The file `calls.json` of one table. The files of the tensors' content are next to it."""

    version: int
    python: str
    calls: list[Call]
    written: str = ""  # the table as `record` wrote it, which shows what the user has changed
    splits_floats: bool = False  # calls with other floats belong to other tables
