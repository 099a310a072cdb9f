"""For each exported function: how to make a random call, and how Python makes the same one."""

import gc
import importlib
import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass

import torch
from triton.runtime.autotuner import Autotuner

from harness import ROOT
from harness.gpu import kernels_in

CHUNK = 64


@dataclass
class Case:
    library: str
    name: str
    python: Callable  # from the inputs by name, to the outputs in order
    draw: Callable  # from a random generator, to dimensions and scalars
    tolerance: float = 0
    condition: Callable = lambda arguments: None  # makes random inputs valid, in place
    updates: tuple = ()  # the inputs that `returns` stores the last values in

    def __str__(self):
        return f"{self.library}_{self.name}"


def _size(rng, low, high):
    """Small sizes, round ones and their neighbours are all likely."""
    size = rng.choice([low, rng.randint(low, high), 1 << rng.randint(0, high.bit_length())])
    size = rng.choice([size, size, size // 16 * 16, size + 1, size - 1])
    return min(max(size, low), high)


def _sizes(**ranges):
    def draw(rng):
        def one(choice):
            return _size(rng, *choice) if isinstance(choice, tuple) else rng.choice(choice)

        return {name: one(choice) for name, choice in ranges.items()}

    return draw


def _sometimes_without(name, draw):
    return lambda rng: {**draw(rng), **({name: None} if rng.random() < 0.5 else {})}


def hold_to_first_configurations():
    """A library has each kernel's first legal configuration, so the JIT is limited to it too."""
    for tuner in (found for found in gc.get_objects() if issubclass(type(found), Autotuner)):
        is_ours = tuner.base_fn.__name__ == "accumulate"
        tuner.configs = [c for c in tuner.configs if not is_ours or c.kwargs["BLOCK"] == 64][:1]


def _outside(reference, pick=None, **fixed):
    def call(**inputs):
        module, _, name = reference.partition(":")
        is_new = module not in sys.modules
        function = getattr(importlib.import_module(module), name)
        if is_new:
            hold_to_first_configurations()
        if hasattr(function, "apply"):
            results = function.apply(*inputs.values(), *fixed.values())
        else:
            results = function(**inputs, **fixed)
        return results if pick is None else [results[index] for index in pick]

    return call


def _with_weights(make, **fixed):
    def call(**inputs):
        module = make()
        paths = {path.replace(".", "_"): path for path, _ in module.named_parameters()}
        weights = {path: inputs.pop(name) for name, path in paths.items()}
        return torch.func.functional_call(module, weights, (), {**inputs, **fixed})

    return call


def _ours(name):
    def call(**inputs):
        if "tests_kernels_functions" not in sys.modules:
            kernels_in("tests/kernels/functions")
            hold_to_first_configurations()
        function = getattr(sys.modules["tests_kernels_functions"], name)
        return getattr(function, "apply", function)(*inputs.values())

    return call


def _draw_copies(rng):
    sizes = _sizes(rows=(1, 300), cols=(1, 300))(rng)
    return {**sizes, "pitch": sizes["cols"] + rng.choice([0, 0, 1, 16, 100])}


_VECTOR = _sizes(n=(0, 5000))
_SCALED = _sizes(n=(0, 5000), scale=[2.0, -3.0])
OWN = [
    Case("functions", "scaled_fp16", _ours("scaled"), _SCALED),
    Case("functions", "scaled_i8", _ours("scaled"), _SCALED),
    Case("functions", "chain", _ours("chain"), _SCALED),
    Case("functions", "fills", _ours("fills"), _sizes(n=(0, 5000), value=[0.375], count=[1, -7])),
    Case("functions", "copies", _ours("copies"), _draw_copies),
    Case(
        "functions",
        "views",
        _ours("views"),
        _sometimes_without("again", _sizes(rows=(1, 300), half=(1, 300))),
    ),
    Case(
        "functions",
        "sums",
        _ours("sums"),
        _sizes(rows=(1, 64), cols=(1, 64), wants_columns=[False, True]),
    ),
    Case("functions", "total", _ours("total"), _VECTOR),
    Case("functions", "doubled", _ours("doubled"), _sizes(rows=(1, 500))),
    Case("functions", "persistent_total", _ours("persistent_total"), _sizes(n=(1, 500))),
    Case(
        "functions", "step", _ours("Step"), _sometimes_without("bias", _VECTOR), updates=("other",)
    ),
    Case("functions", "twice_negated", _ours("twice_negated"), _VECTOR),
]


def decoder_layer():
    sys.path.insert(0, str(ROOT / "examples/decoder_layer"))
    with torch.device("meta"):
        return importlib.import_module("layer").DecoderLayer(512, 8, 1408)


def _draw_decoder(rng):
    sizes = _sizes(tokens=(1, 300), start=(0, 300))(rng)
    return {**sizes, "capacity": sizes["tokens"] + sizes["start"] + rng.choice([0, 5])}


def _condition_decoder(arguments):
    for name, tensor in arguments.items():
        if name.endswith("_weight") and tensor.ndim == 2:
            tensor *= tensor.shape[1] ** -0.5


DECODER = Case(
    "decoder", "layer", _with_weights(decoder_layer), _draw_decoder, 1e-2, _condition_decoder
)


def condition_delta_rule(arguments):
    for name in "qk":
        arguments[name].copy_(torch.nn.functional.normalize(arguments[name].float(), dim=-1))
    if "g" in arguments:
        arguments["g"].copy_(torch.nn.functional.logsigmoid(arguments["g"] + 3))
    if "beta" in arguments:
        arguments["beta"].sigmoid_()


def packing(lengths):
    """The sizes and index tables of sequences that are packed end to end."""
    counts = [-(-length // CHUNK) for length in lengths]
    tables = {
        "cu_seqlens": [0, *itertools.accumulate(lengths)],
        "chunk_indices": [(i, chunk) for i, count in enumerate(counts) for chunk in range(count)],
        "chunk_offsets": [0, *itertools.accumulate(counts)],
    }
    tensors = {
        name: torch.tensor(table, dtype=torch.int32, device="cuda")
        for name, table in tables.items()
    }
    return {"T": sum(lengths), "N": len(lengths), "chunks": sum(counts), **tensors}


def _packed(chunk_indices, chunk_offsets, **inputs):
    return _CHUNKED(**inputs)


_CHUNKED = _outside("fla.ops.gated_delta_rule:chunk_gated_delta_rule", output_final_state=True)
_DECODE = _outside(
    "fla.ops.gated_delta_rule:fused_recurrent_gated_delta_rule", output_final_state=True
)
CHUNKED, PACKED, DECODE = FLA = [
    Case(
        "delta",
        "chunked",
        _CHUNKED,
        _sometimes_without("initial_state", _sizes(B=[1, 2], T=(1, 3000))),
        1e-2,
        condition_delta_rule,
    ),
    Case(
        "delta",
        "packed",
        _packed,
        lambda rng: packing([_size(rng, 1, 500) for _ in range(rng.randint(1, 6))]),
        1e-2,
        condition_delta_rule,
    ),
    Case(
        "delta",
        "decode",
        _DECODE,
        _sizes(B=(1, 40), row=[2048, 6144, 6145]),
        1e-2,
        condition_delta_rule,
        ("initial_state",),
    ),
]


def _liger(name, *pick, **fixed):
    return _outside(f"liger_kernel.ops.{name}", pick or None, **fixed)


_NORM = _sizes(rows=(1, 100), cols=(513, 8192), eps=[2**-20])
RMS_NORM, *_ = LIGER = [
    Case(
        "liger",
        "rms_norm",
        _liger("rms_norm:LigerRMSNormFunction"),
        _sizes(rows=(0, 100), cols=(1, 16384), eps=[2**-20]),
        1e-2,
    ),
    Case("liger", "layer_norm", _liger("layer_norm:layer_norm_forward", 0, 2, 3), _NORM, 1e-2),
    Case(
        "liger",
        "swiglu",
        _liger("swiglu:swiglu_forward", 2),
        _sizes(rows=(1, 100), cols=[1000, 11008], gate_multiplier=[1.0, 0.5]),
        1e-2,
    ),
    Case(
        "liger",
        "rope",
        _liger("rope:rope_forward", 0, 1),
        _sizes(B=[1, 2], S=(1, 300)),
        1e-2,
        updates=("q", "k"),
    ),
    Case(
        "liger",
        "softmax",
        _liger("softmax:LigerSoftmaxFunction"),
        _sizes(rows=(1, 100), cols=(513, 8192)),
        1e-5,
    ),
]


def _fla_module(reference, *arguments, **keywords):
    def make():
        module, _, name = reference.partition(":")
        found = getattr(importlib.import_module(module), name)
        hold_to_first_configurations()
        return found(*arguments, **keywords)

    return make


def _group_norm(eps, **inputs):
    return _liger("group_norm:LigerGroupNormFunction", channels=8, groups=2, eps=eps)(**inputs)


def _condition_indices(arguments):
    arguments["indices"].remainder_(arguments["words"])


def _condition_gates(arguments):
    gates = arguments.get("gk", arguments.get("g"))
    gates.copy_(torch.nn.functional.logsigmoid(gates + 3))


def _more(name, python, draw, condition=Case.condition):
    return Case("more", name, python, draw, 1e-2, condition)


_ROWS, _TOKENS = _sizes(rows=(1, 200)), _sizes(T=(64, 500))
_WIDE = _sizes(rows=(1, 200), cols=(1025, 2048), eps=[2**-20])
MORE = [
    _more("geglu", _liger("geglu:LigerGELUMulFunction"), _ROWS),
    _more("add_rms_norm", _liger("fused_add_rms_norm:LigerFusedAddRMSNormFunction"), _WIDE),
    _more("group_norm", _group_norm, _sizes(batch=(1, 9), length=(100, 500), eps=[2**-20])),
    _more("dyt", _liger("dyt:LigerDyTFunction"), _sometimes_without("beta", _ROWS)),
    _more("poly_norm", _liger("poly_norm:LigerPolyNormFunction"), _WIDE),
    _more("relu_squared", _liger("relu_squared:LigerReLUSquaredFunction"), _ROWS),
    _more(
        "mrope",
        _liger("qwen2vl_mrope:LigerQwen2VLMRopeFunction", parts=(16, 24, 24)),
        _sizes(S=(2, 200)),
    ),
    _more(
        "embedding",
        _liger("experimental.embedding:LigerEmbeddingFunction"),
        _sizes(words=(1, 99), batch=(1, 9), length=(1, 99)),
        _condition_indices,
    ),
    _more("l2norm", _outside("fla.modules.l2norm:l2norm"), _TOKENS),
    _more("gated_norm", _with_weights(_fla_module("fla.modules:FusedRMSNormGated", 128)), _TOKENS),
    _more(
        "layer_norm",
        _with_weights(_fla_module("fla.modules:LayerNorm", 1024, bias=True), prenorm=True),
        _TOKENS,
    ),
    _more("swiglu", _outside("fla.modules.activations:SwiGLUFunction"), _TOKENS),
    _more("conv", _outside("fla.modules.conv:causal_conv1d", [0], activation="silu"), _TOKENS),
    _more("rotary", _outside("fla.modules.rotary:rotary_embedding"), _TOKENS),
    _more("token_shift", _outside("fla.modules.token_shift:token_shift"), _TOKENS),
    _more(
        "simple_gla",
        _outside("fla.ops.simple_gla:chunk_simple_gla", [0]),
        _TOKENS,
        _condition_gates,
    ),
    _more("gla", _outside("fla.ops.gla:chunk_gla", [0]), _TOKENS, _condition_gates),
    _more(
        "recurrent_gla", _outside("fla.ops.gla:fused_recurrent_gla", [0]), _TOKENS, _condition_gates
    ),
    _more(
        "delta_rule",
        _outside("fla.ops.delta_rule:chunk_delta_rule", [0]),
        _TOKENS,
        condition_delta_rule,
    ),
    _more("kda", _outside("fla.ops.kda:chunk_kda", [0]), _TOKENS, condition_delta_rule),
    _more("attention", _outside("fla.ops.attn:parallel_attn"), _TOKENS),
]
