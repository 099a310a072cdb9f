"""Makes a `[model]` whose weights have no values, and calls one of its methods."""

import inspect
import re
from collections.abc import Callable, Mapping
from functools import partial, reduce

import torch

from precast.base import constants, sources
from precast.base.failures import Failure, unknown_name, wrong_declaration
from precast.base.user_values import UserValue
from precast.capture import layouts, modules, pretrained, probes
from precast.capture.callees import Callee
from precast.capture.constants import count_as_on_gpu
from precast.capture.tensors import Tensor, tensor_of
from precast.capture.views import Storage, graph_type, whole_view
from precast.generation import quantization
from precast.messages import trace


def maker_of(request: trace.Request, model: trace.Model) -> Callable[[], torch.nn.Module]:
    if model.config:
        is_of_timm = pretrained.is_of_timm(request)
        return partial(pretrained.of_timm if is_of_timm else pretrained.of_transformers, model)
    try:
        found = sources.resolve(request.source)
    except Failure as failure:
        failure.problem.is_source = True
        raise

    def make() -> torch.nn.Module:
        module = found(**constants.decode_all(request.init))
        if not isinstance(module, torch.nn.Module):
            raise wrong_declaration(f"`{request.source.name}` does not give an nn.Module")
        return module.to(constants.torch_dtype(model.type)) if model.type else module

    return make


def _weight(own: torch.Tensor, path: str, names: list[str], pieces: list[trace.Piece]) -> Tensor:
    memory, sizes = Storage(parameter=re.sub(r"\W", "_", path), is_writable=False), list(own.shape)
    memory.entry.weight = trace.Weight(path, names, graph_type(own.dtype), sizes, pieces)
    return tensor_of(whole_view(memory, own.dtype, sizes, layouts.dense_strides(sizes)))


def traced_module(request: trace.Request, model: trace.Model) -> tuple[UserValue, list[Tensor]]:
    """The module, and the weights that have replaced the tensors of its `state_dict`."""
    module = modules.with_real_buffers(maker_of(request, model)).eval()
    paths: dict[int, list[str]] = {}  # a tied weight has several
    stored = module.state_dict(keep_vars=True)
    for path, own in stored.items():
        paths.setdefault(id(own), []).append(path)
    has_other_names = model.config and not pretrained.is_of_timm(request)
    names_for = pretrained.stored_names(module) if has_other_names else lambda path: [path]
    pieces = pretrained.stored_pieces(module) if has_other_names else {}
    weights: dict[int, Tensor] = {}
    for _, table, key in list(modules.slots_of(module)):
        own = table[key]
        if type(own) is Tensor:  # a module that is used in two places
            continue
        if id(own) in paths and id(own) not in weights:
            names = dict.fromkeys(name for path in paths[id(own)] for name in names_for(path))
            path = paths[id(own)][0]
            weights[id(own)] = _weight(own, path, list(names), pieces.get(path, []))
        table[key] = weights[id(own)] if id(own) in weights else count_as_on_gpu(own)
    if model.quantization:
        quantization.quantize(module, model.quantization)
    if model.generates_text:
        from precast.generation.text_model import TextModel  # this imports Triton

        module = TextModel(module, model.overlaps_launches)
    return module, list(weights.values())


class Method(Callee):
    def __init__(self, request: trace.Request, module: torch.nn.Module, path: str) -> None:
        def member(owner: object, name: str) -> object:
            if not hasattr(owner, name):
                known = [each for each in dir(owner) if not each.startswith("_")]
                raise unknown_name(f"`{type(owner).__name__}` has no `{name}`", name, known)
            return getattr(owner, name)

        found: UserValue = module if path == "forward" else reduce(member, path.split("."), module)
        self.module, self._call, self._name = module, found, path
        self.function = found.forward if isinstance(found, torch.nn.Module) else found
        self._parameters = list(inspect.signature(self.function).parameters.values())
        self._results = [each.name if each else None for each in request.returns]
        # The methods of transformers take any keyword, and would ignore one that is misspelled.
        self._takes_any_name = not (request.model and request.model.config)
        self._probe_sizes = request.model.probe_sizes if request.model else []
        self.probed: list[tuple[str, torch.dtype]] = []  # the modules of the last call

    def _bind_by_name(self, given: dict[str, object], optional: set[str]) -> Callable[[], object]:
        known = [
            p.name for p in self._parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        ]
        is_variadic = len(known) < len(self._parameters) and self._takes_any_name
        passed = {n: v for n, v in given.items() if n in known or n not in optional | {"seed"}}
        for name in passed.keys() - known if not is_variadic else ():
            message = f"`{self._name}` has no parameter `{name}`"
            raise unknown_name(message, name, known, declaration=name)
        # A module's hooks expect the first argument by position.
        first = [passed.pop(known[0])] if known and known[0] in passed else []
        return partial(self._results_of, partial(self._call, *first, **passed))

    def _results_of(self, call: Callable[[], object]) -> object:
        if self._probe_sizes:
            rows, self.probed = probes.sample_modules(self.module, call, self._probe_sizes)
            return rows
        result = call()
        if not isinstance(result, Mapping):
            return result
        for name in filter(None, self._results):
            if name not in result:
                message = f"`{self._name}` returns no `{name}`"
                raise unknown_name(message, name, list(map(str, result)), declaration=name)
        return [result[name] if name else None for name in self._results]
