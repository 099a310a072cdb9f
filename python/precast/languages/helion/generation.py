"""Has Helion generate the Triton source for one configuration. Nothing is ever autotuned."""

import concurrent.futures
import contextlib
import copy
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from unittest import mock

import helion
import torch
from helion.runtime.kernel import BoundKernel
from helion.runtime.ref_mode import RefMode
from torch._dynamo.device_interface import CudaInterface
from torch._dynamo.source import ConstantSource
from torch._subclasses import fake_tensor
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv

from precast.base import target_device
from precast.base.user_values import UserValue
from precast.capture.tensors import DEVICE
from precast.languages.helion.assumptions import Assumptions
from precast.languages.helion.examples import Symbol, TensorExample, map_leaves
from precast.languages.helion.watchers import Watcher
from precast.messages.common import Target


@dataclass
class Generated:
    text: str  # a module, with the Triton kernel and a host function
    assumptions: Assumptions
    declined: list[str]  # the tensors for which the configuration asks for one in vain


class _FakeArguments:
    """Makes the tensors that `torch.compile` would give to Helion: equal sizes share a symbol."""

    def __init__(self) -> None:
        self.sizes: dict[Symbol, torch.SymInt] = {}
        self.has_unit_size = False
        self._shapes = ShapeEnv(specialize_zero_one=False, duck_shape=False)
        self._mode = fake_tensor.FakeTensorMode(shape_env=self._shapes)

    def _size(self, size: int | Symbol) -> int | torch.SymInt:
        if not isinstance(size, Symbol):
            return size
        if size not in self.sizes:
            source = ConstantSource(f"size{size.index}")
            symbol = self._shapes.create_symbol(size.example, source, DimDynamic.DYNAMIC)
            self.sizes[size] = self._shapes.create_symintnode(symbol, hint=size.example)
        return self.sizes[size]

    def make(self, example: object) -> object:
        if not isinstance(example, TensorExample):
            return example
        sizes, strides = (list(map(self._size, part)) for part in (example.sizes, example.strides))
        self.has_unit_size |= 1 in example.sizes
        with self._mode:
            return torch.empty_strided(sizes, strides, dtype=example.dtype, device=DEVICE)


@contextlib.contextmanager
def _without_gpu(target: Target, index_dtype: torch.dtype) -> Iterator[None]:
    traced_count = torch.cuda.get_device_properties(0).multi_processor_count
    target_device.set_sm_count(target.sm_count)
    with (
        mock.patch.object(fake_tensor.FakeTensorMode, "avoid_device_init", True),
        mock.patch.object(fake_tensor, "init_gpu_context", lambda device: None),
        # PyTorch's compiler took this function before the target's answers were installed.
        mock.patch.object(
            CudaInterface, "get_device_properties", staticmethod(torch.cuda.get_device_properties)
        ),
        # Helion would choose the type by the examples.
        mock.patch.object(
            sys.modules[BoundKernel.__module__], "_resolve_index_dtype", lambda *_: index_dtype
        ),
    ):
        try:
            yield
        finally:
            target_device.set_sm_count(traced_count)


def _generate(kernel: UserValue, examples: tuple[object, ...], settings: UserValue) -> Generated:
    kernel = copy.copy(kernel)
    kernel.settings = copy.copy(kernel.settings)
    kernel.settings.ref_mode = RefMode.OFF
    kernel._base_specialization_key = lambda arguments: ()  # it is only for Helion's own cache
    fakes = _FakeArguments()
    arguments = map_leaves(examples, fakes.make)
    watcher = Watcher()
    with watcher.watching():
        bound = BoundKernel(kernel, arguments)
        with bound.env:
            default = {} if kernel.configs else bound.config_spec.default_config().config
            config = helion.Config(**copy.deepcopy(default | settings))
            if fakes.has_unit_size and not bound.config_spec.reduction_loops:
                config.config.pop("reduction_loops", None)  # a size of 1 has removed the reduction
            bound.config_spec.normalize(config)
        text = bound.to_code(config, output_origin_lines=True)
    with bound.env:
        assumptions = watcher.conclude(bound, config, fakes.sizes)
    return Generated(text, assumptions, watcher.declined)


def generate(
    kernel: UserValue,
    examples: tuple[object, ...],
    config: dict[str, object],
    index_dtype: torch.dtype,
    target: Target,
) -> Generated:
    # PyTorch keeps its modes for each thread, so in a new one Helion's own work is not traced.
    with _without_gpu(target, index_dtype), concurrent.futures.ThreadPoolExecutor(1) as thread:
        return thread.submit(_generate, kernel, examples, config).result()
