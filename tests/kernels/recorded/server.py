"""Defines a module itself, calls it, and then waits until it is interrupted."""

import sys
import time
from pathlib import Path

import torch

from kernels import fill


class Filler(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.register_buffer("table", torch.zeros(width))

    def forward(self, value):
        fill[(len(self.table),)](self.table, value)


if __name__ == "__main__":
    filler = Filler(8).to("cuda")
    filler(0.5)
    filler(value=2.0)
    Path(sys.argv[1]).touch()
    time.sleep(600)
