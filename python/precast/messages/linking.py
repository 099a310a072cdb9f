"""The line in a header by which `precast compile` describes its output to `precast link`.

Headers of earlier releases have it too, so its JSON must stay as it is. Python never uses this.
"""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Parameter:
    name: str
    type: str
    is_pointer: bool
    hint: int  # 1, 16, or 0 for none


@dataclass
class Directive:
    name: str
    function: str
    algorithm: str
    configuration: str
    uses_hip: bool
    parameters: list[Parameter]
