"""Checks the manifest's JSON Schema against the real reader."""

import json
import re

import jsonschema
import pytest
import tomllib

from harness import ROOT, TOOL
from harness.project import run

LIBRARY = '[library]\nname = "ops"\ntargets = ["sm_80"]\n'
KERNEL = '[kernel.k]\ntriton = "k.py:k"\nsignature = "x: *fp32, n: i32"\ngrid = "n"\n'
FUNCTION = '[function.f]\npython = "k.py:f"\nsignature = "x: fp32[n]"\n'
MODEL = '[model.m]\npython = "k.py:M"\n'
METHOD = '[model.m.method.forward]\nsignature = "x: fp32[n]"\n'
BACKEND = '[backend.b]\nscript = "k.py"\noutput = "libb.so"\nsources = ["k.py"]\n'


@pytest.fixture(scope="module")
def schema():
    schema = json.loads(run(TOOL, "schema").stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    return schema


def problems(schema, text):
    return [e.message for e in jsonschema.Draft7Validator(schema).iter_errors(tomllib.loads(text))]


def read(project, text, status):
    project.write("precast.toml", text)
    return project.tool("inspect", "--name", status=status).stderr


def keys_in(node):
    """Returns the keys of a table, in any of its forms."""
    forms = node.get("anyOf", []) if "properties" not in node else []
    return set(node.get("properties", {})).union(*map(keys_in, forms))


@pytest.mark.parametrize(
    ("place", "opening"),
    [
        ("", ""),
        ("properties/python", LIBRARY + "[python]\n"),
        ("definitions/library", "[library]\n"),
        ("definitions/kernel", LIBRARY + "[kernel.k]\n"),
        ("definitions/variant", LIBRARY + KERNEL + "[[kernel.k.variant]]\n"),
        ("definitions/function", LIBRARY + "[function.f]\n"),
        ("definitions/helion_kernel", LIBRARY + '[kernel.k]\nhelion = "k.py:k"\n'),
        ("definitions/array", LIBRARY + KERNEL + '[kernel.k.bind.d]\narray = "x"\n'),
        ("definitions/backend", LIBRARY + "[backend.b]\n"),
        ("definitions/constant", LIBRARY + KERNEL + "[kernel.k.constants.c]\n"),
        ("definitions/descriptor", LIBRARY + KERNEL + '[kernel.k.bind.d]\ndescriptor = "x"\n'),
        ("definitions/binding", LIBRARY + KERNEL + "[kernel.k.bind.d]\n"),
    ],
    ids=lambda value: value.rpartition("/")[2] if "[" not in value else "",
)
def test_a_table_has_the_keys_that_the_reader_allows(schema, project, place, opening):
    node = schema
    for step in filter(None, place.split("/")):
        node = node[step]
    # A key that the reader allows is spelled somewhere in its source.
    source = "".join(path.read_text() for path in (ROOT / "src/manifest").glob("*.cpp"))
    words = set(re.findall(r'"(\w+)"', source)) | keys_in(node)
    # These choose another form of binding, which has other keys.
    chosen = {"descriptor", "array", "constant", "fields"} if place.endswith("binding") else set()
    chosen |= {"descriptor"} if "descriptor" in opening else set()
    chosen |= {"descriptor", "array"} if "array" in opening else set()
    chosen |= {"helion"} if "helion" in opening else set()

    allowed, untried = set(), sorted(words - chosen)
    while untried:
        some, untried = untried[:15], untried[15:]
        errors = read(project, opening + "".join(f"{key} = 1\n" for key in [*some, "zzz"]), 2)
        unknown = set(re.findall(r"unknown key `(\w+)`", errors))
        assert "zzz" in unknown
        allowed |= set(some) - unknown
    assert allowed == keys_in(node) - chosen


@pytest.mark.parametrize(
    ("definition", "text"),
    [
        ("target", LIBRARY.replace("sm_80", "zzzzzzzz") + KERNEL),
        ("type", LIBRARY + KERNEL + 'types = { T = ["zzzzzzzz"] }'),
        ("library", LIBRARY + 'bindings = ["zzzzzzzz"]\n' + KERNEL),
    ],
    ids=["targets", "types", "bindings"],
)
def test_the_schema_offers_the_choices_that_the_reader_does(schema, project, definition, text):
    listed = re.search(r"(?:choices are|choose among) (.*)", read(project, text, 2))[1]
    node = schema["definitions"][definition]
    node = node["properties"]["bindings"]["items"] if definition == "library" else node["anyOf"][0]
    assert sorted(node["enum"]) == sorted(listed.split(", "))


def test_the_manifests_of_this_repository_are_valid(schema):
    paths = [p for f in ("examples", "tests", "bench") for p in (ROOT / f).rglob("precast.toml")]
    assert len(paths) > 15
    assert {p: found for p in paths if (found := problems(schema, p.read_text()))} == {}


@pytest.mark.parametrize(
    "text",
    [
        LIBRARY.replace('"sm_80"', '"SM_90", "90a", "8.6", "sm100", "compute_80"') + KERNEL,
        LIBRARY + KERNEL + 'types = { T = ["float32", "bfloat16", "tl.int8", "torch.half", "U8"] }',
        LIBRARY + KERNEL + "specialize = [{ B = [1, 2] }, [{ N = 96, F = true }]]",
        LIBRARY + KERNEL + 'search = { B = [1, 2] }\nconstants = { C = [1, { dtype = "fp16" }] }',
        LIBRARY + KERNEL + 'bind = { t = { fields = { a = ["n", { constant = 1 }] } } }',
        LIBRARY + FUNCTION + "dims = { n = [32, 48] }\nfuse = true",
        LIBRARY + MODEL + 'dtype = "bfloat16"\n' + METHOD + 'call = "inner.run"',
        LIBRARY + BACKEND + "min_capability = 8.0\ntimeout = 60",
    ],
    ids=lambda text: text.splitlines()[-1],
)
def test_the_schema_and_the_reader_both_accept(schema, project, text):
    read(project, text, 0)
    assert problems(schema, text) == []


@pytest.mark.parametrize(
    "text",
    [
        KERNEL,
        LIBRARY,
        LIBRARY.replace("ops", "2ops") + KERNEL,
        LIBRARY.replace('"sm_80"', "") + KERNEL,
        LIBRARY.replace("sm_80", "sm_75") + KERNEL,
        LIBRARY.replace("sm_80", "sm_80a") + KERNEL,
        LIBRARY + 'bindings = ["go"]\n' + KERNEL,
        LIBRARY + "abi_version = -1\n" + KERNEL,
        LIBRARY + KERNEL.replace('grid = "n"', ""),
        LIBRARY + KERNEL.replace('"n"', "[1, 1, 1, 1]"),
        LIBRARY + KERNEL.replace("k.py:k", "k.py"),
        LIBRARY + KERNEL + "num_wraps = 4",
        LIBRARY + KERNEL + 'cuda = "k.cu:k"',
        LIBRARY + KERNEL + 'types = { T = ["fp24"] }',
        LIBRARY + KERNEL + "specialize = { B = [1.5] }",
        LIBRARY + KERNEL + 'examples = [{ n = "many" }]',
        LIBRARY + KERNEL + 'bind = { d = { descriptor = "x", shape = "n", swizzle = 16 } }',
        LIBRARY + KERNEL + "[kernel.k.variant]",
        LIBRARY + KERNEL + '[[kernel.k.variant]]\nsignature = ""',
        LIBRARY + FUNCTION + 'dims = { n = "32" }',
        LIBRARY + FUNCTION + 'fuse = "yes"',
        LIBRARY + MODEL,
        LIBRARY + MODEL + 'pretrained = "a/b"\n' + METHOD,
        LIBRARY + MODEL + METHOD + 'weights = "w: fp32[4]"',
        LIBRARY + BACKEND + 'status = "fine"',
        LIBRARY + BACKEND + 'abi_symbol = "version"',
    ],
    ids=lambda _: "",
)
def test_the_schema_and_the_reader_both_refuse(schema, project, text):
    assert re.search(r"^precast\.toml:.*error: ", read(project, text, 2), re.MULTILINE)
    assert problems(schema, text)
