"""Drives the methods of a text model on a GPU, as an engine does."""

import ctypes
import re

import torch


class Sequences:
    """A batch of sequences, each with room for `tokens` in pages that are shuffled."""

    def __init__(self, library, model, batch, tokens, dtype, name="chat"):
        self.library, self.model, self.batch, self._name = library, model, batch, name
        macros = re.findall(rf"#define \w+_{name.upper()}_(\w+) (\d+)", library.header)
        sizes = {macro: int(value) for macro, value in macros}
        width = -(-tokens // sizes["PAGE_TOKENS"])
        with torch.device("cuda"):
            # The first and the last page are not the library's, so that a stray write shows.
            self.whole = torch.full(
                (batch * width + 3, sizes["PAGE_ELEMENTS"]), torch.nan, dtype=dtype
            )
            self.cache = self.whole[1:-1]
            self.table = torch.randperm(batch * width).int().view(batch, width)
            self.tokens, self.positions = (torch.zeros(batch, dtype=torch.int32) for _ in range(2))
            self.logits = torch.empty(batch, sizes["VOCABULARY"])
            self.temperature, self.top_p = torch.zeros(batch), torch.ones(batch)
            self.top_k, self.seeds = torch.zeros_like(self.tokens), torch.arange(batch)
        self._state = (self.positions, self.table, self.cache, self.logits)
        self._sizes = (batch, width, len(self.cache))
        settings = (self.temperature, self.top_k, self.top_p, self.seeds, self.positions)
        self.decode = self.bind("decode", self.tokens, *self._state, *self._sizes)
        self.sample = self.bind("sample", self.logits, *settings, self.tokens, batch)

    def bind(self, method, *values):
        handle = ctypes.c_void_p()
        self.library.run(
            f"{self._name}_{method}_bind", self.model, *values, None, 0, ctypes.byref(handle)
        )

        def run(kept=values):
            assert self.library.rt_run(handle, None) == 0, self.library.error

        return run

    def bind_prefill(self, pieces):
        tokens = torch.cat(pieces).int().cuda()
        lengths = torch.tensor(list(map(len, pieces))).int().cuda()
        return self.bind("prefill", tokens, lengths, *self._state, len(tokens), *self._sizes)


def open_model(library, checkpoint, name="chat"):
    model = ctypes.c_void_p()
    library.run(f"{name}_open", str(checkpoint).encode(), ctypes.byref(model))
    return model


class Weight(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_char_p),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("rank", ctypes.c_size_t),
    )


def open_from_device(library, name, tensors):
    types = {torch.bfloat16: b"BF16", torch.float32: b"F32", torch.int64: b"I64"}
    rows = [
        Weight(
            key.encode(), t.data_ptr(), types[t.dtype], (ctypes.c_int64 * t.ndim)(*t.shape), t.ndim
        )
        for key, t in tensors.items()
    ]
    model = ctypes.c_void_p()
    library.run(
        f"{name}_open_from_device", (Weight * len(rows))(*rows), len(rows), ctypes.byref(model)
    )
    return model
