"""The types that many messages share.

`Reference`, the constants and `TuningSetting` are also stored, in outlines and in tuning files. So
their JSON must stay as it is.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Literal

from precast.messages.codec import CppType, Index, Key, UInt64


@dataclass(frozen=True)
class Place:
    """A place in a source file. Lines count from 1, and columns from 0."""

    file: str
    line: Index
    column: Index = 0


@dataclass(frozen=True)
class Reference:
    """A Python object in a file or in a module. With neither, the name starts at `self`."""

    name: str
    file: str = ""
    module: str = ""


Backend = Literal["cuda", "hip"]


@dataclass(frozen=True)
class Target:
    """The GPU that user code is told it runs on."""

    name: str
    backend: Backend
    architecture: int
    is_ptx: bool
    card: str
    sm_count: int
    shared_bytes: int


@dataclass
class Float:
    """A float is sent as text, because JSON has no infinities."""

    text: Annotated[str, Key("float")]


@dataclass
class DType:
    """The kernel language's own object for a type such as "fp16"."""

    name: Annotated[str, Key("dtype")]


@dataclass
class TorchDType:
    name: Annotated[str, Key("torch_dtype")]


@dataclass
class Tuple:
    items: Annotated[list[Constant], Key("tuple")]


@dataclass
class List:
    items: Annotated[list[Constant], Key("list")]


@dataclass
class Dict:
    # C++ never looks inside, and its maps cannot hold a type that is not yet complete.
    items: Annotated[dict[str, Constant], Key("dict"), CppType("Json")]


@dataclass
class PythonObject:
    """An object that is found by name. With `call`, it is a class to call with those arguments."""

    reference: Annotated[Reference, Key("python")]
    call: Dict | None = None


# A value that is known at build time.
Constant = (
    None
    | bool
    | int
    | UInt64
    | str
    | Float
    | DType
    | TorchDType
    | Tuple
    | List
    | Dict
    | PythonObject
)
# Constants by name, such as an autotune configuration.
Constants = dict[str, Constant]


@dataclass
class ConstantArgument:
    constant: Constant


@dataclass
class Configs:
    """The autotune configurations that a kernel offers."""

    configs: list[Constants]


@dataclass
class TuningSetting:
    """Identifies a candidate in a tuning file."""

    variant: str = ""
    search: Constants | None = None
    config: Constants | None = None


@dataclass
class Image:
    """A compiler's output."""

    binary: str  # in base64
    ptx: str  # empty unless the target is PTX
    generators: list[str]  # such as "triton 3.6.0"


@dataclass
class BuildWarning:
    message: str
    hint: str = ""
    place: Place | None = None


ProblemKind = Literal[
    # Building.
    "python",  # the user's code has raised an exception
    "refused",
    "crash",
    "declaration",  # the manifest is wrong
    "unknown_name",
    "missing_constant",
    "missing_package",
    "kernel",  # the compiler rejects the kernel
    "compiler",  # the compiler itself has failed
    # Running kernels. `precast verify --json` prints these names as its rules.
    "no_gpu",
    "needs_gpu",  # the CPU cannot run the kernel
    "status",  # the library has returned an error
    "dispatch",  # the library has launched a binary that does not suit the call
    "out_of_bounds",
    "changed_input",
    "shape",
    "dtype",
    "values",
    # Verifying a solution.
    "task",  # the task is at fault
    "torch",  # `forward` computes with PyTorch
    "no_launch",
    "decoy",  # the kernels run, but do not compute the result
    "weights",  # its weights differ from the task's
    "time",
    "memory",
    "exit",
    "bad_reply",  # its process has sent a reply that is not valid
    "ascend_compile",
]


@dataclass
class Problem:
    """Why a job has failed."""

    kind: ProblemKind
    message: str
    hint: str = ""
    details: str = ""
    place: Place | None = None
    # For "unknown_name": the unknown name, and the valid names.
    name: str = ""
    known: list[str] = field(default_factory=list)
    is_source: bool = False  # the manifest's reference to the source is at fault
    declaration: str | None = None  # the entry of the manifest to point at
    is_lasting: bool = False  # trying again cannot help, so the problem is cached
    is_expected: bool = False  # the caller is at fault, so the build gives no warning
    # Set if the compiler itself has failed. If the list is empty, the tool takes the lines from
    # `output`.
    compiler_words: list[str] | None = None
    output: str = ""  # what the job printed, which the tool fills in
