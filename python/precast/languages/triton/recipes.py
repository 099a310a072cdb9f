"""How `precast test` can run a kernel's source in place of its binary.

Outlines store a recipe, so its JSON must stay as it is. The tool reads `arguments` and `slots` when
two launches share a binary. Read a recipe with `codec.decode(Recipe, data)`.
"""

from __future__ import annotations

from dataclasses import dataclass

from precast.languages.triton.descriptions import Function
from precast.languages.triton.messages import ArgumentType, GeneratedKernel, SlotPart
from precast.messages.common import Constants, Reference


@dataclass
class Slot:
    """One parameter of the binary. Those that Triton appends for scratch memory are left out."""

    part: SlotPart
    path: list[int]  # to an argument, and through its tuples
    type: str = ""  # of a descriptor's number


@dataclass
class Recipe:
    arguments: list[ArgumentType]
    slots: list[Slot]
    is_cooperative: bool
    uses_tf32: bool
    options: Constants | None = None  # missing in version 1 of the outline
    # One of the next three says which kernel it is.
    source: Reference | None = None  # that of a [kernel]
    kernel: Function | GeneratedKernel | None = None
    local_name: str = ""  # of a kernel that only the exported function can make
    identity: str = ""  # the hash of that kernel's description; missing in version 1
