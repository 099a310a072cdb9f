"""Models of transformers and timm export unedited, and match PyTorch from sizes of 1 up."""

import json
import sys

import pytest

from harness import DEVICE, ROOT
from harness.reports import passed_entry_points

TOKENS = "input_ids: i64[B, T], attention_mask: i64[B, T]"
CACHE = "keys: fp32[2, B, 1, P, 16], values: fp32[2, B, 1, P, 16]"
POOLED = "pooled: fp32[B, 32]"
MODELS = {
    "Bert": (TOKENS, f"hidden: fp32[B, T, 32], {POOLED}"),
    "Gpt2": (TOKENS, "logits: fp32[B, T, 50]"),
    "Llama": (
        f"input_ids: i64[B, T], attention_mask: i64[B, P + T], {CACHE}",
        "logits: fp32[B, T, 50], new_keys: fp32[2, B, 1, P + T, 16]",
    ),
    "Whisper": (
        "input_features: fp32[B, 8, 20], "
        + TOKENS.replace("input", "decoder_input").replace("att", "decoder_att"),
        "hidden: fp32[B, T, 32], encoded: fp32[B, 10, 32]",
    ),
    "Vit": ("pixel_values: fp32[B, 3, 16, 16]", f"hidden: fp32[B, 5, 32], {POOLED}"),
    "ResNet": ("x: fp32[B, 3, 16, 16]", "logits: fp32[B, 10]"),
}
RANGES = {"B": "1..3", "T": "1..20", "P": "0..20"}
LIST_WEIGHTS = """
import json, models
weights = {name: models.listed_weights(getattr(models, name)()) for name in %r}
print(json.dumps({name: [f"{n}: fp32{list(t.shape)}" for n, t in each.items()]
                  for name, each in weights.items()}))
"""


@pytest.mark.extended
@pytest.mark.long
def test_they_match_pytorch(project):
    project.write("models.py", (ROOT / "tests/kernels/outside_models/models.py").read_text())
    weights = json.loads(project.run(sys.executable, "-c", LIST_WEIGHTS % list(MODELS)).stdout)
    tables = ""
    for name, (signature, returns) in MODELS.items():
        dims = ", ".join(
            f'{dim} = "{values}"' for dim, values in RANGES.items() if dim in signature
        )
        tables += f"""
            [function.{name.lower()}]
            python = "models.py:{name}"
            fuse = true
            signature = "{signature}"
            weights = "{", ".join(weights[name])}"
            returns = "{returns}"
            dims = {{ {dims} }}
            inputs = "models.py:{name}_inputs"
        """
    report = project.declare(tables, "").json(
        "test", "--device", DEVICE, "--strict", *["--quick"] * (DEVICE == "cpu")
    )
    assert passed_entry_points(report) == [f"ops_{name.lower()}" for name in sorted(MODELS)]
