"""Which of a call's hints "a multiple of 16" make a difference to a kernel's code."""

from __future__ import annotations

from dataclasses import dataclass

from precast.messages.codec import Index


@dataclass
class UsefulHints:
    """Each hint is given as its argument's index, followed by any indices into tuples."""

    for_all_code: list[list[Index]]
    # The same, without the integers that matter only where each thread has one element at most.
    for_large_blocks: list[list[Index]]
    # The pointers that matter if no integer has its hint. None if they would widen no access.
    without_integers: list[list[Index]] | None
