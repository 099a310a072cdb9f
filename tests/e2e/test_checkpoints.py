"""A model opens its checkpoint from C, or says what is wrong with it."""

import ctypes
import json
import struct

import pytest
import safetensors.torch
import torch

from harness.engine import Weight
from harness.project import Project, X, Y

SOURCE = """
import torch

class Affine(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(width))
        self.tied = self.scale
        self.register_buffer("steps", torch.zeros(2, width, dtype=torch.int32))
        self.unused = torch.nn.Linear(3, 3)

    def forward(self, x):
        return x * self.tied + self.steps[1]
"""
TABLE = """
[model.{0}]
python = "kernels.py:Affine"
init = {{ width = 512 }}
dtype = "{0}"

[model.{0}.method.forward]
signature = "x: {0}[B, 512]"
returns = "y: {0}[B, 512]"
dims = {{ B = "2..8" }}
"""
TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
EDGES = [0.0, -0.0, 1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-11, 65520.0, 3e-8, -6e-6, 3.4e38, torch.inf]
SCALE = torch.cat([torch.tensor(EDGES), torch.logspace(-9, 6, 502)])
STEPS = torch.arange(1024, dtype=torch.int32).view(2, 512)
GOOD = {"scale": SCALE, "steps": STEPS}
pytestmark = pytest.mark.xdist_group("checkpoints")


@pytest.fixture(scope="module")
def built(tmp_path_factory, cache):
    tables = "".join(map(TABLE.format, TYPES))
    project = Project(tmp_path_factory.mktemp("checkpoints"), cache)
    return project.declare(tables, SOURCE)


@pytest.fixture(scope="module")
def library(built, cuda):
    return built.library()


def saved(path, tensors):
    path.parent.mkdir(parents=True, exist_ok=True)
    safetensors.torch.save_file(tensors, path, metadata={"format": "pt"})
    return path


def bytes_of(tensor):
    return bytes(tensor.flatten().view(torch.uint8).tolist())


def opened(library, driver, path, name="bf16", status=0):
    model = ctypes.c_void_p(1)
    result = getattr(library, f"{name}_open")(driver.stream(), bytes(path), ctypes.byref(model))
    assert (result, bool(model)) == (status, status == 0), library.error
    return model


def assert_runs_on(library, driver, model, scale, name="bf16"):
    """The kernel's arguments point at these weights. A fake device's memory is the host's."""
    driver.events()
    library.run(f"{name}_forward", model, X, Y, 4, None, 0, stream=driver.stream())
    [launch] = driver.events("launch")
    words = {int.from_bytes(bytes.fromhex(each), "little") for each in launch.arguments}
    found = [ctypes.string_at(address, 1024) for address in words if address > 2**32]
    assert bytes_of(scale.to(TYPES[name])) in found
    assert bytes_of(STEPS[0])[:1024] in found or bytes_of(STEPS[1])[:1024] in found


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("stored", ["float32", "float64", "float16", "bfloat16"])
def test_floats_are_cast_as_pytorch_casts_them(library, cuda, tmp_path, name, stored):
    scale = SCALE.to(getattr(torch, stored))
    model = opened(library, cuda, saved(tmp_path / "é w.st", GOOD | {"scale": scale}), name)
    assert_runs_on(library, cuda, model, scale, name)
    getattr(library, f"{name}_close")(model)


def test_a_weight_of_several_pieces_arrives_whole(project, cuda, tmp_path):
    width = 1_800_000
    library = project.declare(TABLE.format("bf16").replace("512", str(width)), SOURCE).library()
    torch.manual_seed(0)
    scale, steps = torch.randn(width), torch.randint(2**31, (2, width), dtype=torch.int32)
    cuda.events()
    opened(library, cuda, saved(tmp_path / "w", {"scale": scale, "steps": steps}))
    uploads = sorted(cuda.events("upload"), key=lambda each: each.to)
    assert len(uploads) > 16  # so each of the four threads reuses its two buffers
    arrived = b"".join(ctypes.string_at(each.to, each.bytes) for each in uploads)
    for tensor in (scale.bfloat16(), steps):
        assert tensor.view(torch.uint8).numpy().tobytes() in arrived
    cuda.fail_next("cuMemcpyHtoDAsync_v2", 2)
    opened(library, cuda, tmp_path / "w", status=2)
    assert "cuMemcpyHtoDAsync" in library.error


def test_two_checkpoints_are_open_at_once(library, cuda, tmp_path):
    saved(tmp_path / "one/model.safetensors", GOOD | {"head": torch.ones(3), "tied": SCALE.clone()})
    saved(tmp_path / "two/a.safetensors", {"tied": -SCALE})
    saved(tmp_path / "two/more/b.safetensors", {"steps": STEPS})
    index = {"weight_map": {"tied": "a.safetensors", "steps": "more/b.safetensors"}}
    text = json.dumps(index, indent=2).replace("\n", "\r\n")
    (tmp_path / "two/model.safetensors.index.json").write_text(text, encoding="utf-8-sig")
    single, sharded = (opened(library, cuda, tmp_path / name) for name in ("one", "two"))
    assert_runs_on(library, cuda, single, SCALE)
    library.bf16_close(single)
    assert_runs_on(library, cuda, sharded, -SCALE)
    library.bf16_close(sharded)


def test_it_opens_on_an_amd_gpu(project, hip, tmp_path):
    library = project.declare(TABLE.format("bf16"), SOURCE, ["gfx942"]).library()
    hip.events()
    model = opened(library, hip, saved(tmp_path / "w", GOOD))
    uploads = {ctypes.string_at(each.to, each.bytes) for each in hip.events("upload")}
    assert uploads == {bytes_of(SCALE.bfloat16()), bytes_of(STEPS)}
    library.bf16_close(model)


def test_it_opens_from_tensors_on_the_device(library, cuda):
    def open_from(scale, type_name):
        given = (Weight * 2)(
            (b"steps", STEPS.data_ptr(), b"I32", (ctypes.c_int64 * 2)(2, 512), 2),
            (b"scale", scale.data_ptr(), type_name, (ctypes.c_int64 * 1)(512), 1),
        )
        cuda.events()
        return library.bf16_open_from_device(cuda.stream(), given, 2, ctypes.byref(model))

    model, scale = ctypes.c_void_p(), SCALE.bfloat16()
    assert open_from(SCALE, b"F32") == 1005
    assert "`scale` is F32, and the model needs BF16" in library.error
    assert open_from(scale, b"BF16") == 0
    copies = {(vars(each)["from"], each.bytes) for each in cuda.events("copy")}
    assert copies == {(scale.data_ptr(), 1024), (STEPS.data_ptr(), 4096)}
    library.bf16_close(model)


def edited(**ranges):
    """A file whose tensors have these ranges of bytes."""
    shapes = {"scale": ("F32", [512]), "steps": ("I32", [2, 512])}
    header = {
        name: {"dtype": dtype, "shape": shape, "data_offsets": ranges[name]}
        for name, (dtype, shape) in shapes.items()
    }
    return with_header(json.dumps(header), max(end for _, end in ranges.values()))


def with_header(text, data_bytes=0):
    return struct.pack("<Q", len(text)) + text.encode() + bytes(data_bytes)


WHOLE = safetensors.torch.save(GOOD)
# The format's own reader refuses these too.
DAMAGED = {
    "it is truncated: it ends before": WHOLE[:-1],
    "truncated inside its header": WHOLE[:40],
    "bytes after its last tensor": WHOLE + b"0",
    "`steps` overlaps `scale`": edited(scale=[0, 2048], steps=[2044, 6140]),
    "a gap before `steps`": edited(scale=[0, 2048], steps=[2052, 6148]),
    "the bytes of `scale` do not match": edited(scale=[0, 2044], steps=[2044, 6140]),
    "no valid dtype, shape and data_offsets for `steps`": edited(scale=[0, 2048], steps=[-4, 4092]),
    "is not valid JSON at byte 11": with_header("{} x"),
    "the limit is 100000000": struct.pack("<Q", 100_000_001) + b"{}",
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "pickled checkpoint": b"PK\3\4" + bytes(60),
    "does not start as a safetensors file": b"",
}
UNFIT = {
    "`scale` and `tied` differ, and the model ties them": GOOD | {"tied": -SCALE},
    "there is no tensor `steps`": {"scale": SCALE},
    "`steps` has the shape [512, 2], and the model needs [2, 512]": GOOD
    | {"steps": STEPS.view(512, 2)},
    "`steps` is F32, and the model needs I32": GOOD | {"steps": STEPS.float()},
    "`scale` is F8_E4M3": GOOD | {"scale": SCALE.to(torch.float8_e4m3fn)},
}


@pytest.mark.parametrize("cause", [*DAMAGED, *UNFIT])
def test_bad_weights_are_refused_with_their_cause(library, cuda, tmp_path, cause):
    path = tmp_path / "model.safetensors"
    if cause in DAMAGED:
        path.write_bytes(DAMAGED[cause])
        with pytest.raises(safetensors.SafetensorError):
            safetensors.torch.load_file(path)
    else:
        saved(path, UNFIT[cause])
    cuda.events()
    opened(library, cuda, tmp_path, status=1005)
    assert cause in library.error
    assert str(tmp_path) in library.error
    assert cuda.events("upload") == []


@pytest.mark.parametrize("shard", ["../w", "a/../../w", "/w", "..\\w", "C:w", ""])
def test_an_index_cannot_leave_its_folder(library, cuda, tmp_path, shard):
    saved(tmp_path / "w", GOOD)
    (tmp_path / "folder").mkdir()
    index = tmp_path / "folder/model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": dict.fromkeys(GOOD, shard)}))
    opened(library, cuda, index, status=1005)
    assert f"it names `{shard}`, which is outside its folder" in library.error


def test_a_path_without_a_checkpoint_is_named(library, cuda, tmp_path):
    opened(library, cuda, tmp_path, status=1005)
    assert "it has neither model.safetensors nor" in library.error
    opened(library, cuda, tmp_path / "absent", status=1005)
    assert f"{tmp_path}/absent: No such file" in library.error


@pytest.mark.parametrize("function", ["cuMemHostAlloc", "cuMemcpyHtoDAsync_v2"])
def test_a_failed_upload_gives_the_drivers_status(library, cuda, tmp_path, function):
    cuda.fail_next(function, 2)
    opened(library, cuda, saved(tmp_path / "w", GOOD), status=2)


def test_a_method_takes_only_its_own_model(library, cuda, tmp_path):
    other = opened(library, cuda, saved(tmp_path / "w", GOOD), "fp16")
    for model in (None, other):
        assert library.bf16_forward(cuda.stream(), model, X, Y, 4, None, 0) == 1003
        assert "the model is not from ops_bf16_open" in library.error
    library.fp16_close(other)
    library.fp16_close(None)
