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
from typing import Any, NamedTuple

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
SHAPES = ((1, 1), (32, 1), (1, PROMPT))  # the batch, and the new tokens of each sequence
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


class Side(NamedTuple):
    reset: Callable[[], Any]
    step: Callable[[], Any]


def microseconds(sides: list[Side], steps: int) -> list[float]:
    """Returns each side's median of five turns, which follow one that warms up.

    The sides take turns, because a GPU at its power limit slows down after earlier work.
    """
    times: list[list[float]] = [[] for _ in sides]
    for _ in range(6):
        for side, own in zip(sides, times, strict=True):
            begin, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            side.reset()
            begin.record()
            for _ in range(steps):
                side.step()
            end.record()
            end.synchronize()
            own.append(begin.elapsed_time(end) * 1000 / steps)
    return [statistics.median(own[1:]) for own in times]


def print_timeline(side: Side) -> None:
    side.reset(), torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        # The profiler makes a launch slow, so the GPU waits until the whole step is queued.
        torch.cuda._sleep(20_000_000)
        side.step()
        torch.cuda.synchronize()
    kernels = [each for each in profile.events() if each.device_type.name == "CUDA"]
    kernels = sorted(kernels, key=lambda each: each.time_range.end)[1:]
    before = origin = min(each.time_range.start for each in kernels)
    for each in kernels:
        start, end = each.time_range.start, each.time_range.end
        span = f"{start - origin:8.1f} to {end - origin:8.1f} µs"
        print(f"  {span}, {end - before:6.1f} later: {each.name}")
        before = end


def our_step(library: Any, handle: Any, batch: int) -> Side:
    sequences = Sequences(library, handle, batch, CONTEXT + STEPS + 1, torch.bfloat16)
    sequences.bind_prefill([torch.randint(128256, (CONTEXT,)) for _ in range(batch)])()
    sequences.temperature.fill_(0.7), sequences.top_k.fill_(50), sequences.top_p.fill_(0.9)

    def step() -> None:
        sequences.sample()
        sequences.decode()

    step()
    if not sequences.logits.isfinite().all():
        raise SystemExit("error: the logits are not finite")
    return Side(partial(sequences.positions.fill_, CONTEXT), step)


def our_prompt(library: Any, handle: Any, model: Any, is_exact: bool) -> Side:
    tokens = torch.randint(128256, (PROMPT,), device="cuda")
    sequences = Sequences(library, handle, 1, PROMPT, torch.bfloat16)
    prefill = sequences.bind_prefill([tokens])
    prefill()
    expected = model(tokens[None], logits_to_keep=1).logits[0].float()
    if is_exact and not torch.dist(sequences.logits, expected) < 0.15 * expected.norm():
        raise SystemExit("error: the logits are not those of transformers")
    return Side(sequences.positions.zero_, prefill)


def theirs(model: Any, batch: int, length: int) -> Side:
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
    return Side(reset, lambda kept=step: graph.replay())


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
    bandwidth = next(
        (v for k, v in NOMINAL_BANDWIDTH.items() if k in torch.cuda.get_device_name()), 0
    )
    for batch, length in SHAPES:
        if length == 1:
            sides = [our_step(library, handle, batch)]
        else:
            sides = [our_prompt(library, handle, model, is_plain)]
        if is_plain and "alone" not in words:
            sides.append(theirs(model, batch, length))
        time, *peers = microseconds(sides, STEPS if length == 1 else 1)
        line = f"{name}, {batch} x {length} tokens: {time:.0f} µs"
        if is_plain and batch * length == 1 and bandwidth:
            line += f", {bytes_of_a_token(model) / time * 1e6 / bandwidth:.1%} of the bandwidth"
        line += "".join(f", {peer / time:.2f} times the peer's speed" for peer in peers)
        print(line, flush=True)
        if "timeline" in words:
            print_timeline(sides[0])
    library.chat_close(handle)


def main(words: list[str]) -> None:
    names = [word for word in words if word in NAMES] or NAMES
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        libraries = list(pool.map(partial(build, Path(folder)), names))
    print(torch.cuda.get_device_name())
    for name, library in zip(names, libraries, strict=True):
        measure(name, library, words)


if __name__ == "__main__":
    main(sys.argv[1:])
