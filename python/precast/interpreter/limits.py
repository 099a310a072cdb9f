"""Stops a kernel that goes out of bounds, or that needs a real GPU."""

import bisect
from collections.abc import Iterable
from typing import NamedTuple, NoReturn

import numpy as np

from precast.base.failures import Failure


def needs_gpu(what: str) -> NoReturn:
    raise Failure("needs_gpu", f"the CPU cannot run {what}")


class Region(NamedTuple):
    start: int
    end: int
    name: str


class Memory:
    """A kernel's pointers are host addresses, so each is checked before it is used."""

    def __init__(self, regions: Iterable[Region] = ()) -> None:
        self._regions = sorted(region for region in regions if region.end > region.start)
        self._starts = [region.start for region in self._regions]

    def check_range(self, start: int, count: int, verb: str) -> None:
        if count > 0 and not self._holds(start, start + count):
            self._refuse(start + count - 1, 1, verb)

    def check(self, addresses: np.ndarray, element_bytes: int, verb: str) -> None:
        if addresses.size == 0:
            return
        if self._holds(int(addresses.min()), int(addresses.max()) + element_bytes):
            return
        for region in self._regions:
            is_outside = (addresses < region.start) | (addresses > region.end - element_bytes)
            addresses = addresses[is_outside]
        if addresses.size:
            self._refuse(int(addresses.min()), element_bytes, verb)

    def _holds(self, start: int, end: int) -> bool:
        index = bisect.bisect_right(self._starts, start) - 1
        return index >= 0 and end <= self._regions[index].end

    def _refuse(self, address: int, element_bytes: int, verb: str) -> NoReturn:
        def distance(region: Region) -> int:
            return max(region.start - address, address - region.end, 0)

        where = f"address {address:#x}"
        if self._regions:
            nearest = min(self._regions, key=distance)
            index = (address - nearest.start) // element_bytes
            size = (nearest.end - nearest.start) // element_bytes
            unit = "element" if element_bytes > 1 else "byte"
            where = f"{unit} {index} of {nearest.name}, which has {size}"
        raise Failure(
            "out_of_bounds", f"it {verb} out of bounds: {where}", hint="check the mask and the grid"
        )
