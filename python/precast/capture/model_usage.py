"""Finds the sizes of a model's inputs and results, by calling it with no data."""

import json
from collections.abc import Mapping

import torch
from torch._subclasses import FakeTensorMode

from precast.base import constants
from precast.base.failures import Failure
from precast.base.user_values import UserValue
from precast.capture import modules, pretrained
from precast.messages import trace
from precast.messages.models import Argument, Describe, Dimension, MeasureText, TextSizes, Usage

# A size of the result belongs to a dimension if it follows that dimension through both calls.
_TRIALS = {"B": (2, 3), "T": (7, 11), "U": (5, 6)}
_BY_HAND = "write its [model] table by hand; see docs/reference/models.md"


def _inputs_of_transformers(module: UserValue) -> list[Argument]:
    config, name = module.config, module.main_input_name
    if name == "input_ids":
        inputs = [Argument(each, "i64", ["B", "T"]) for each in (name, "attention_mask")]
    elif name == "pixel_values":
        side = getattr(config, "image_size", 224)
        sides = side if isinstance(side, list | tuple) else [side, side]
        sizes = ["B", getattr(config, "num_channels", 3), *sides]
        inputs = [Argument(name, "bf16", list(map(str, sizes)))]
    elif name == "input_features" and hasattr(config, "num_mel_bins"):
        frames = 2 * config.max_source_positions
        inputs = [Argument(name, "bf16", ["B", str(config.num_mel_bins), str(frames)])]
    else:
        raise Failure("refused", f"the shape of this model's `{name}` is not known", _BY_HAND)
    if config.is_encoder_decoder:
        inputs.append(Argument("decoder_input_ids", "i64", ["B", "U"]))
    return inputs


def _first_result(
    module: UserValue, inputs: list[Argument], trial: int, **options: object
) -> tuple[str, UserValue]:
    def blank(each: Argument) -> torch.Tensor:
        sizes = [_TRIALS[size][trial] if size in _TRIALS else int(size) for size in each.sizes]
        return torch.ones(sizes, dtype=constants.torch_dtype(each.type))

    with FakeTensorMode() as mode, torch.no_grad():
        for _, table, key in list(modules.slots_of(module)):
            table[key] = torch.empty(table[key].shape, dtype=table[key].dtype)
        mode.allow_non_fake_inputs = True
        result = module(**{each.name: blank(each) for each in inputs}, **options)
    return next(iter(result.items())) if isinstance(result, Mapping) else ("y", result)


def _longest(config: UserValue) -> int:
    names = ("max_target_positions", "max_position_embeddings")
    limits = [getattr(config, name, None) or 512 for name in names]
    return min(512, *(limit for limit in limits if limit > 0))


def describe(request: Describe) -> Usage:
    model = trace.Model("forward", request.config, type="bf16")
    make = pretrained.of_timm if request.is_of_timm else pretrained.of_transformers
    module: UserValue = modules.with_real_buffers(lambda: make(model)).eval()
    if request.is_of_timm:
        image = json.loads(request.config)["pretrained_cfg"]["input_size"]
        inputs = [Argument("x", "bf16", ["B", *map(str, image)])]
    else:
        inputs = _inputs_of_transformers(module)
    try:
        (name, first), (_, second) = (_first_result(module, inputs, trial) for trial in (0, 1))
        names = {sizes: dimension for dimension, sizes in _TRIALS.items()}
        pairs = zip(first.shape, second.shape, strict=True)
        sizes = [str(a) if a == b else names[a, b] for a, b in pairs]
    except Exception as error:
        message = "the shape of this model's result cannot be found"
        raise Failure("refused", message, _BY_HAND, f"{type(error).__name__}: {error}") from None
    used = dict.fromkeys(size for each in inputs for size in each.sizes if size in _TRIALS)
    dimensions = [Dimension(each, 64 if each == "B" else _longest(module.config)) for each in used]
    return Usage(inputs, Argument(name, constants.short_name(first.dtype) or "", sizes), dimensions)


def measure_text(request: MeasureText) -> TextSizes:
    from precast.generation import paging, text_model  # this imports Triton

    model = trace.Model("", request.config, request.class_name, request.type, code=request.code)
    module: UserValue = modules.with_real_buffers(lambda: pretrained.of_transformers(model)).eval()
    widths: list[int] = []

    def attend(
        query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, layer: object
    ) -> torch.Tensor:
        widths.append(key[0].numel() + value[0].numel())
        return query.new_empty(*query.shape[:2], value.shape[2])

    text_model.use_own_attention(module)
    inputs = [Argument(name, "i64", ["1", "T"]) for name in ("input_ids", "position_ids")]
    with text_model.attending(module, attend):
        _, logits = _first_result(module, inputs, 0, use_cache=False)
    dtype = pretrained.class_and_options(model)[2]
    elements = sum(widths) * paging.PAGE_TOKENS
    sizes = {"vocabulary": logits.shape[-1], "page_tokens": paging.PAGE_TOKENS}
    sizes |= {"page_elements": elements, "page_bytes": elements * dtype.itemsize}
    return TextSizes(constants.short_name(dtype) or "", sizes)
