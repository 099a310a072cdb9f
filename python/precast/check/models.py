"""The checkpoint that a model is tested on, and the original model with those weights."""

import contextlib
import copy
import json
import os
import tempfile
from pathlib import Path

import torch

from precast.base import sources
from precast.base.failures import wrong_declaration
from precast.capture import models, pretrained
from precast.generation import quantization
from precast.messages import trace
from precast.messages.check import EntryPoint

_originals: dict[bool, torch.nn.Module] = {}  # by whether it is in fp64


def _own_weights(function: trace.Request, model: trace.Model) -> str:
    """Saves the weights that the constructor makes, with its vectors disturbed.

    Otherwise the biases would all be 0, and the weights of the norms 1.
    """
    path = os.path.join(tempfile.mkdtemp(), "model.safetensors")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        module = models.maker_of(function, model)()
        for tensor in module.state_dict().values():
            if tensor.ndim == 1 and tensor.is_floating_point():
                tensor += torch.rand_like(tensor) / 4
    sources.import_module("safetensors.torch").save_model(module, path)
    return path


def checkpoint_of(entry: EntryPoint) -> str:
    assert entry.function is not None
    assert entry.function.model is not None
    entry.checkpoint = entry.checkpoint or _own_weights(entry.function, entry.function.model)
    return entry.checkpoint


def _tensors_in(path: Path) -> dict[str, torch.Tensor]:
    if path.is_dir():
        single = path / "model.safetensors"
        path = single if single.exists() else path / "model.safetensors.index.json"
    files = [path]
    if path.suffix == ".json":
        names = json.loads(path.read_bytes())["weight_map"].values()
        files = [path.parent / name for name in set(names)]
    load = sources.import_module("safetensors.torch").load_file
    return {name: tensor for file in files for name, tensor in load(file).items()}


def _load(function: trace.Request, model: trace.Model, checkpoint: Path) -> torch.nn.Module:
    """transformers loads its own models, so the test also checks the library's names."""
    tensors = _tensors_in(checkpoint)
    if model.config and not pretrained.is_of_timm(function):
        found, config, dtype = pretrained.class_and_options(model)
        return found.from_pretrained(None, config=config, state_dict=tensors, dtype=dtype)
    module = models.maker_of(function, model)()
    own = module.state_dict(keep_vars=True)
    loaded = {id(own[name]) for name in own.keys() & tensors.keys()}
    if missing := [name for name, tensor in own.items() if id(tensor) not in loaded]:
        raise wrong_declaration(f"{checkpoint} has no `{missing[0]}`, which the Python model needs")
    module.load_state_dict(tensors, strict=False)
    return module


def _as_declared(module: torch.nn.Module, model: trace.Model) -> torch.nn.Module:
    if model.quantization:
        quantization.round_weights(module, model.quantization)
    if not model.generates_text:
        return module
    from precast.generation.reference import PlainTextModel  # this imports transformers

    return PlainTextModel(module)


def original_of(entry: EntryPoint, device: str, is_wide: bool) -> torch.nn.Module:
    assert entry.function is not None
    assert entry.function.model is not None
    if not _originals:
        with torch.random.fork_rng(devices=[]), contextlib.ExitStack() as stack:
            # The loader must see the real devices, and needs modes of its own.
            while torch._C._len_torch_function_stack():
                stack.enter_context(torch.overrides._pop_mode_temporarily())
            module = _load(entry.function, entry.function.model, Path(checkpoint_of(entry)))
            _originals[False] = _as_declared(module, entry.function.model).to(device).eval()
    if is_wide not in _originals:
        _originals[True] = copy.deepcopy(_originals[False]).double()
    return _originals[is_wide]
