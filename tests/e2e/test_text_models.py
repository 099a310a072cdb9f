"""`task = "text-generation"` and `quantize`. tests/gpu/test_generation.py runs many steps."""

import json
import sys

import pytest

from harness import DEVICE, ROOT, text_models
from harness.reports import passed_entry_points
from harness.shards import check_in_processes

FEW_SIZES = """
[model.chat.method.prefill]
dims = { N = "20..30", B = "2..3" }
[model.chat.method.decode]
dims = { B = "1..1" }
"""
# Each model has two layers. A layer of Llama is six launches: Q, K and V with RoPE and the cache
# write; the attention; the join of its parts; the output; gate and up; and down.
DECODE_LAUNCHES = {
    "llama": 17,
    "qwen3": 23,
    "gemma3_text": 26,
    "phi3": 21,
    "gpt2": 18,
    "mixtral": 27,
}
LINEAR = """
import torch

class Net(torch.nn.Sequential):
    def __init__(self):
        super().__init__(torch.nn.Linear(512, 96), torch.nn.LayerNorm(96))
"""
LINEAR_TABLES = """
[model.{0}]
python = "kernels.py:Net"
dtype = "fp16"
quantize = "{0}"
[model.{0}.method.forward]
signature = "input: fp16[B, 512]"
returns = "y: fp16[B, 96]"
dims = {{ B = "1..5" }}
"""


def passed(project):
    report = project.json(
        "test", "--device", DEVICE, "--strict", "--quick", "--max-blocks", "40000"
    )
    return passed_entry_points(report)


@pytest.mark.extended
@pytest.mark.parametrize(
    "kind",
    [
        each if each == "gemma3_text" else pytest.param(each, marks=pytest.mark.long)
        for each in text_models.ARCHITECTURES
    ],
)
def test_each_method_matches_transformers(project, kind):
    project.run(sys.executable, ROOT / "tests/harness/text_models.py", "checkpoint", kind)
    project.declare(text_models.TABLES.format("fp32") + FEW_SIZES, "")
    assert passed(project) == ["ops_chat_decode", "ops_chat_prefill", "ops_chat_sample"]
    entries = {each["symbol"]: each for each in project.json("inspect")["entry_points"]}
    assert len(entries["ops_chat_decode"]["variants"][0]["steps"]) == DECODE_LAUNCHES[kind]


@pytest.mark.extended
def test_quantised_weights_are_small_and_give_what_pytorch_gives_for_them(project):
    kinds = {"fp8": 1, "int4": 0.5, "int8": 1}
    project.declare("".join(map(LINEAR_TABLES.format, kinds)), LINEAR)
    assert passed(project) == [f"ops_{kind}_forward" for kind in kinds]
    for entry in project.json("inspect")["entry_points"]:
        if entry["symbol"].endswith("_forward"):  # the product and the norm, and no unpacking
            assert {len(variant["steps"]) for variant in entry["variants"]} == {2}
    project.tool("build", "--sources-only")
    source = (project.out / "src/ops/ops.cpp").read_text()
    for kind, bytes_for_each in kinds.items():
        table = source.partition(f"RtModelTable rt_model_ops_{kind} = ")[2].split(", ")
        assert 1 < int(table[3]) / (512 * 96 * bytes_for_each) < 1.3


@pytest.mark.extended
@pytest.mark.long
def test_quantised_layers_of_a_large_model_are_right_for_one_row(project):
    """Their rows are long and many enough to get tiles of their own."""
    kinds = ("fp8", "int4", "int8")
    source = LINEAR.replace("512, 96", "4096, 9216").replace("LayerNorm(96)", "Linear(9216, 600)")
    tables = LINEAR_TABLES.replace("96", "600").replace("512", "4096").replace("1..5", "1..1")
    project.declare("".join(map(tables.format, kinds)), source)
    assert passed(project) == [f"ops_{kind}_forward" for kind in kinds]


@pytest.mark.extended
def test_sampling_has_the_distribution_of_its_filters():
    rows = check_in_processes("harness.sampling_checks", 1)
    assert [row.get("why", row["outcome"]) for row in rows] == ["passed"] * 7


@pytest.mark.extended
def test_a_model_with_other_state_is_refused(project):
    config = {"model_type": "mamba", "architectures": ["MambaForCausalLM"], "num_hidden_layers": 1}
    project.write("checkpoint/config.json", json.dumps(config | {"hidden_size": 16}))
    errors = project.declare(text_models.TABLES.format("fp32"), "").error(1)
    assert errors.startswith("precast.toml:")
    assert "this model cannot generate text with a paged cache" in errors


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("text-generation", "chat", '"text-generation"'),
        ("dtype =", 'quantize = "int3"\ndtype =', '"int8", "fp8" or "int4"'),
        ("method.decode", "method.decod", "did you mean `decode`?"),
        ("dims = { B", 'returns = "y: fp32[1]"\ndims = { B', "`returns`"),
    ],
    ids=["task", "quantize", "method", "key"],
)
def test_a_mistake_is_named_at_its_line(project, old, new, message):
    tables = text_models.TABLES.format("fp32") + FEW_SIZES
    errors = project.declare(tables.replace(old, new), "").error(2)
    assert message in errors
    assert errors.startswith("precast.toml:")
