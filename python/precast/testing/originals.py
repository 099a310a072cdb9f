"""Calls an exported function as Python would, to be its own reference."""

from typing import Any

from precast.channel import Message
from precast.trace.callees import Callee


def call_original(request: Message, given: dict[str, Any]) -> Any:
    callee = Callee(request, lambda spec: given[spec["name"]])
    arguments = {spec["name"]: given[spec["name"]] for spec in request["arguments"]}
    spare = {spec["name"] for spec in request["arguments"] if spec["is_spare"]}
    return callee.bind(arguments, spare)()
