"""Calls what an entry point was made from, as Python would."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import triton

from precast.base.channel import Message
from precast.capture import holders
from precast.capture.callees import Callee
from precast.check import values
from precast.check.buffers import Buffer
from precast.languages.triton import constants, versions
from precast.languages.triton.kernels import find_kernel


class Original:
    """The exported function, which keeps its Python state from one call to the next."""

    def __init__(self, request: Message, given: dict[str, Any]) -> None:
        self._request = request
        self._callee = Callee(request, lambda spec: given[spec["name"]])
        updated = [spec["name"] for spec in request["weights"] if spec.get("is_mutable")]
        weights = {name: given[name] for name in updated if given[name] is not None}
        module = self._callee.module
        self._holders = holders.of_weights(module, weights) if weights else []
        for spec in request.get("state", []):
            self._holders.append(holders.bind(spec, module, given[spec["input"]]))

    def bind(self, given: dict[str, Any]) -> Callable[[], Any]:
        for holder in self._holders:
            holder.put(given[holder.name])
        specs = self._request["arguments"]
        arguments = {spec["name"]: given[spec["name"]] for spec in specs}
        return self._callee.bind(arguments, {spec["name"] for spec in specs if spec["is_spare"]})

    def held(self) -> dict[str, Any]:
        """The `mut` tensors that Python holds now, which a call may have assigned."""
        return {holder.name: holder.get() for holder in self._holders}


def bind_launch(original: Message, buffers: dict[str, Buffer]) -> Callable[[], Any]:
    """The JIT's launch of a kernel, with the configuration and the arguments of the library's."""
    recipe, launch = original["recipe"], original["steps"][-1]
    function = find_kernel(recipe["source"]).function

    def tensor_at(place: Message, type_name: str) -> Any:
        return buffers[place["buffer"]].raw[place["offset"] :].view(values.dtype_named(type_name))

    def passed(path: list[int], spec: Message) -> Any:
        pairs = zip(recipe["slots"], launch["arguments"], strict=False)
        parts = [given for slot, given in pairs if slot["path"] == path]
        if "descriptor" in spec:
            rank = len(spec["block"])
            sizes = [part["value"] for part in parts[-2 * rank :]]
            base = tensor_at(parts[0], spec["descriptor"])
            return versions.descriptor_class(function)(
                base, sizes[:rank], sizes[rank:], spec["block"]
            )
        given = parts[0]
        return (
            tensor_at(given, given["type"])
            if "buffer" in given
            else values.constant(given["value"])
        )

    arguments = [
        constants.assemble(passed, [index], spec) for index, spec in enumerate(recipe["arguments"])
    ]
    options = {name: constants.decode(value) for name, value in recipe["options"].items()}
    options = {name: value for name, value in options.items() if name not in function.arg_names}
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.uint8, device="cuda"))
    return partial(function[tuple(launch["grid"])], *arguments, **options)
