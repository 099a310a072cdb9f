import sys

import torch

from kernels import OPERATORS, halves
from kernels import scale as renamed


def first_calls():
    for rows, cols, alpha in ((3, 20, 0.5), (5, 24, 2.0), (4, 30, 0.5)):
        x = torch.randn(rows, 64, device="cuda")[:, :cols]
        bias = torch.randn(cols).cuda() if rows == 5 else None
        y, _, _ = renamed(x, bias, alpha, "fast")
        assert y.is_cuda
        torch.testing.assert_close(y, alpha * x + (0 if bias is None else bias))
    segments([0, 2, 7], width=4)
    segments([0, 1, 3, 4, 9], width=4)
    segments([0, 5, 6, 11], width=16)
    for count in (5, 8):
        halves(torch.ones(count, device="cuda"))


def segments(starts, width):
    x = torch.zeros(starts[-1], width, device="cuda")
    # The call leaves this as it was, so its content cannot show that it is written.
    out = torch.zeros(len(starts) - 1, width, device="cuda")
    OPERATORS["segments"](x, torch.tensor(starts, dtype=torch.int32).to("cuda") + 100, out)


if len(sys.argv) > 1:
    segments([0, 3, 4], width=8)
    sys.exit(3)
first_calls()
