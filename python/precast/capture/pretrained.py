"""Makes a model of transformers or timm from its config, and knows its checkpoint's names."""

import contextlib
import json
import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from torch.overrides import TorchFunctionMode

from precast.base import constants, sources
from precast.base.failures import Failure, unknown_name
from precast.base.user_values import UserValue
from precast.capture import remote_code
from precast.messages import trace


def is_of_timm(request: trace.Request) -> bool:
    return request.source.module == "timm"


@contextlib.contextmanager
def folder_with(config: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(config, encoding="utf-8")
        yield folder


def _own_class(model: trace.Model, entries: dict[str, str]) -> tuple[UserValue, UserValue]:
    with folder_with(model.config) as folder:
        config = remote_code.find_class(entries["AutoConfig"], model.code).from_pretrained(folder)
    classes = {
        entry.rpartition(".")[2]: entry
        for role, entry in entries.items()
        if role.startswith("AutoModel")
    }
    name = model.class_name or next(iter(config.architectures or classes), "")
    if name not in classes:
        raise unknown_name(f"the config's `auto_map` has no class `{name}`", name, list(classes))
    return remote_code.find_class(classes[name], model.code), config


def _installed_class(model: trace.Model) -> tuple[UserValue, UserValue]:
    transformers = sources.import_module("transformers")
    kind = json.loads(model.config).get("model_type")
    if kind not in transformers.CONFIG_MAPPING:
        raise Failure(
            "refused",
            f"transformers {transformers.__version__} has no model of the type `{kind}`",
            hint="if it comes with its own code, and you trust that, add trust_remote_code = true",
        )
    with folder_with(model.config) as folder:
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    name = model.class_name or next(iter(config.architectures or []), "")
    found: UserValue = (
        getattr(transformers, name, None) if name else transformers.MODEL_MAPPING[type(config)]
    )
    if not hasattr(found, "_from_config") or not isinstance(config, found.config_class):
        prefix = type(config).__name__.removesuffix("Config")
        known = [each for each in dir(transformers) if each.startswith(prefix)]
        raise unknown_name(f"transformers has no class `{name}` for this config", name, known)
    return found, config


def class_and_options(model: trace.Model) -> tuple[UserValue, UserValue, torch.dtype]:
    """For transformers: the class, its config and the type of its floats."""
    entries = json.loads(model.config).get("auto_map", {})
    is_own = model.code and "AutoConfig" in entries
    found, config = _own_class(model, entries) if is_own else _installed_class(model)
    config.name_or_path = ""  # or else the temporary folder would be part of it
    dtype = constants.torch_dtype(model.type) if model.type else config.dtype or torch.float32
    return found, config, dtype


def of_transformers(model: trace.Model) -> torch.nn.Module:
    found, config, dtype = class_and_options(model)
    module = found._from_config(config, dtype=dtype)
    # T5 ties its head whatever the config says, and relies on `from_pretrained` to untie it.
    head = module.get_output_embeddings()
    if head is not None and json.loads(model.config).get("tie_word_embeddings") is False:
        head.weight = torch.nn.Parameter(head.weight.detach().clone())
    # As `from_pretrained` does.
    kept = set(module._keep_in_fp32_modules_strict or []) if dtype.itemsize == 2 else set()
    kept |= set(module._keep_in_fp32_modules or []) if dtype == torch.float16 else set()
    for name, tensor in module.state_dict(keep_vars=True).items():
        if any(part in name for part in kept) and tensor.is_floating_point():
            tensor.data = tensor.data.float()
    return module


def of_timm(model: trace.Model) -> torch.nn.Module:
    with folder_with(model.config) as folder:
        module = sources.import_module("timm").create_model(f"local-dir:{folder}")
    return module.to(constants.torch_dtype(model.type)) if model.type else module


def stored_names(module: UserValue) -> Callable[[str], list[str]]:
    """Gives the names of a checkpoint that transformers would load into a tensor of the module."""
    from transformers import core_model_loading as loading
    from transformers.conversion_mapping import get_model_conversion_mapping

    rules = get_model_conversion_mapping(module)
    renamings = [each for each in rules if isinstance(each, loading.WeightRenaming)]
    converters = [each for each in rules if isinstance(each, loading.WeightConverter)]
    undoings = [each.reverse_transform() for each in reversed(renamings)]
    prefix, state = module.base_model_prefix, module.state_dict()

    def names_for(path: str) -> list[str]:
        # These are guesses. The loader's own renaming then says which of them lead to the path.
        names = [path]
        for undoing in undoings:
            names += [undoing.rename_source_key(name)[0] for name in dict.fromkeys(names)]
        names += [name.removeprefix(f"{prefix}.") for name in names] + [
            f"{prefix}.{n}" for n in names
        ]
        return [name for name in dict.fromkeys(names) if leads_to(name) == path]

    def leads_to(name: str) -> str | None:
        path, conversion = loading.rename_source_key(name, renamings, converters, prefix, state)
        if path not in state and name in state:  # a name of today's that a rule has caught too
            return name
        return None if conversion else str(path)

    return names_for


class _WithoutCopies(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self,
        function: Callable[..., object],
        types: object,
        arguments: Sequence[object] = (),
        keywords: dict[str, object] | None = None,
    ) -> object:
        if function in (torch.Tensor.contiguous, torch.Tensor.clone):
            return arguments[0]
        return function(*arguments, **keywords or {})


def stored_pieces(module: UserValue) -> dict[str, list[trace.Piece]]:
    """By path, the weights that transformers joins from tensors that are each one run of them."""
    from transformers.core_model_loading import revert_weight_conversion

    wholes = {p: torch.empty(t.shape, device="meta") for p, t in module.state_dict().items()}
    with _WithoutCopies():
        stored = revert_weight_conversion(module, dict(wholes))
    runs: dict[int, list[trace.Piece]] = {}
    prefix = f"{module.base_model_prefix}."
    for name, tensor in stored.items():
        if tensor._base is not None and tensor.is_contiguous():
            names = list(dict.fromkeys([name, name.removeprefix(prefix), prefix + name]))
            piece = trace.Piece(names, list(tensor.shape), tensor.storage_offset())
            runs.setdefault(id(tensor._base), []).append(piece)
    found = {path: runs.get(id(whole), []) for path, whole in wholes.items()}
    return {
        path: pieces
        for path, pieces in found.items()
        if len(pieces) > 1 and sum(math.prod(each.sizes) for each in pieces) == wholes[path].numel()
    }
