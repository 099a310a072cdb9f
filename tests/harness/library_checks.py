"""Runs the files of `kernels/` as they stand, without the compiler. See `harness.shards`."""

import functools
import runpy

import torch
import torch.nn.functional as F

from harness import ROOT
from harness.comparing import outcome_of
from harness.compiled import DEVICE

TILE = {"BLOCK_M": 16, "BLOCK_N": 16, "BLOCK_K": 16, "PRECISION": "ieee"}


def _kernel(file, name=None):
    return runpy.run_path(str(ROOT / f"kernels/{file}.py"))[name or file]


def _randn(*sizes):
    return torch.randn(sizes, generator=torch.manual_seed(sum(sizes))).to(DEVICE)


def _matmul(has_rows_last):
    a, b, c = _randn(2, 20, 35), _randn(2, 35, 17), _randn(2, 20, 17)
    flags = {"HAS_ROWS_LAST": has_rows_last, "SWAPS_OPERANDS": has_rows_last}
    _kernel("matmul")[(8,)](a, b, c, 20, 17, 35, **TILE, **flags)
    torch.testing.assert_close(c.cpu(), a.cpu() @ b.cpu())


def _convolution(has_rows_last):
    image, weight, out = _randn(2, 19, 22), _randn(2, 17, 19, 3), _randn(2, 17, 20)
    sizes = (2, 20, 17, 19, 3)
    flags = {"HAS_ROWS_LAST": has_rows_last, "SKIPS_TAPS": has_rows_last}
    _kernel("convolution")[(8,)](image, weight, out, *sizes, **TILE, **flags)
    expected = F.conv1d(image.cpu().flatten(0, 1), weight.cpu().flatten(0, 1), groups=2)
    torch.testing.assert_close(out.cpu().flatten(0, 1), expected)


def _attention(is_causal):
    q, k, v = _randn(2, 20, 12), _randn(2, 35, 12), _randn(2, 35, 9)
    bias, out = _randn(2, 20, 35), _randn(2, 20, 9)
    flags = {"HAS_BIAS": not is_causal, "SCALES_FIRST": not is_causal, "IS_CAUSAL": is_causal}
    launch = _kernel("attention")[(4,)]
    launch(q, k, v, bias, out, 0.3, 20, 9, 35, 12, **TILE, **flags, BLOCK_WIDTH=16, HAS_TAIL=True)
    expected = F.scaled_dot_product_attention(
        q.cpu(), k.cpu(), v.cpu(), None if is_causal else bias.cpu(), is_causal=is_causal, scale=0.3
    )
    torch.testing.assert_close(out.cpu(), expected)


def _sort(name):
    keys, out = (_randn(2, 50) * 4).int(), _randn(2, 7).int()
    programs, block = (4, 32) if name == "ranking" else (2, 64)
    _kernel("sort", name)[(programs,)](keys, out, 7, 50, block)
    torch.testing.assert_close(out.long(), keys.argsort(stable=True)[:, :7])


def checks():
    cases = [
        (check, flag) for check in (_matmul, _convolution, _attention) for flag in (False, True)
    ]
    cases += [(_sort, name) for name in ("network", "selection", "ranking")]
    return [
        ({"name": f"{check.__name__} {setting}"}, functools.partial(outcome_of, check, setting))
        for check, setting in cases
    ]
