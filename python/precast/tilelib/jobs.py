"""The jobs that find the user's templates for each operation, and that run one's `render`."""

from dataclasses import replace

from precast.base import sources
from precast.base.failures import Failure, describe_exception
from precast.messages import templates
from precast.tilelib.kernel import NAME, Kernel, Parameter
from precast.tilelib.pointwise import is_compilers_form
from precast.tilelib.registry import TEMPLATES, Operation, Template


def _import_templates(paths: list[str]) -> None:
    for path in paths:
        sources.import_file(path)


def _unmet_constraint(template: Template, operation: Operation) -> str | None:
    for description, holds in template.constraints.items():
        try:
            if not holds(operation):
                return description
        except Exception as error:
            problem = describe_exception(error)
            culprit = f"in the template {template.id}, the constraint `{description}`"
            message = f"{culprit} raises {problem.message}"
            raise Failure.of(replace(problem, message=message)) from None
    return None


def _candidates_for(operation: Operation) -> list[templates.Candidate]:
    target = operation.tile_target
    offered = [
        template
        for template in TEMPLATES.values()
        if (template.operation, template.backend) == (operation.name, target.backend)
        and target.family in template.targets
    ]
    return [
        templates.Candidate(
            template.id,
            list(template.fits),
            template.priority,
            _unmet_constraint(template, operation),
            template.expression,
            writes_kernel=not is_compilers_form(template),
        )
        for template in offered
    ]


def find_candidates(request: templates.FindCandidates) -> templates.Candidates:
    _import_templates(request.template_files)
    operations = [Operation(query, request.tile_target) for query in request.queries]
    return templates.Candidates(list(map(_candidates_for, operations)), sorted(TEMPLATES))


def _to_message(parameter: Parameter) -> templates.Parameter:
    if "storage" in parameter:
        return templates.PointerParameter(
            parameter["storage"], parameter["name"], parameter["type"]
        )
    return templates.NumberParameter(parameter["number"], parameter["name"], parameter["type"])


def _signature_order(parameter: templates.Parameter) -> tuple[bool, bool, int, str]:
    """Inputs, then outputs, then numbers. `in2` comes before `in10`."""
    name = parameter.name
    return isinstance(parameter, templates.NumberParameter), name.startswith("out"), len(name), name


def render(request: templates.Render) -> templates.Kernel:
    _import_templates(request.template_files)
    kernel = Kernel(request)
    kernel.lead.template.render(kernel)
    text, parameters = kernel.text, list(map(_to_message, kernel.parameters.values()))
    if not text:
        parameters.sort(key=_signature_order)
        heading = f"@triton.jit\ndef {NAME}({', '.join(each.name for each in parameters)}):"
        text = "\n".join([heading, *kernel.lines, ""])
    return templates.Kernel(
        text=text,
        parameters=parameters,
        grid=str(kernel.grid),
        options={} if kernel.is_ascend else dict(kernel.options),
        uses_dot=bool(kernel.uses_dot),
    )
