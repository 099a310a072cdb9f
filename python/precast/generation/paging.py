"""Writes a call's keys and values to the caller's paged cache, and attends to that cache."""

import math
from dataclasses import dataclass

import torch
import triton

from precast.base.user_values import UserValue
from precast.generation.attention_kernel import paged_attention

PAGE_TOKENS = 16
MOST_SEQUENCES = 1024
_MOST_SPLITS = 32


@dataclass(frozen=True)
class Layer:
    scale: float
    soft_cap: float
    window: int  # 0 if a token sees all those before it


class Step:
    """One call of a model. Its tokens are those of all its sequences, one after another.

    `known` has the number of tokens that each sequence has in the cache, or -1 if it is idle. With
    no `lengths`, each sequence has one new token.
    """

    def __init__(
        self,
        count: int,
        lengths: torch.Tensor | None,
        known: torch.Tensor,
        table: torch.Tensor,
        cache: torch.Tensor,
        starts_early: bool,
    ) -> None:
        self._known, self._table, self._cache, self._starts_early = (
            known,
            table,
            cache,
            starts_early,
        )
        self.used_elements = 0  # of each page, by the layers so far
        token = torch.arange(count, dtype=torch.int32, device=known.device)
        self.ends: UserValue = None
        sequence, offset, is_real = token, 0, known >= 0
        if lengths is not None:
            self.ends = lengths.cumsum(0, dtype=torch.int32)
            sequence = (self.ends <= token[:, None]).sum(1).clamp(max=known.shape[0] - 1)
            known, offset = known[sequence], token - (self.ends - lengths)[sequence]
            is_real = (known >= 0) & (token < self.ends[-1])
        self.positions = known.clamp(0, 1 << 30) + offset
        column = self.positions // PAGE_TOKENS
        page = table[sequence, column.clamp(max=table.shape[1] - 1)]
        # A generated kernel writes nothing at an index that is too large.
        is_real &= (column < table.shape[1]) & (page >= 0)
        self._pages, self._slots = page.where(is_real, cache.shape[0]), self.positions % PAGE_TOKENS

    def attend(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, layer: Layer
    ) -> torch.Tensor:
        """Each tensor is [tokens, heads, width]."""
        (tokens, heads, width), (_, key_heads, value_width) = query.shape, value.shape
        sizes = (key_heads, PAGE_TOKENS, width + value_width)
        own = self._cache[:, self.used_elements :][:, : math.prod(sizes)]
        self.used_elements += math.prod(sizes)
        query = query.contiguous()
        keys, values = own.unflatten(1, sizes).split([width, value_width], 3)
        # The values go first, so that the kernel that computes them can also store them.
        values[self._pages, :, self._slots] = value
        keys[self._pages, :, self._slots] = key

        sequences, is_decoding = self._known.shape[0], self.ends is None
        group = triton.next_power_of_2(heads // key_heads)
        widths = [max(triton.next_power_of_2(each), 16) for each in (width, value_width)]
        is_narrow = max(widths) * query.element_size() <= 256
        rows = max(16 if is_decoding else 64 if is_narrow else 32, group)
        options: dict[str, object] = {"launch_pdl": True} if self._starts_early else {}
        # Tiles of 128 rows load the keys half as often. With 128 registers for each thread, two of
        # them fit on one of Hopper's multiprocessors.
        is_hopper = torch.version.hip is None and torch.cuda.get_device_capability()[0] == 9
        if is_hopper and not is_decoding and is_narrow and max(widths) == 128:
            rows = max(128, group)
            options |= {"num_warps": 8, "maxnreg": 128}
        if is_decoding:
            processors = torch.cuda.get_device_properties(query.device).multi_processor_count
            splits = torch.sym_max(
                torch.sym_min(processors // (sequences * key_heads), _MOST_SPLITS), 1
            )
            grid = (sequences * key_heads, splits)
            out = query.new_empty(tokens, heads, splits, value_width + 4, dtype=torch.float32)
        else:
            grid = ((tokens // (rows // group) + sequences) * key_heads, 1)
            out = query.new_empty(tokens, heads, value_width)
        # Half of the stages go to loading the numbers of the pages. One sequence has no pipeline:
        # its shared memory would shrink the L1 cache for all the products that overlap after it.
        stages = 3 if not is_decoding else 1 if tokens == 1 else 5
        has_tf32 = query.dtype == torch.float32 and torch.version.hip is None
        paged_attention[grid](
            *(query, own, self._table, self._known, self.ends, out),
            *(sequences, tokens, self._table.shape[1], self._cache.shape[0], grid[1]),
            *(layer.scale, layer.soft_cap, layer.window, heads, key_heads, width, value_width),
            *(PAGE_TOKENS, self._cache.shape[1], MOST_SEQUENCES),
            *(rows, group, 64 if is_narrow else 32, *widths, "tf32x3" if has_tf32 else "ieee"),
            self._starts_early,
            num_stages=stages if is_narrow and torch.version.hip is None else 1,
            **options,
        )
        return _joined(out, value_width).to(query.dtype) if is_decoding else out


def _joined(parts: torch.Tensor, width: int) -> torch.Tensor:
    """The peaks and masses are repeated along each row, so that this is one kernel."""
    totals = parts[..., :width]
    peaks, masses = (parts[..., width + each, None].expand_as(totals) for each in (0, 1))
    peak = peaks.amax(2, keepdim=True)
    decays = (peaks - peak.where(peak != -math.inf, 0)).exp2()
    mass = (masses * decays).sum(2)
    return (totals * decays).sum(2) / mass.where(mass != 0, 1)
