"""Narrows an autotuner's configurations to those that a manifest asks for."""

import copy
from typing import Any

from precast.base import constants
from precast.messages.common import Constants
from precast.sizes.symbolic import Symbol

_CONFIG_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")


def overridden(config: Any, given: dict[str, Any]) -> Any:
    config = copy.copy(config)
    config.kwargs = {name: given.get(name, value) for name, value in config.kwargs.items()}
    for name in _CONFIG_OPTIONS:
        setattr(config, name, given.get(name, getattr(config, name)))
    return config


def fit_configs(configs: list[Any], given: dict[str, Any]) -> list[Any]:
    """Those that agree with the manifest. If none does, all of them, with its values put in."""

    def agrees(config: Any) -> bool:
        settings = config.all_kwargs()
        known = [n for n in settings if n in given and type(given[n]) is not Symbol]
        return all(settings[name] == given[name] for name in known)

    fitted = [overridden(c, given) for c in [c for c in configs if agrees(c)] or configs]
    first = fitted[0].all_kwargs()
    is_pinned = all(config.kwargs.keys() <= given.keys() for config in fitted) and all(
        getattr(config, name) == first.get(name) for config in fitted for name in _CONFIG_OPTIONS
    )
    return fitted[:1] if is_pinned else fitted


def row_of(config: Any) -> Constants:
    """How a tuning file names a configuration."""
    settings = config.all_kwargs().items()
    return {
        name: constants.encode(value)
        for name, value in settings
        if (name, value) != ("num_ctas", 1)
    }
