"""The warnings of a build that succeeds."""

import re
from typing import NamedTuple

_WARNING = re.compile(r"^(?:\S+?:(\d+):\d+: )?warning: (.*)((?:\n .*)*)", re.MULTILINE)


class BuildWarning(NamedTuple):
    line: int
    message: str
    hint: str


def warnings_of(project):
    found = _WARNING.findall(project.tool("build").stderr)
    return [BuildWarning(int(n or 0), text, rest.partition("hint: ")[2]) for n, text, rest in found]
