"""Counts the architectures of transformers and timm that export from a small config, and match.

Usage: architectures.py [NAME...]. Each gets the manifest of `precast init --model`, with narrower
ranges. `precast test` then checks it, on the GPU if PRECAST_TEST_GPU is set.
"""

import json
import os
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import timm
import torch
import transformers
from safetensors.torch import save_model

from harness import DEVICE
from harness.project import Project

LAYERS = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
TEXT = LAYERS | {"vocab_size": 99, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
ENCODER = TEXT | {"intermediate_size": 96}
IMAGE = {"image_size": 32}
OF_TRANSFORMERS: dict[str, dict[str, Any]] = {
    "RobertaForMaskedLM": ENCODER,
    "DistilBertForSequenceClassification": TEXT | {"hidden_dim": 96},
    "AlbertModel": ENCODER,
    "DebertaV2Model": ENCODER
    | {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 8},
    "MPNetModel": ENCODER,
    "ModernBertModel": ENCODER | {"local_attention": 4, "cls_token_id": 1, "sep_token_id": 2},
    "BartForConditionalGeneration": TEXT
    | {
        "decoder_layers": 1,
        "decoder_attention_heads": 2,
        "encoder_ffn_dim": 96,
        "decoder_ffn_dim": 96,
    },
    "OPTForCausalLM": TEXT | {"ffn_dim": 96, "word_embed_proj_dim": 32},
    "GPTNeoXForCausalLM": ENCODER,
    "BloomForCausalLM": TEXT,
    "FalconForCausalLM": TEXT,
    "CLIPVisionModel": LAYERS | IMAGE | {"intermediate_size": 96, "patch_size": 8},
    "SwinForImageClassification": IMAGE
    | {"embed_dim": 32, "depths": [2, 1], "num_heads": [2, 2], "window_size": 4},
    "SegformerForSemanticSegmentation": IMAGE | {"depths": [1] * 4, "decoder_hidden_size": 32},
    "MobileViTForImageClassification": {
        "image_size": 64,
        "hidden_sizes": [16, 32, 32],
        "neck_hidden_sizes": [8, 8, 8, 16, 16, 16, 32],
        "expand_ratio": 2.0,
    },
}
OF_TIMM = ("test_efficientnet", "test_convnext", "test_nfnet", "test_byobnet", "test_mambaout")


def save(folder: Path, name: str) -> None:
    torch.manual_seed(0)
    if name in OF_TIMM:
        folder.mkdir()
        config = {"architecture": name, "pretrained_cfg": {"input_size": [3, 64, 64]}}
        (folder / "config.json").write_text(json.dumps(config))
        model = timm.create_model(name)
    else:
        found = getattr(transformers, name)
        model = found(found.config_class(**OF_TRANSFORMERS[name]))
    for parameter in model.parameters():
        if parameter.ndim == 1:  # or else the norms and biases would do nothing
            parameter.data += torch.rand_like(parameter) / 4
    if name in OF_TIMM:
        save_model(model, folder / "model.safetensors")
    else:
        model.save_pretrained(folder)


def passes(project: Project) -> bool:
    try:
        project.tool("init", "app", "--model", "model")
        manifest = project.folder / "app/precast.toml"
        manifest.write_text(re.sub(r'"1\.\.\d+"', '"1..9"', manifest.read_text()))
        project.tool(
            "-C", "app", "test", "--device", DEVICE, "--target", "sm_90a", "--quick", "-j1"
        )
    except AssertionError as error:
        print(f"{project.folder.name} fails:\n{error}", flush=True)
        return False
    print(f"{project.folder.name} passes", flush=True)
    return True


def main(names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as text, ThreadPoolExecutor(os.cpu_count()) as pool:
        make = partial(Project, cache=Path(text, "cache"))
        projects = [make(Path(text, name)) for name in names]
        for project in projects:
            save(project.folder / "model", project.folder.name)
        print(f"{sum(pool.map(passes, projects))} of {len(names)} pass")


if __name__ == "__main__":
    main(sys.argv[1:] or [*OF_TRANSFORMERS, *OF_TIMM])
