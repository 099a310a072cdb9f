"""The methods of a text model for `precast test`, with transformers' own attention and cache."""

import math

import torch
import transformers

from precast.base.user_values import UserValue
from precast.generation import sampling
from precast.generation.paging import PAGE_TOKENS


class PlainTextModel(torch.nn.Module):  # type: ignore[misc]
    """It runs one sequence at a time."""

    def __init__(self, model: UserValue) -> None:
        super().__init__()
        self.model = model
        if model.get_correct_experts_implementation(None) != "eager":
            model.set_experts_implementation("eager")  # it alone has fp64

    def _run(self, tokens: torch.Tensor, past: UserValue) -> torch.Tensor:
        return self.model(input_ids=tokens.long()[None], past_key_values=past).logits[0, -1]

    def _layers_in(self, cache: torch.Tensor) -> list[list[torch.Tensor]]:
        """For each layer, its keys and its values, as [pages, heads, tokens, width]."""
        probe: UserValue = transformers.DynamicCache()
        self._run(cache.new_zeros(1), probe)
        layers = []
        for layer in probe.layers:
            widths = [layer.keys.shape[3], layer.values.shape[3]]
            sizes = (layer.keys.shape[1], PAGE_TOKENS, sum(widths))
            layers.append(list(cache[:, : math.prod(sizes)].unflatten(1, sizes).split(widths, 3)))
            cache = cache[:, math.prod(sizes) :]
        return layers

    def prefill(
        self,
        tokens: torch.Tensor,
        lengths: torch.Tensor,
        positions: torch.Tensor,
        block_table: torch.Tensor,
        cache: torch.Tensor,
    ) -> torch.Tensor:
        layers = self._layers_in(cache)
        sizes = (len(lengths), self.model.get_output_embeddings().weight.shape[0])
        logits = cache.new_zeros(sizes, dtype=torch.promote_types(cache.dtype, torch.float32))
        pieces = tokens[: lengths.sum()].split(lengths.tolist())
        for sequence, (piece, known) in enumerate(zip(pieces, positions.tolist(), strict=True)):
            if known < 0 or len(piece) == 0:
                continue
            places = torch.arange(known + len(piece), device=cache.device)
            page, slot = block_table[sequence, places // PAGE_TOKENS], places % PAGE_TOKENS
            past: UserValue = transformers.DynamicCache()
            for index, layer in enumerate(layers if known else []):
                old = (each[page[:known], :, slot[:known]].transpose(0, 1)[None] for each in layer)
                past.update(*old, index)
            logits[sequence] = self._run(piece, past)
            for (keys, values), new in zip(layers, past.layers, strict=True):
                keys[page, :, slot] = new.keys[0].transpose(0, 1)
                values[page, :, slot] = new.values[0].transpose(0, 1)
            positions[sequence] += len(piece)
        return logits

    def decode(
        self,
        tokens: torch.Tensor,
        positions: torch.Tensor,
        block_table: torch.Tensor,
        cache: torch.Tensor,
    ) -> torch.Tensor:
        return self.prefill(tokens, torch.ones_like(tokens), positions, block_table, cache)

    def sample(
        self,
        logits: torch.Tensor,
        temperature: torch.Tensor,
        top_k: torch.Tensor,
        top_p: torch.Tensor,
        seeds: torch.Tensor,
        positions: torch.Tensor,
    ) -> torch.Tensor:
        """PyTorch cannot draw the same random numbers, so only greedy choices are its own."""
        drawn = sampling.sample(logits, [temperature, top_k, top_p, seeds, positions], False)
        return drawn.where(temperature > 0, logits.argmax(1).int())
