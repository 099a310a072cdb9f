"""Gives an unedited language model of transformers the methods `prefill`, `decode` and `sample`.

The model gets its attention from transformers' `AttentionInterface`, and that attention keeps the
keys and values. To the model, each call is one sequence of new tokens, with their own positions.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import NoReturn

import torch
import transformers
from transformers import cache_utils

from precast.base.failures import Failure
from precast.base.user_values import UserValue
from precast.generation import paging, sampling

Attend = Callable[[torch.Tensor, torch.Tensor, torch.Tensor, paging.Layer], torch.Tensor]
_IMPLEMENTATION = "precast"
# transformers passes these to every attention, and they do not change its result.
_IGNORED = {"dropout", "position_ids", "use_cache", "cache_position", "sliding_window", "is_causal"}


def _refuse(why: str) -> NoReturn:
    hint = "without `task`, its `forward` can still be a method; see docs/reference/models.md"
    raise Failure("refused", f"this model cannot generate text with a paged cache: {why}", hint)


def _windows_of(model: UserValue) -> list[int]:
    """For each layer, the length of its sliding window, or 0."""
    if model.config.is_encoder_decoder or not model.can_generate():
        _refuse(f"`{type(model).__name__}` is not a causal language model")
    kinds = getattr(model.config.get_text_config(decoder=True), "layer_types", None) or []
    if other := set(kinds) - {"full_attention", "sliding_attention"}:
        _refuse(f"it has a layer of the type `{min(other)}`")
    layers = transformers.DynamicCache(config=model.config).layers
    plain = (cache_utils.DynamicLayer, cache_utils.DynamicSlidingWindowLayer)
    if getattr(model, "_is_stateful", False) or any(type(each) not in plain for each in layers):
        _refuse("it keeps other state than keys and values")
    if not model._supports_attention_backend:
        _refuse("its attention cannot be replaced")
    return [getattr(each, "sliding_window", 0) for each in layers]


@contextlib.contextmanager
def attending(model: UserValue, attend: Attend) -> Iterator[None]:
    """Each layer of the model calls `attend` meanwhile, with tensors [tokens, heads, width]."""
    windows = _windows_of(model)[::-1]

    def attention(
        module: UserValue,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        attention_mask: torch.Tensor | None = None,
        scaling: float | None = None,
        softcap: float | None = None,
        **others: object,
    ) -> tuple[torch.Tensor, None]:
        given = {name for name, each in others.items() if each is not None and each is not False}
        if unknown := given - _IGNORED:
            _refuse(f"its attention takes `{min(unknown)}`")
        if attention_mask is not None or not getattr(module, "is_causal", True):
            _refuse("its attention has a mask of its own, or is not causal")
        if not windows:
            _refuse("it has more attentions than layers")
        scale = query.shape[-1] ** -0.5 if scaling is None else scaling
        if scale <= 0:
            _refuse("its attention has a scale that is not positive")
        layer = paging.Layer(float(scale), float(softcap or 0), windows.pop())
        query, key, value = (each[0].transpose(0, 1) for each in (query, key, value))
        return attend(query, key, value, layer)[None], None

    transformers.AttentionInterface.register(_IMPLEMENTATION, attention)
    yield
    if windows:
        _refuse("it has fewer attentions than layers")


def use_own_attention(model: UserValue) -> None:
    model.config._attn_implementation = _IMPLEMENTATION
    model.config._experts_implementation = "batched_mm"  # its sizes do not depend on the routing


class TextModel(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: UserValue, starts_early: bool) -> None:
        super().__init__()
        use_own_attention(model)
        self.model, self._starts_early = model, starts_early
        self._last_tokens: torch.Tensor | None = None
        model.get_output_embeddings().register_forward_pre_hook(self._keep_last_tokens)

    def _keep_last_tokens(self, head: object, given: tuple[torch.Tensor]) -> torch.Tensor:
        return given[0] if self._last_tokens is None else given[0][:, self._last_tokens]

    def _logits(self, tokens: torch.Tensor, step: paging.Step) -> torch.Tensor:
        inputs = {"input_ids": tokens.long()[None], "position_ids": step.positions.long()[None]}
        with attending(self.model, step.attend):
            return self.model(**inputs, use_cache=False).logits[0].float()

    def prefill(
        self,
        tokens: torch.Tensor,
        lengths: torch.Tensor,
        positions: torch.Tensor,
        block_table: torch.Tensor,
        cache: torch.Tensor,
    ) -> torch.Tensor:
        assert lengths.shape[0] <= paging.MOST_SEQUENCES, "there are too many sequences"
        lengths = lengths.clamp(0, tokens.shape[0])
        step = paging.Step(
            tokens.shape[0], lengths, positions, block_table, cache, self._starts_early
        )
        self._last_tokens = step.ends.long() - 1
        try:
            logits = self._logits(tokens, step)
        finally:
            self._last_tokens = None
        has_logits = (lengths > 0) & (positions >= 0)
        positions += lengths.where(positions >= 0, 0)
        return logits.where(has_logits[:, None], 0)

    def decode(
        self,
        tokens: torch.Tensor,
        positions: torch.Tensor,
        block_table: torch.Tensor,
        cache: torch.Tensor,
    ) -> torch.Tensor:
        # One sequence gets a code path of its own, in which every product is with a vector.
        count = 1 if tokens.shape[0] == 1 else tokens.shape[0]
        step = paging.Step(count, None, positions, block_table, cache, self._starts_early)
        logits = self._logits(tokens, step).where(positions[:, None] >= 0, 0)
        positions += positions >= 0
        return logits

    def sample(
        self,
        logits: torch.Tensor,
        temperature: torch.Tensor,
        top_k: torch.Tensor,
        top_p: torch.Tensor,
        seeds: torch.Tensor,
        positions: torch.Tensor,
    ) -> torch.Tensor:
        settings = [temperature, top_k, top_p, seeds, positions]
        return sampling.sample(logits, settings, self._starts_early)
