"""Keeps a sample of what each module of a model returns, so that a test can compare those."""

from collections.abc import Callable
from functools import partial

import torch
from torch.utils import _pytree


def sample_modules(
    model: torch.nn.Module, call: Callable[[], object], sizes: list[int]
) -> tuple[torch.Tensor, list[tuple[str, torch.dtype]]]:
    """Returns a row for each call of a module, and the module's name and its result's type.

    The rows are in the order in which the calls end, so a module comes after those inside it.
    """
    rows = torch.zeros(sizes, dtype=torch.float32, device="cuda")
    called: list[tuple[str, torch.dtype]] = []

    def keep(path: str, module: torch.nn.Module, inputs: object, result: object) -> None:
        tensors = [each for each in _pytree.tree_leaves(result) if isinstance(each, torch.Tensor)]
        first = next((each for each in tensors if each.is_floating_point()), None)
        if first is None or len(called) == sizes[0]:
            return
        # With an odd step, the sample seldom stays in one column.
        sample = first.flatten()[:: -(-first.numel() // sizes[1]) | 1]
        rows[len(called), : len(sample)] = sample
        called.append((f"`{path}` ({type(module).__name__})", first.dtype))

    modules = [(path, each) for path, each in model.named_modules() if path]
    hooks = [each.register_forward_hook(partial(keep, path)) for path, each in modules]
    try:
        call()
    finally:
        for hook in hooks:
            hook.remove()
    return rows, called
