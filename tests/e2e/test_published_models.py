"""Models from the hub, on their real checkpoints, with the manifests that `precast init` writes.

A machine with no network needs the checkpoints in the hub's cache, and HF_HUB_OFFLINE=1.
"""

import re
import sys

import pytest

from harness import DEVICE, ROOT
from harness.project import run
from harness.reports import passed_entry_points

pytestmark = [pytest.mark.extended, pytest.mark.long]
needs_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="it needs a GPU")

MINILM, RESNET = "sentence-transformers/all-MiniLM-L6-v2", "timm/resnet18.a1_in1k"
BERT, SMOLLM = "google-bert/bert-base-uncased", "HuggingFaceTB/SmolLM2-135M-Instruct"
NAMES = (
    MINILM,
    RESNET,
    BERT,
    "openai-community/gpt2",
    "google-t5/t5-small",
    "openai/whisper-tiny",
    "google/vit-base-patch16-224",
    "facebook/dinov2-small",
    "timm/resnet50.a1_in1k",
)
PADDED = """
import torch

def padded(B, T):
    mask = torch.arange(T) < torch.linspace(T, 1, B).round()[:, None]
    return {"input_ids": torch.randint(1000, 2000, (B, T)) * mask, "attention_mask": mask}
"""
# It takes the checkpoint, and a file for each tensor. The last one is the result.
PROGRAM = """
#include <dlfcn.h>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <vector>
#include "ops.h"

template <typename... Arguments>
int driver(const char* name, Arguments... arguments) {
  void* function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

struct Tensor {
  void* data = nullptr;
  template <typename Element> operator Element*() const { return static_cast<Element*>(data); }
};

int main(int count, char** words) {
  ops_net* model = nullptr;
  if (ops_net_open(nullptr, words[1], &model)) return std::cerr << ops_last_error(), 1;
  std::vector<Tensor> t(count - 2);
  std::vector<char> bytes;
  for (int i = 2; i < count; ++i) {
    bytes.resize(std::filesystem::file_size(words[i]));
    std::ifstream(words[i]).read(bytes.data(), bytes.size());
    if (driver("cuMemAlloc_v2", &t[i - 2].data, bytes.size()) ||
        driver("cuMemcpyHtoD_v2", t[i - 2].data, bytes.data(), bytes.size())) return 2;
  }
  if (ops_net_forward(nullptr, model, ARGUMENTS, nullptr, 0))
    return std::cerr << ops_last_error(), 1;
  if (driver("cuMemcpyDtoH_v2", bytes.data(), t.back().data, bytes.size())) return 2;
  std::ofstream(words[count - 1]).write(bytes.data(), bytes.size());
  ops_net_close(model);
}
"""


def checkpoint_of(name):
    import huggingface_hub

    try:
        return huggingface_hub.snapshot_download(
            name, allow_patterns=["config.json", "model.safetensors", "tokenizer*"]
        )
    except OSError as error:
        pytest.skip(f"{name} is not in the hub's cache, and cannot be downloaded: {error}")


@pytest.mark.parametrize("name", NAMES)
def test_it_matches_pytorch(project, name):
    project.tool("init", "app", "--model", checkpoint_of(name))
    manifest = (project.folder / "app/precast.toml").read_text()
    has_mask = "attention_mask" in manifest
    if name == BERT:
        # On a text of one token, two of PyTorch's own bf16 runs that differ in a few last bits have
        # errors up to 2.8 times apart. In fp32, the much stricter tolerance holds.
        manifest = manifest.replace("bf16", "fp32")
    if DEVICE == "cpu":  # the interpreter is slow, so it gets one small call
        batch = 2 if has_mask else 1
        manifest = manifest.replace('B = "1..64"', f'B = "{batch}..{batch}"')
        manifest = re.sub(r'([TU]) = "1\.\.\d+"', r'\1 = "9..9"', manifest)
    project.write("app/inputs.py", PADDED)
    project.write("app/precast.toml", manifest + 'inputs = "inputs.py:padded"\n' * has_mask)
    options = ("--device", DEVICE, "--quick", "--max-blocks", 10**7)
    assert passed_entry_points(project.json("-C", "app", "test", *options)) == ["ops_net_forward"]


@needs_gpu
@pytest.mark.parametrize("name", [MINILM, RESNET])
def test_it_matches_pytorch_from_cpp(project, name):
    import timm
    import torch
    import transformers

    checkpoint = checkpoint_of(name)
    torch.manual_seed(0)
    with torch.no_grad():
        if name == MINILM:
            texts = ["A short one.", "This sentence is longer, so the first one is padded."]
            tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
            batch = tokenizer(texts, padding=True, return_tensors="pt")
            inputs, sizes = [batch.input_ids, batch.attention_mask], batch.input_ids.shape
            expected = transformers.AutoModel.from_pretrained(checkpoint)(*inputs)[0]
        else:
            inputs, sizes = [torch.randn(3, 3, 224, 224).bfloat16()], [3]
            model = timm.create_model("resnet18", checkpoint_path=f"{checkpoint}/model.safetensors")
            expected = model.eval()(inputs[0].float())
    files = [project.folder / str(number) for number in range(len(inputs) + 1)]
    for path, tensor in zip(files, [*inputs, torch.zeros_like(expected).bfloat16()], strict=True):
        tensor.view(torch.uint8).numpy().tofile(path)
    arguments = [f"t[{number}]" for number in range(len(files))] + list(map(str, sizes))
    project.write("call.cpp", PROGRAM.replace("ARGUMENTS", ", ".join(arguments)))
    project.tool("init", "app", "--model", checkpoint)
    project.tool("-C", "app", "build")
    library = ("-Iapp/build/include", "app/build/lib/libops.a", "-ldl")
    project.run("c++", "-std=c++17", "call.cpp", *library, "-o", "call")
    project.run(project.folder / "call", checkpoint, *files)
    result = torch.frombuffer(bytearray(files[-1].read_bytes()), dtype=torch.bfloat16)
    assert torch.dist(result.float(), expected.flatten()) < 0.03 * expected.norm()


@needs_gpu
def test_greedy_tokens_are_those_of_transformers(project):
    import torch
    import transformers

    from harness.engine import Sequences, open_model
    from harness.text_models import TABLES

    checkpoint = checkpoint_of(SMOLLM)
    (project.folder / "checkpoint").symlink_to(checkpoint)
    library = project.declare(TABLES.format("fp32"), "").library()
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    prompt = tokenizer("The history of the printing press begins", return_tensors="pt").input_ids
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    expected = model.generate(prompt, do_sample=False, max_new_tokens=64)[0, prompt.shape[1] :]
    batch = Sequences(library, open_model(library, checkpoint), 1, 128, torch.float32)
    batch.bind_prefill([prompt[0]])()
    assert len(expected) > 16
    for token in expected.tolist():
        batch.sample()
        assert batch.tokens.item() == token
        batch.decode()


@needs_gpu
def test_the_example_chats_with_no_pytorch(project):
    pytest.importorskip("cupy")
    checkpoint = checkpoint_of(SMOLLM)
    project.tool("-C", ROOT / "examples/chat", "build", "--out", project.out)
    project.write("build/python/torch.py", "raise ImportError('the example must not need PyTorch')")
    command = (sys.executable, ROOT / "examples/chat/chat.py", checkpoint)
    question = "What is the capital of France?\n"
    reply = run(*command, env={"PYTHONPATH": project.out / "python"}, stdin=question).stdout
    assert "Paris" in reply
