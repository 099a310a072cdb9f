"""The scoreboard's rows for projects that export the launchers of installed packages."""

import json
import subprocess
from pathlib import Path

from harness import DEVICE, TOOL
from scoring.report import aligned


def _outcomes(project: Path, names: list[str]) -> dict[str, str]:
    """For each of the entry points that was built: "right", "wrong" or "not run"."""
    command = [str(TOOL), "-C", str(project), "test", "--device", DEVICE, "--quick", "--json"]
    said = subprocess.run([*command, *names], stdout=subprocess.PIPE, text=True, check=False)
    outcomes = {}
    for entry in json.loads(said.stdout or "{}").get("entry_points", []):
        ran = [case["ok"] for case in entry["cases"] if not case.get("skipped")]
        outcomes[entry["symbol"]] = "not run" if not ran else "right" if all(ran) else "wrong"
    return outcomes


def _of_project(project: Path) -> dict[str, str]:
    import tomllib  # the rest of the scoreboard also runs on Python 3.10

    manifest = tomllib.loads((project / "precast.toml").read_text())
    symbols = [f"{manifest['library']['name']}_{name}" for name in manifest["function"]]
    # One function that does not export stops the whole build, so then each is built alone.
    outcomes = _outcomes(project, []) or {
        symbol: outcome
        for name in symbols
        for symbol, outcome in _outcomes(project, [name]).items()
    }
    return {symbol: outcomes.get(symbol, "refused") for symbol in symbols}


def text_of(projects: list[Path]) -> tuple[str, bool]:
    """Returns the table, and whether every function exports and none is wrong."""
    kinds = ["right", "wrong", "not run", "refused"]
    table, notes, has_passed = [["", "Launchers", *map(str.capitalize, kinds)]], [], True
    for project in projects:
        outcomes = _of_project(project)
        found = list(outcomes.values())
        table.append([project.name, str(len(found)), *(str(found.count(kind)) for kind in kinds)])
        notes += [f"{name}: {outcome}" for name, outcome in outcomes.items() if outcome != "right"]
        has_passed &= "wrong" not in found and "refused" not in found
    return "\n".join([*aligned(table), *notes]), has_passed
