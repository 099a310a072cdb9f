"""`[model]`: a whole model, whose weights come from a checkpoint, matches PyTorch."""

import json
import sys

import pytest

from harness import DEVICE, FAKES
from harness.project import run
from harness.reports import passed_entry_points

NET = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.embed, self.norm = nn.Embedding(11, width), nn.BatchNorm1d(width)
        self.head = nn.Linear(width, 11, bias=False)
        self.head.weight = self.embed.weight
        self.register_buffer("wave", torch.arange(width).sin(), persistent=False)

    def encode(self, ids):
        return self.norm(self.embed(ids) + self.wave)

    def forward(self, ids):
        hidden = self.encode(ids)
        return {"hidden": hidden, "logits": self.head(hidden)}

def ids_of(B):
    return {"ids": torch.randint(11, (B,))}
"""
NET_TABLES = """
[model.net]
python = "kernels.py:Net"
init = { width = 16 }

[model.net.method.forward]
signature = "ids: i64[B]"
returns = "logits: fp32[B, 11]"
dims = { B = "2..9" }
inputs = "kernels.py:ids_of"

[model.net.method.hidden]
call = "encode"
signature = "ids: i64[B]"
returns = "y: fp32[B, 16]"
dims = { B = "2..9" }
inputs = "kernels.py:ids_of"
"""
# A few of its columns lose most of their bits. When it is traced, they lose others and may shift.
NOISY = """
import torch

class Net(torch.nn.Linear):
    def __init__(self):
        super().__init__(64, 64)

    def forward(self, x):
        y, few = super().forward(x), torch.arange(64, device=x.device) < 8
        if hasattr(x, "_precast_view"):
            return y - 40 * few + (40 + {}) * few
        return y + 70 * few - 70 * few
"""
NOISY_TABLES = """
[model.net]
python = "kernels.py:Net"
dtype = "bf16"

[model.net.method.forward]
signature = "x: bf16[8, 64]"
returns = "y: bf16[8, 64]"
"""
BERT_CONFIG = {
    "model_type": "bert",
    "architectures": ["BertForMaskedLM"],
    "vocab_size": 50,
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
    "max_position_embeddings": 16,
}
BERT_TABLES = """
[model.bert]
pretrained = "{}"
class = "BertModel"

[model.bert.method.forward]
signature = "input_ids: i64[B, T], attention_mask: i64[B, T]"
returns = "last_hidden_state: fp32[B, T, 32]"
dims = {{ B = "2..3", T = "2..16" }}
"""
# As the first checkpoints of BERT are: with a prefix, a head, and older names for the norms.
SAVE_OLD_BERT = """
import safetensors.torch, torch, transformers
torch.manual_seed(0)
model = transformers.BertForMaskedLM(transformers.AutoConfig.from_pretrained("old"))
old = lambda name: name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")
tensors = {old(name): t + torch.randn_like(t) / 4 for name, t in model.state_dict().items()}
safetensors.torch.save_file(tensors, "old/model.safetensors")
"""
# As FLAN-T5 is: its class ties the head to the embedding, and its checkpoint does not.
SAVE_UNTIED_T5 = """
import json, pathlib, safetensors.torch, torch, transformers
sizes = dict(vocab_size=50, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2)
config = {"model_type": "t5", "architectures": ["T5ForConditionalGeneration"], **sizes}
pathlib.Path("config.json").write_text(json.dumps(config | {"tie_word_embeddings": False}))
torch.manual_seed(0)
model = transformers.T5ForConditionalGeneration(transformers.T5Config(**sizes))
tensors = {name: tensor.clone() for name, tensor in model.state_dict().items()}
safetensors.torch.save_file(tensors | {"lm_head.weight": torch.randn(50, 16)}, "model.safetensors")
"""
T5_TABLES = """
[model.t5]
pretrained = "."

[model.t5.method.embed]
call = "shared"
signature = "input: i64[4]"
returns = "y: fp32[4, 16]"

[model.t5.method.head]
call = "lm_head"
signature = "input: fp32[4, 16]"
returns = "y: fp32[4, 50]"
"""
OWN_CONFIG = {
    "model_type": "own",
    "architectures": ["OwnModel"],
    "auto_map": {"AutoConfig": "settings.OwnConfig", "AutoModel": "net.OwnModel"},
}
OWN_CODE = {
    "settings.py": """
import transformers

class OwnConfig(transformers.PretrainedConfig):
    model_type = "own"
""",
    "net.py": """
import torch, transformers
from .settings import OwnConfig

class OwnModel(transformers.PreTrainedModel):
    config_class = OwnConfig

    def __init__(self, config):
        super().__init__(config)
        self.layer = torch.nn.Linear(16, 16)
        self.post_init()

    def forward(self, x):
        return self.layer(x).tanh()
""",
}
OWN_TABLES = """
[model.own]
pretrained = "own"
trust_remote_code = true

[model.own.method.forward]
signature = "x: fp32[4, 16]"
returns = "y: fp32[4, 16]"
"""
SAVE_OWN = """
import safetensors.torch, torch
tensors = {"layer.weight": torch.randn(16, 16) / 4, "layer.bias": torch.randn(16)}
safetensors.torch.save_file(tensors, "own/model.safetensors")
"""
# `Shift` does other work when it is traced.
TWO_FACED = """
import torch
from torch import nn

class Shift(nn.Module):
    def forward(self, x):
        return x + (2 if hasattr(x, "_precast_view") else 1)

def net():
    inner = nn.Sequential(nn.ReLU(inplace=True), Shift())
    return nn.Sequential(nn.Linear(256, 256), inner, nn.Linear(256, 256))
"""
TWO_FACED_TABLES = """
[model.net]
python = "kernels.py:net"
dtype = "bf16"

[model.net.method.forward]
signature = "input: bf16[B, 256]"
returns = "y: bf16[B, 256]"
dims = { B = "2..9" }
"""
MAIN = """
#include <stdio.h>
#include <ops.h>

int main(void) {
  ops_net* model = NULL;
  int status = ops_net_open(NULL, "absent", &model);
  puts(ops_last_error());
  ops_net_close(model);
  return status != OPS_RT_BAD_WEIGHTS;
}
"""


def passed(project):
    report = project.json("test", "--device", DEVICE, "--strict", *["--quick"] * (DEVICE == "cpu"))
    return passed_entry_points(report)


def test_the_methods_of_a_class_match_it(project):
    assert passed(project.declare(NET_TABLES, NET)) == ["ops_net_forward", "ops_net_hidden"]


@pytest.mark.extended
def test_a_folder_with_an_older_checkpoint_matches_transformers(project):
    project.write("old/config.json", json.dumps(BERT_CONFIG))
    project.run(sys.executable, "-c", SAVE_OLD_BERT)
    assert passed(project.declare(BERT_TABLES.format("old"), "")) == ["ops_bert_forward"]


@pytest.mark.extended
def test_a_head_that_the_config_unties_has_its_own_weights(project):
    project.run(sys.executable, "-c", SAVE_UNTIED_T5)
    assert passed(project.declare(T5_TABLES, "")) == ["ops_t5_embed", "ops_t5_head"]


@pytest.mark.extended
@pytest.mark.long
def test_rounding_errors_pass_only_while_they_are_like_pytorchs(project):
    assert passed(project.declare(NOISY_TABLES, NOISY.format(0))) == ["ops_net_forward"]
    for tables, shift in [(NOISY_TABLES + "tolerance = 0.03", 0), (NOISY_TABLES, 1)]:
        project.declare(tables, NOISY.format(shift))
        assert (
            "`y` is wrong" in project.tool("test", "--device", DEVICE, "--quick", status=1).stderr
        )


@pytest.mark.extended
def test_a_mismatch_names_the_first_module_that_differs(project):
    project.declare(TWO_FACED_TABLES, TWO_FACED)
    errors = project.tool("test", "--device", DEVICE, "--quick", status=1).stderr
    assert "the first module that differs is `1.1` (Shift)" in errors


@pytest.mark.extended
def test_the_code_of_a_repository_runs_only_if_it_is_trusted(project):
    for name, text in (OWN_CODE | {"config.json": json.dumps(OWN_CONFIG)}).items():
        project.write(f"own/{name}", text)
    project.run(sys.executable, "-c", SAVE_OWN)
    assert "add trust_remote_code" in project.declare(
        OWN_TABLES.replace("true", "false"), ""
    ).error(1)
    assert passed(project.declare(OWN_TABLES, "")) == ["ops_own_forward"]
    project.tool("vendor")
    project.tool("check")
    project.write("own/net.py", OWN_CODE["net.py"].replace("tanh", "sin"))
    assert "own/net.py" in project.tool("check", status=1).stderr


@pytest.mark.extended
@pytest.mark.long
def test_a_method_is_tuned_without_a_checkpoint(project):
    tables = TWO_FACED_TABLES.replace('"2..9" }', '"4096..8192" }\nexamples = [{ B = 8192 }]')
    project.declare(tables, TWO_FACED).tool("tune", env={"LD_LIBRARY_PATH": FAKES})
    results = json.loads((project.folder / "precast-tuning.json").read_text())["results"]
    assert {each["entry"] for each in results} == {"net_forward"}
    assert "stale" not in project.tool("build").stderr
    assert "tuned" in project.tool("inspect").stdout


@pytest.mark.extended
def test_init_writes_a_project_that_builds(project):
    project.write('my "bert"/config.json', json.dumps(BERT_CONFIG))
    project.tool("init", "app", "--model", 'my "bert"')
    manifest = (project.folder / "app/precast.toml").read_text()
    assert '"logits: bf16[B, T, 50]"\ndims = { B = "1..64", T = "1..16" }' in manifest
    # Narrow ranges have one code path, which builds quickly.
    project.write("app/precast.toml", manifest.replace("1..64", "3..4").replace("1..16", "3..4"))
    project.tool("-C", "app", "build")
    sources = ["app/main.cpp", "-Iapp/build/include", "app/build/lib/libops.a", "-ldl"]
    project.run("c++", "-Wall", "-Werror", *sources, "-o", "main")
    errors = project.run(project.folder / "main", "absent", status=1).stderr
    assert "absent: No such file" in errors


@pytest.mark.extended
def test_a_vendored_model_compiles_as_strict_c(project):
    project.declare(NET_TABLES, NET).tool("vendor")
    project.tool("build")
    main = project.write("main.c", MAIN)
    strict = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-Ibuild/include"]
    project.run("cc", *strict, main, "build/lib/libops.a", "-ldl", "-o", "main")
    assert "absent: No such file" in run(project.folder / "main", cwd=project.folder).stdout
    project.tool("check")


@pytest.mark.extended
def test_a_pinned_config_needs_no_hub(project):
    pins = {"nobody/bert@main": {"commit": "0" * 40, "config": json.dumps(BERT_CONFIG)}}
    project.declare(BERT_TABLES.format("nobody/bert"), "").env["HF_HUB_OFFLINE"] = "1"
    assert "`nobody/bert` is not a folder, and cannot be fetched" in project.error(1)
    project.write("precast-models.json", json.dumps({"version": 2, "models": pins}))
    assert "has version 2, and this Precast reads up to 1" in project.error(3)
    project.write("precast-models.json", json.dumps({"version": 1, "models": pins}))
    assert "int ops_bert_forward(void* stream, ops_bert* model, " in project.library().header


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('call = "encode"', 'call = "encod"', "`Net` has no `encod`"),
        ("logits: fp32", "logit: fp32", "`forward` returns no `logit`"),
        ("method.hidden", "method.open", "the model `net` needs the name `net_open` in C"),
        ("init =", 'dtype = "i32"\ninit =', '"bf16", "fp16", "fp32" or "fp64"'),
    ],
    ids=["method", "result", "name", "dtype"],
)
def test_a_mistake_is_named_at_its_line(project, old, new, message):
    errors = project.declare(NET_TABLES.replace(old, new), NET).error(2)
    assert message in errors
    assert errors.startswith("precast.toml:")
