"""Describes the GPU, or lets user code that asks for a GPU run on the host."""

from collections.abc import Callable, Sequence

import torch
from torch.overrides import TorchFunctionMode

from precast.base.failures import Failure
from precast.messages.check import DescribeGpu, Gpu


def describe_gpu(request: DescribeGpu) -> Gpu:
    if not torch.cuda.is_available():
        raise Failure(
            "no_gpu",
            f"PyTorch {torch.__version__} finds no GPU",
            hint="--device cpu needs none",
        )
    properties = torch.cuda.get_device_properties(0)
    is_amd = torch.version.hip is not None
    return Gpu(
        name=properties.name,
        is_amd=is_amd,
        architecture=int(properties.gcnArchName.partition(":")[0].removeprefix("gfx"), 16)
        if is_amd
        else properties.major * 10 + properties.minor,
        shared_bytes=getattr(
            properties, "shared_memory_per_block_optin", properties.shared_memory_per_block
        ),
        sm_count=properties.multi_processor_count,
    )


def use_exact_float32() -> None:
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False


def _on_host(value: object) -> object:
    is_device = isinstance(value, str | torch.device) and str(value).partition(":")[0] in (
        "cuda",
        "npu",
    )
    return torch.device("cpu") if is_device else value


class HostAsGpu(TorchFunctionMode):  # type: ignore[misc]
    """Keeps every tensor on the host, and tells code that asks that it is on the GPU."""

    def __init__(self) -> None:
        super().__init__()
        torch.nn.RNNBase.flatten_parameters = lambda self: None  # it would give cuDNN host memory

    def __torch_function__(
        self,
        function: Callable[..., object],
        types: object,
        arguments: Sequence[object] = (),
        keywords: dict[str, object] | None = None,
    ) -> object:
        owner = getattr(function, "__self__", None)
        if owner is torch.Tensor.is_cuda:
            return True
        if owner is torch.Tensor.device:
            return torch.device("cuda", 0)
        if function is torch.Tensor.cuda:
            return arguments[0]
        named = {name: _on_host(value) for name, value in (keywords or {}).items()}
        if named.get("pin_memory"):  # which needs the GPU's driver
            named["pin_memory"] = False
        return function(*map(_on_host, arguments), **named)
