"""The inputs that fuzzing starts from: the examples, what releases stored, and past findings."""

import json
import struct
import subprocess
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tomllib

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SIGNATURE_KEYS = {"signature", "host", "returns", "weights"}
EXPRESSION_KEYS = {"grid", "when", "requires", "derived", "bind", "sizes", "bytes", "flops"}

# A fat binary with one entry for sm_90a, and both kinds of constant that a back end may export.
LIBRARY = """
__attribute__((section(".nv_fatbin"), aligned(8), used))
static const unsigned fat[20] = {0xBA55ED50, 0x100001, 64, 0, 2, 64, [11] = 90, [14] = 0x100000};
__attribute__((section(".hip_fatbin"), used)) static const char hip[] = "amdgcn-amd-amdhsa--gfx942";
const int version_variable = 3;
int version_function(void) { return 4; }
"""


def _files(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def _released(suffix: str) -> list[bytes]:
    found = []
    for path in sorted(ROOT.glob("tests/released/*.tar.xz")):
        with tarfile.open(path) as archive:
            files = [archive.extractfile(each) for each in archive if each.name.endswith(suffix)]
            found += [file.read() for file in files if file]
    return found


def _manifests() -> list[bytes]:
    return _files("examples/*/precast.toml", "tests/kernels/*/precast.toml") + _released(".toml")


def _strings_below(value: Any, keys: set[str], is_wanted: bool = False) -> Iterator[bytes]:
    if isinstance(value, str) and is_wanted:
        yield value.encode()
    elif isinstance(value, list):
        for item in value:
            yield from _strings_below(item, keys, is_wanted)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _strings_below(item, keys, is_wanted or key in keys)


def _from_manifests(keys: set[str]) -> list[bytes]:
    return list(_strings_below([tomllib.loads(text.decode()) for text in _manifests()], keys))


def _preprocessed() -> list[bytes]:
    sources = _files("examples/*/*.cu", "tests/kernels/*/*.cu")
    return [text.replace(b"__global__", b"__attribute__((global))") for text in sources]


def _frames() -> list[bytes]:
    recipes = [json.loads(text)["recipes"] for text in _released("outline.json")]
    texts = [json.dumps(message).encode() for message in [{}, {"error": "é\n"}, *recipes]]
    frames = [struct.pack("<I", len(text)) + text for text in texts]
    return [*frames, b"".join(frames)]


def _library() -> list[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "seed.so"
        small = ["-nostdlib", "-s", "-O1", "-Wl,-z,noseparate-code,-z,norelro"]
        command = ["cc", "-shared", "-fPIC", *small, "-x", "c", "-", "-o", str(path)]
        subprocess.run(command, input=LIBRARY.encode(), check=True)
        return [path.read_bytes()]


def _safetensors() -> list[bytes]:
    header = {
        "__metadata__": {"format": "pt"},
        "a.weight": {"dtype": "BF16", "shape": [2, 3], "data_offsets": [0, 12]},
        "é\U0001f600": {"dtype": "I64", "shape": [], "data_offsets": [12, 20]},
        "empty": {"dtype": "F32", "shape": [0, 7], "data_offsets": [20, 20]},
    }
    text = json.dumps(header).encode()
    return [struct.pack("<Q", len(text)) + text + bytes(20)]


def _index() -> list[bytes]:
    files = {"a": "model-1.safetensors", "b": "more/model-2.safetensors", "c": "..x/.y"}
    return [json.dumps({"metadata": {"total_size": 20}, "weight_map": files}).encode()]


MAKERS: dict[str, Callable[[], list[bytes]]] = {
    "expression": lambda: _from_manifests(EXPRESSION_KEYS),
    "signature": lambda: _from_manifests(SIGNATURE_KEYS),
    "manifest": _manifests,
    "cuda": _preprocessed,
    "lock": lambda: _released(".lock"),
    "tuning": lambda: _files("tests/released/tuning-*.json", "examples/*/precast-tuning.json"),
    "outline": lambda: _released("outline.json"),
    "frames": _frames,
    "cubin": lambda: _released(".cubin"),
    "hsaco": list,
    "library": _library,
    "safetensors": _safetensors,
    "index": _index,
}


def seeds_of(target: str) -> list[bytes]:
    return sorted({*MAKERS[target](), *_files(f"tests/fuzz/inputs/{target}/*")})
