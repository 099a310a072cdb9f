"""Times text generation with the sizes of Llama, and random weights. It needs a GPU.

Usage: decoding.py [NAME...], where a name is 1b, 8b, 8b-int8, 8b-fp8 or 8b-int4. The word `alone`
leaves out the peer, which is transformers with a static cache, torch.compile and CUDA graphs. The
word `timeline` also prints when each kernel of one token runs.
"""

import statistics
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import torch
import transformers

from harness import text_models
from harness.engine import Sequences, open_from_device
from harness.project import Project

SIZES = {
    "1b": {
        "hidden_size": 2048,
        "intermediate_size": 8192,
        "num_hidden_layers": 16,
        "tie_word_embeddings": True,
    },
    "8b": {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32},
}
NAMES = ("1b", "8b", "8b-int8", "8b-fp8", "8b-int4")
NOMINAL_BANDWIDTH = {"H100": 3.35e12, "H200": 4.8e12}
CONTEXT, PROMPT, STEPS = 512, 2048, 32
METHODS = """
[model.chat.method.prefill]
dims = { N = "512..16384", B = "1..32" }
examples = [{ N = 2048, B = 1 }]
[model.chat.method.decode]
dims = { B = "1..32" }
requires = "B == 1 or B == 32"
examples = [{ B = 32 }]
"""


def config_of(name: str) -> Any:
    common = {"vocab_size": 128256, "num_attention_heads": 32, "num_key_value_heads": 8}
    return transformers.LlamaConfig(
        **SIZES[name[:2]],
        **common,
        max_position_embeddings=8192,
        architectures=["LlamaForCausalLM"],
    )


def build(folder: Path, name: str) -> Any:
    project = Project(folder / name, folder / "cache")
    config_of(name).save_pretrained(project.folder / "checkpoint")
    quantize = f'quantize = "{name[3:]}"\n' if name[3:] else ""
    return project.declare(text_models.TABLES.format("bf16") + quantize + METHODS, "").library()


def microseconds(reset: Callable[[], Any], step: Callable[[], Any], steps: int) -> float:
    """Returns the median of five turns, which follow one that warms up."""
    times = []
    for _ in range(6):
        begin, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        reset()
        begin.record()
        for _ in range(steps):
            step()
        end.record()
        end.synchronize()
        times.append(begin.elapsed_time(end) * 1000 / steps)
    return statistics.median(times[1:])


def print_timeline(step: Callable[[], Any]) -> None:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        step()
        torch.cuda.synchronize()
    kernels = [each for each in profile.events() if each.device_type.name == "CUDA"]
    kernels.sort(key=lambda each: each.time_range.end)
    before = origin = min(each.time_range.start for each in kernels)
    for each in kernels:
        start, end = each.time_range.start, each.time_range.end
        span = f"{start - origin:8.1f} to {end - origin:8.1f} µs"
        print(f"  {span}, {end - before:6.1f} later: {each.name}")
        before = end


def ours(library: Any, handle: Any, batch: int, shows_timeline: bool) -> float:
    sequences = Sequences(library, handle, batch, CONTEXT + STEPS + 1, torch.bfloat16)
    sequences.bind_prefill([torch.randint(128256, (CONTEXT,)) for _ in range(batch)])()
    sequences.temperature.fill_(0.7), sequences.top_k.fill_(50), sequences.top_p.fill_(0.9)

    def step() -> None:
        sequences.sample()
        sequences.decode()

    time = microseconds(partial(sequences.positions.fill_, CONTEXT), step, STEPS)
    if not sequences.logits.isfinite().all():
        raise SystemExit("error: the logits are not finite")
    if shows_timeline:
        print_timeline(step)
    return time


def our_prompt(
    library: Any, handle: Any, model: Any, is_exact: bool, shows_timeline: bool
) -> float:
    tokens = torch.randint(128256, (PROMPT,), device="cuda")
    sequences = Sequences(library, handle, 1, PROMPT, torch.bfloat16)
    prefill = sequences.bind_prefill([tokens])
    time = microseconds(sequences.positions.zero_, prefill, 1)
    expected = model(tokens[None], logits_to_keep=1).logits[0].float()
    if is_exact and not torch.dist(sequences.logits, expected) < 0.15 * expected.norm():
        raise SystemExit("error: the logits are not those of transformers")
    if shows_timeline:
        sequences.positions.zero_()
        print_timeline(prefill)
    return time


def theirs(model: Any, batch: int, length: int) -> float:
    """The whole step is one graph. It picks tokens greedily, which is faster than sampling."""
    known = CONTEXT if length == 1 else 0
    cache = transformers.StaticCache(model.config, max_cache_len=max(CONTEXT + 2 * STEPS, length))
    model(
        torch.randint(128256, (batch, CONTEXT), device="cuda"),
        past_key_values=cache,
        logits_to_keep=1,
    )
    tokens = torch.randint(128256, (batch, length), device="cuda")

    @torch.compile(dynamic=False)
    def step() -> None:
        tokens.copy_(model(tokens, past_key_values=cache, logits_to_keep=1).logits.argmax(2))

    def reset() -> None:
        for layer in cache.layers:
            layer.cumulative_length.fill_(known)

    reset(), step(), reset()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return microseconds(reset, graph.replay, STEPS if length == 1 else 1)


def bytes_of_a_token(model: Any) -> int:
    """The weights but for the embedding, of which one row is read, and the cache."""
    weights = sum(
        each.nbytes for part in (model.model.layers, model.lm_head) for each in part.parameters()
    )
    config = model.config
    return (
        weights
        + 4 * config.num_hidden_layers * config.num_key_value_heads * config.head_dim * CONTEXT
    )


@torch.no_grad()
def measure(name: str, library: Any, words: list[str]) -> None:
    with torch.device("cuda"):
        model = transformers.AutoModelForCausalLM.from_config(
            config_of(name), dtype=torch.bfloat16
        ).eval()
    handle, is_plain = open_from_device(library, "chat", model.state_dict()), name in SIZES
    shows = "timeline" in words
    times = {
        (1, 1): ours(library, handle, 1, shows),
        (32, 1): ours(library, handle, 32, shows),
        (1, PROMPT): our_prompt(library, handle, model, is_plain, shows),
    }
    library.chat_close(handle)
    bandwidth = next(
        (v for k, v in NOMINAL_BANDWIDTH.items() if k in torch.cuda.get_device_name()), 0
    )
    for (batch, length), time in times.items():
        line = f"{name}, {batch} x {length} tokens: {time:.0f} µs"
        if is_plain and batch * length == 1 and bandwidth:
            line += f", {bytes_of_a_token(model) / time * 1e6 / bandwidth:.1%} of the bandwidth"
        if is_plain and "alone" not in words:
            line += f", {theirs(model, batch, length) / time:.2f} times the peer's speed"
        print(line, flush=True)


def main(words: list[str]) -> None:
    names = [word for word in words if word in NAMES] or NAMES
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        libraries = list(pool.map(partial(build, Path(folder)), names))
    print(torch.cuda.get_device_name())
    for name, library in zip(names, libraries, strict=True):
        measure(name, library, words)


if __name__ == "__main__":
    main(sys.argv[1:])
