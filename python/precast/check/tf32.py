"""Shows how far TF32 alone moves a reference's results.

PyTorch's own setting only permits TF32, and its libraries often do not use it.
"""

from collections.abc import Sequence

import torch
from torch.utils import _pytree as tree
from torch.utils._python_dispatch import TorchDispatchMode

from precast.base.user_values import UserValue

_PRODUCTS = ("mm", "convolution", "attention", "_cudnn_rnn")


def _cut(value: UserValue) -> UserValue:
    if not isinstance(value, torch.Tensor) or value.dtype != torch.float32:
        return value
    return (value.view(torch.int32) & -0x2000).view(torch.float32)


class InputsCutToTf32(TorchDispatchMode):  # type: ignore[misc]
    """Cuts the low bits off the inputs of every product, as tensor cores do."""

    def __torch_dispatch__(
        self,
        function: UserValue,
        types: object,
        arguments: Sequence[object] = (),
        keywords: dict[str, object] | None = None,
    ) -> object:
        if function.overloadpacket.__name__.endswith(_PRODUCTS):
            arguments = tree.tree_map(_cut, arguments)
        return function(*arguments, **(keywords or {}))
