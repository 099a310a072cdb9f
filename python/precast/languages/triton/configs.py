"""Narrows an autotuner's configurations to those that a manifest asks for."""

import copy
from typing import TYPE_CHECKING

from precast.base import constants
from precast.messages.common import Constants
from precast.sizes.symbolic import Symbol

if TYPE_CHECKING:
    from triton import Config

_CONFIG_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")


def overridden(config: "Config", given: dict[str, object]) -> "Config":
    config = copy.copy(config)
    config.kwargs = {name: given.get(name, value) for name, value in config.kwargs.items()}
    for name in _CONFIG_OPTIONS:
        setattr(config, name, given.get(name, getattr(config, name)))
    return config


def fit_configs(configs: "list[Config]", given: dict[str, object]) -> "list[Config]":
    """The configurations that agree with the manifest. If none does, its values override theirs."""

    def agrees(config: "Config") -> bool:
        settings = config.all_kwargs()
        known = [n for n in settings if n in given and type(given[n]) is not Symbol]
        return all(settings[name] == given[name] for name in known)

    fitted = [overridden(c, given) for c in [c for c in configs if agrees(c)] or configs]
    first = fitted[0].all_kwargs()
    is_pinned = all(config.kwargs.keys() <= given.keys() for config in fitted) and all(
        getattr(config, name) == first.get(name) for config in fitted for name in _CONFIG_OPTIONS
    )
    return fitted[:1] if is_pinned else fitted


def row_of(config: "Config") -> Constants:
    """How a tuning file names a configuration."""
    settings = config.all_kwargs().items()
    return {
        name: constants.encode(value)
        for name, value in settings
        if (name, value) != ("num_ctas", 1)
    }
