"""What `precast test` needs: tensors for the sizes that it has chosen, and the right answer."""

import torch


def scale_inputs(n):
    return {"x": torch.randn(n)}


def scale(x, alpha):
    return {"y": alpha * x}
