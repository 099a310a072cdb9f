"""What the tool asks of the templates: which are legal, and what is their code."""

from precast.base import sources
from precast.base.channel import Message
from precast.base.failures import Failure, describe_exception
from precast.tilelib import attention, orderings, reductions, tilelang_backend  # noqa: F401
from precast.tilelib.kernel import NAME, Kernel
from precast.tilelib.registry import TEMPLATES, Operation, Template


def _broken_constraint(template: Template, operation: Operation) -> str | None:
    for words, holds in template.constraints.items():
        try:
            if not holds(operation):
                return words
        except Exception as error:
            fields = describe_exception(error)
            place = f"in the template {template.id}, the constraint `{words}`"
            fields["message"] = f"{place} raises {fields['message']}"
            raise Failure(**fields) from None
    return None


def _candidates(given: Message, target: Message) -> list[Message]:
    operation = Operation(given, target)
    offered = [
        t
        for t in TEMPLATES.values()
        if (t.operation, t.backend) == (operation.name, target["backend"])
        and target["family"] in t.targets
    ]
    keys = ("id", "name", "fits", "loop_depth", "post_update", "handles_tail")
    return [
        {
            **{key: getattr(template, key) for key in keys},
            "broken": _broken_constraint(template, operation),
        }
        for template in sorted(offered, key=lambda template: (-template.priority, template.id))
    ]


def _render(request: Message) -> Message:
    kernel = Kernel(request)
    kernel.lead.template.render(kernel)
    parameters = sorted(
        kernel.parameters.values(),
        key=lambda p: ("ion".index(p["name"][0]), len(p["name"]), p["name"]),
    )
    heading = f"@triton.jit\ndef {NAME}({', '.join(p['name'] for p in parameters)}):"
    return {
        "text": kernel.text or "\n".join([heading, *kernel.lines, ""]),
        "parameters": list(kernel.parameters.values()) if kernel.text else parameters,
        "grid": str(kernel.grid),
        "options": {} if kernel.is_ascend else kernel.options,
        "uses_dot": kernel.uses_dot,
    }


def run(request: Message) -> Message:
    for path in request["templates"]:
        sources.import_file(path)
    if request["job"] == "tile.render":
        return _render(request)
    return {"candidates": [_candidates(each, request["target"]) for each in request["operations"]]}
