"""Says which installed package a file belongs to, and finds it again on another machine."""

import importlib.util
import os
import re
import sys
from importlib import metadata
from pathlib import Path

from precast.messages.packages import File, Identified, Identify, Locate, Located, Package

_NO_VERSION = "unversioned"


def _name_of(distribution: metadata.Distribution) -> str:
    return re.sub(r"[-_.]+", "-", distribution.metadata["Name"] or "").lower()


def _version_of(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return _NO_VERSION


def _as_imported(path: Path) -> str | None:
    """Its path below the folder that it is imported from."""
    roots = [Path(os.path.abspath(folder)) for folder in sys.path if folder]
    root = max((root for root in roots if root in path.parents), default=None)
    if root is None:  # as in an editable install, which has a finder of its own
        packages = [folder for folder in path.parents if (folder / "__init__.py").is_file()]
        root = packages[-1].parent if packages else path.parent
        if not _find(path.relative_to(root).as_posix()):
            return None
    return path.relative_to(root).as_posix()


def _find(imported: str) -> str | None:
    top, _, below = imported.partition("/")
    places = [os.path.join(folder, imported) for folder in sys.path if folder]
    name = top.removesuffix(".py")
    spec = importlib.util.find_spec(name) if name.isidentifier() else None
    if spec is not None:
        folders = spec.submodule_search_locations or []
        places = [os.path.join(folder, below) for folder in folders] + places
        places += [spec.origin] if spec.origin and not below else []
    return next((os.path.abspath(place) for place in places if os.path.isfile(place)), None)


def identify(request: Identify) -> Identified:
    imported = {path: name for path in request.paths if (name := _as_imported(Path(path)))}
    wanted = set(imported.values())
    owners: dict[str, str] = {}
    for distribution in metadata.distributions():
        listed = (
            line.rsplit(",", 2)[0] for line in (distribution.read_text("RECORD") or "").splitlines()
        )
        for name in wanted.intersection(listed):
            owners.setdefault(name, _name_of(distribution))
    names = {name: owners.get(name, name.partition("/")[0].removesuffix(".py")) for name in wanted}
    versions = {package: _version_of(package) for package in set(names.values())}
    return Identified(
        {path: File(names[name], versions[names[name]], name) for path, name in imported.items()}
    )


def locate(request: Locate) -> Located:
    def describe(package: str, names: list[str]) -> Package:
        files = {name: path for name in names if (path := _find(name))}
        return Package(_version_of(package), files)

    return Located({name: describe(name, files) for name, files in request.packages.items()})
