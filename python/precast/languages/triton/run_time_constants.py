"""Keeps the meaning of a `tl.constexpr` parameter whose value is passed at run time.

Triton computes with constants as Python does, and with run-time values as C does. The tool passes
an integer in 64 bits. Where the two could still differ, this gives a condition for each call.
"""

import re
from dataclasses import dataclass, field

import triton.language as tl

from precast.base.failures import Failure

_OPERATION = re.compile(r"\s*(%\S+) = arith\.(\w+) (.*?)(?: : (?:i\d+ to )?i(\d+))?(?: loc\(.*)?$")
_RESULT = re.compile(r"\s*(%[^\s:]+)(?::\d+)? = ")
_BRANCH = re.compile(r"\s*(?:(%[^\s:]+)(?::\d+)? = )?scf\.if (%\S+)")
_VALUE = re.compile(r"%[^\s,:()]+")
_COMPARISONS = {"eq": "==", "ne": "!=", "slt": "<", "sle": "<=", "sgt": ">", "sge": ">="}
_FORMULAS = {
    "addi": "({} + {})",
    "subi": "({} - {})",
    "muli": "({} * {})",
    "divsi": "({} // {})",
    "remsi": "({} % {})",
    "shli": "({} << {})",
    "shrsi": "({} >> {})",
    "andi": "({} & {})",
    "ori": "({} | {})",
    "xori": "({} ^ {})",
    "minsi": "min({}, {})",
    "maxsi": "max({}, {})",
    "select": "({1} if {0} else {2})",
    "extsi": "{}",
    "extui": "{}",
    "trunci": "{}",
}
_CAN_OVERFLOW = ("addi", "subi", "muli", "shli", "trunci")
_LONGEST_FORMULA = 4000


def adapt_compiler() -> None:
    """Changes Triton for the rest of this process, which compiles one kernel."""

    def make_constexpr(cls: type, value: object = None) -> object:
        # What the kernel derives, as in `STRIDE: tl.constexpr = POOL * 8`, is a run-time value too.
        return value if isinstance(value, tl.tensor) else object.__new__(cls)

    def truth_of(value: tl.tensor) -> bool:
        # Python would take it as true, whatever its value.
        if not value.type.is_block() and not value.type.is_ptr():
            raise TypeError("a value that is known only at run time is used as a build-time flag")
        return True

    tl.constexpr.__new__ = staticmethod(make_constexpr)
    tl.tensor.__bool__ = truth_of


def hint_for_failure(names: list[str]) -> str:
    listed = ", ".join(f"`{name}`" for name in names)
    return (
        f"`at_run_time` makes {listed} a run-time value; if this line needs a constant, "
        "remove it there, and list its values in the manifest"
    )


@dataclass
class _Region:
    """The body of a loop or of a branch. Only a branch on constants has a condition."""

    condition: str = ""
    result: str = ""
    yielded: list[list[str]] = field(default_factory=list)  # by the `if`, and then by the `else`
    is_else: bool = False


class _ConstantArithmetic:
    """Follows the integers that are computed from the run-time constants and literals alone."""

    def __init__(self, formulas: dict[str, str]) -> None:
        self._formulas = formulas  # by the value's name in the IR
        self._literals: set[str] = set()
        self._regions: list[_Region] = []
        self.conditions: list[str] = []

    def read(self, line: str) -> None:
        if "tt.call " in line and self._formulas.keys() - self._literals & set(
            _VALUE.findall(line)
        ):
            raise Failure("refused", "a constant in `at_run_time` is passed to a noinline function")
        if result := _RESULT.match(line):  # each region may use the same names
            for name in [name for name in self._formulas if name.partition("#")[0] == result[1]]:
                del self._formulas[name]
            self._literals.discard(result[1])
        self._follow_regions(line.strip())
        operation = _OPERATION.match(line)
        if operation is None or "tensor<" in line:
            return
        name, kind, text, bits = operation.groups()
        if kind == "constant":
            if re.fullmatch(r"-?\d+|true|false", text):
                self._formulas[name] = {"true": "1", "false": "0"}.get(text, f"({text})")
                self._literals.add(name)
            return
        operands = [self._formulas.get(value, "") for value in _VALUE.findall(text)]
        if all(operands) and (formula := self._apply(kind, text, operands, int(bits or 64))):
            self._formulas[name] = formula

    def _follow_regions(self, line: str) -> None:
        if line.startswith("} else {"):
            self._regions[-1].is_else = True
            return
        if line.startswith("scf.yield"):
            values = _VALUE.findall(line)
            self._regions[-1].yielded.append([self._formulas.get(value, "") for value in values])
        if line.startswith("}") and self._regions:
            self._end(self._regions.pop())
        if line.endswith("{"):
            branch = _BRANCH.match(line)
            condition = self._formulas.get(branch[2], "") if branch else ""
            self._regions.append(_Region(condition, branch[1] or "") if branch else _Region())

    def _end(self, region: _Region) -> None:
        if not (region.condition and region.result):
            return
        pairs = list(zip(*region.yielded, strict=True))
        for index, pair in enumerate(pairs):
            name = f"{region.result}#{index}" if len(pairs) > 1 else region.result
            if all(pair):
                self._formulas[name] = self._apply("select", "", [region.condition, *pair], 64)

    def _require(self, condition: str) -> None:
        """It has to hold only in the branches that the call takes."""
        known = [region for region in self._regions if region.condition]
        skipped = [("" if region.is_else else "not ") + region.condition for region in known]
        self.conditions.append(" or ".join([*skipped, condition]))

    def _apply(self, kind: str, text: str, operands: list[str], bits: int) -> str:
        if sum(map(len, operands)) > _LONGEST_FORMULA:
            raise Failure("refused", "its arithmetic on the constants in `at_run_time` is too long")
        if kind == "cmpi":
            sign = _COMPARISONS.get(text.partition(",")[0])
            return f"int({operands[0]} {sign} {operands[1]})" if sign else ""
        formula = _FORMULAS.get(kind, "").format(*operands)
        if kind in ("divsi", "remsi"):  # C rounds toward zero, and Python rounds down
            top, bottom = operands
            self._require(f"({top} >= 0 and {bottom} > 0) or {top} % {bottom} == 0")
        elif kind in _CAN_OVERFLOW and 1 < bits < 64:
            self._require(f"{-(1 << bits - 1)} <= {formula} < {1 << bits - 1}")
        return formula


def find_conditions(text: str, function: str, names: dict[int, str]) -> list[str]:
    """`text` is the kernel's IR. `names` has the name in an expression of each such parameter."""
    lines = iter(text.splitlines())
    header = next(line for line in lines if f"tt.func public @{function}(" in line)
    parameters = re.findall(r"(%[^\s,:()]+): ", header)
    arithmetic = _ConstantArithmetic({parameters[index]: name for index, name in names.items()})
    for line in lines:
        if line.lstrip().startswith("tt.func "):
            break
        arithmetic.read(line)
    return list(dict.fromkeys(arithmetic.conditions))
