"""Fetches a model's config, and on request its weights, through the hub's own client."""

import os
from pathlib import Path

from precast.base import sources
from precast.base.failures import Failure
from precast.messages.models import Fetch, Fetched

_WEIGHTS = ["model.safetensors", "model.safetensors.index.json", "model-*-of-*.safetensors"]


def fetch(request: Fetch) -> Fetched:
    os.environ.update(request.environment, HF_HUB_DISABLE_PROGRESS_BARS="1")
    hub = sources.import_module("huggingface_hub")
    try:
        config = Path(hub.hf_hub_download(request.name, "config.json", revision=request.revision))
        commit = config.parent.name
        if patterns := _WEIGHTS * request.wants_weights + ["*.py"] * request.wants_code:
            hub.snapshot_download(request.name, revision=commit, allow_patterns=patterns)
    except Exception as error:
        raise Failure(
            "refused",
            f"`{request.name}` is not a folder, and cannot be fetched from the hub",
            "check its name and `revision`; a private model also needs HF_TOKEN",
            str(error).strip(),
        ) from None
    files = config.parent.glob("*.py") if request.wants_code else []
    code = {file.name: file.read_text(encoding="utf-8-sig") for file in files}
    return Fetched(commit, config.read_text(encoding="utf-8-sig"), str(config.parent), code)
