"""Makes a test's host arrays, and reads from them what the library reads."""

import torch

from precast.check import values
from precast.messages import trace


def random_array(spec: trace.HostInput, scalars: values.Scalars) -> torch.Tensor:
    """Comes close to the readings that the case asks for. They may contradict each other."""
    count = int(values.evaluate(spec.length, scalars))
    wanted = {
        kind: int(values.evaluate(formula, scalars))
        for kind, formula in spec.readings.items()
        if not isinstance(formula, str) or scalars.get(formula) is not None
    }
    if "max_step" in wanted:
        array = torch.arange(count) * wanted["max_step"]
    elif "sum" in wanted and "max" not in wanted:
        array = (wanted["sum"] + torch.arange(count)) // max(count, 1)
    else:
        high = wanted.get("max", wanted.get("min", 0) + 3)
        low = min(wanted.get("min", 1), high)
        array = torch.randint(low, high + 1, [count])
        array[-1:], array[:1] = low, high
    for kind, value in wanted.items():
        if count and (kind == "last" or (kind.isdigit() and int(kind) < count)):
            array[-1 if kind == "last" else int(kind)] = value
    return array


def readings_of(spec: trace.HostInput, array: torch.Tensor) -> dict[str, int]:
    """By the names of their variables."""
    items: list[int] = array.long().tolist()
    found = {str(index): item for index, item in enumerate(items[: len(spec.readings)])}
    if items:
        steps = array.long().diff().tolist() or [0]
        found |= {"max": max(items), "min": min(items), "sum": sum(items), "last": items[-1]}
        found["max_step"] = max(steps)
    return {
        name: found.get(kind, 0) for kind, name in spec.readings.items() if isinstance(name, str)
    }
