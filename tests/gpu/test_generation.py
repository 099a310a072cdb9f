"""Text models, from a prompt through many steps, against transformers."""

import json
import sys
from functools import partial

import pytest
import torch

from harness import PREBUILT, ROOT, text_models
from harness.engine import Sequences, open_model
from harness.gpu import assert_near, assert_same_bits, prebuilt
from harness.project import run


def opened(folder, name, kind):
    """Returns a function that makes a batch for the model of that name."""
    text_models.save(folder, kind)
    library = prebuilt("text")
    return partial(Sequences, library, open_model(library, folder, name), name=name)


def original(folder, dtype=torch.float32):
    import transformers

    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).cuda()


def assert_follows(make_batch, reference, lengths, dtype, tolerance):
    """The prompts are fed in two pieces, and 64 greedy steps follow."""
    texts = [torch.randint(211, (length,)).cuda() for length in lengths]
    batch = make_batch(len(texts), max(lengths) + 64, dtype)
    batch.bind_prefill([text[:20] for text in texts])()
    batch.bind_prefill([text[20:] for text in texts])()
    logits, picked = [batch.logits.clone()], []
    for _ in range(64):
        batch.sample()
        batch.decode()
        picked.append(batch.tokens.clone())
        logits.append(batch.logits.clone())
    logits, picked = torch.stack(logits, 1), torch.stack(picked, 1)
    assert torch.equal(picked, logits[:, :-1].argmax(2))
    assert batch.positions.tolist() == [length + 64 for length in lengths]
    for text, new, ours in zip(texts, picked, logits, strict=True):
        with torch.no_grad():
            theirs = reference(torch.cat([text, new])[None]).logits[0, len(text) - 1 :]
        assert_near(ours, theirs, tolerance)


@pytest.mark.parametrize("kind", text_models.ARCHITECTURES)
def test_logits_match_over_a_prompt_and_64_steps(tmp_path, kind):
    make_batch = opened(tmp_path, kind, kind)
    for lengths in ([21, 150, 47], [70]):
        assert_follows(make_batch, original(tmp_path), lengths, torch.float32, 1e-4)


@pytest.mark.parametrize("kind", ["int8", "fp8", "int4"])
def test_quantised_weights(tmp_path, kind):
    sys.path.append(str(ROOT / "python"))
    from precast.generation.quantization import round_weights

    make_batch = opened(tmp_path, kind, "qwen3")
    reference = original(tmp_path, torch.bfloat16).float()
    round_weights(reference, kind)
    for lengths in ([21, 150, 47], [70]):
        assert_follows(make_batch, reference, lengths, torch.bfloat16, 0.025)


def test_dependent_launch_changes_no_bit(tmp_path):
    results = []
    for name in ("overlapping", "in_order"):
        batch = opened(tmp_path, name, "llama")(1, 200, torch.bfloat16)
        batch.temperature.fill_(1)
        batch.bind_prefill([torch.arange(100)])()
        total = torch.zeros_like(batch.logits, dtype=torch.int64)
        for _ in range(100):
            batch.positions.fill_(100)
            batch.seeds += 1
            for _ in range(100):
                batch.sample()
                batch.decode()
            total += batch.logits.view(torch.int32)
        assert batch.logits.isfinite().all()
        results.append(total)
    assert_same_bits(*results)


def test_a_page_or_a_position_out_of_range_stays_inside_the_cache(tmp_path):
    batch = opened(tmp_path, "overlapping", "llama")(3, 64, torch.bfloat16)
    batch.bind_prefill([torch.arange(20)] * 3)()
    table = batch.table.clone()
    for page, position in [(-1, 64), (len(batch.cache), 2**31 - 1), (2**31 - 1, 1000)]:
        batch.table.copy_(table)[0, 1] = page
        batch.positions.copy_(torch.tensor([20, position, 20]))
        before = batch.whole.clone()
        batch.decode()
        changed = (batch.whole.view(torch.int16) != before.view(torch.int16)).any(1)
        assert set((changed.nonzero()[:, 0] - 1).tolist()) <= {table[2, 1].item()}
        assert batch.logits[:2].isnan().all()
        assert batch.logits[2].isfinite().all()


def test_the_sanitizer_finds_nothing():
    """It watches plain and quantised weights, and pages that are out of range."""
    tests = [
        f"{__file__}::test_a_page_or_a_position_out_of_range_stays_inside_the_cache",
        f"{__file__}::test_quantised_weights[int4]",
    ]
    env = {"PYTORCH_NO_CUDA_MEMORY_CACHING": 1}  # so that each tensor is an allocation of its own
    program = (sys.executable, "-m", "pytest", "-q", *tests)
    output = run("compute-sanitizer", "--error-exitcode=1", *program, env=env).stdout
    assert "2 passed" in output
    assert "ERROR SUMMARY: 0 errors" in output


def test_the_example_generates_from_cpp(tmp_path):
    import transformers

    [pin] = json.loads((ROOT / "examples/chat/precast-models.json").read_text())["models"].values()
    config = transformers.LlamaConfig(**json.loads(pin["config"]) | {"initializer_range": 0.02})
    with torch.device("cuda"):
        transformers.LlamaForCausalLM(config).bfloat16().save_pretrained(tmp_path)
    printed = run(PREBUILT / "bin/chat", tmp_path, 12, *range(30)).stdout
    library = prebuilt("lm")
    make_batch = partial(Sequences, library, open_model(library, tmp_path))
    reference = original(tmp_path, torch.bfloat16).float()
    assert_follows(make_batch, reference, [21, 150, 47], torch.bfloat16, 0.05)
    batch = make_batch(1, 48, torch.bfloat16)
    batch.bind_prefill([torch.arange(30)])()
    for token in printed.split():
        batch.sample()
        assert batch.tokens.item() == int(token)
        batch.decode()
    assert len(printed.split()) == 12
