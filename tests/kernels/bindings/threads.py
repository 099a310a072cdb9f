"""Uses one package, and one bound call, from many threads at once."""

import sys
from concurrent.futures import ThreadPoolExecutor

import ops

from harness.dlpack import Plain

# More types than the package remembers.
TYPES = [type("Tensor", (Plain,), {}) for _ in range(20)]


def tensors(number):
    kind = TYPES[number % len(TYPES)]
    return kind(0x10000, "fp32", 2, 4), None, kind(0x20000, "fp32", 2, 4)


def work(number):
    ops.center(*tensors(number))
    ops.center_rebind(bound, *tensors(number))
    bound.run()
    return 1


with ops.center_bind(*tensors(0)) as bound, ThreadPoolExecutor(8) as pool:
    print(sum(pool.map(work, range(1000))), sys._is_gil_enabled())
