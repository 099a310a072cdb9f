"""cuTile's jobs. Each checks the installed release before it imports anything of cuTile."""

from precast.base import sources
from precast.base.failures import Failure
from precast.base.user_values import UserValue
from precast.languages.cutile import messages
from precast.languages.cutile.language import RELEASE
from precast.messages.common import Problem, Reference


def _find_kernel(source: Reference) -> UserValue:
    import cuda.tile as ct

    try:
        if isinstance(found := sources.resolve(source), ct.kernel):
            return found
        problem = f"`{source.name}` is not a @ct.kernel function"
    except Failure as failure:
        problem = failure.problem.message
    names = vars(sources.module_of(source))
    known = [name for name, value in names.items() if isinstance(value, ct.kernel)]
    raise Failure.of(
        Problem("unknown_name", problem, name=source.name, known=known, is_source=True)
    )


def describe(request: messages.Describe) -> messages.Description:
    RELEASE.require()
    from precast.languages.cutile import compiler, signatures

    annotations = signatures.annotations_of(_find_kernel(request.source))
    parameters = [
        messages.Parameter(name, signatures.is_constant(annotation))
        for name, annotation in annotations.items()
    ]
    return messages.Description(parameters, list(compiler.OPTIONS))


def compile_kernel(request: messages.Compile) -> messages.CompiledKernel:
    RELEASE.require()
    from precast.languages.cutile import compiler

    if request.retrace is None:
        return compiler.compile_kernel(_find_kernel(request.source), request)
    from precast.languages.cutile import recorder

    return recorder.at_launch(
        request.retrace, lambda kernel: compiler.compile_kernel(kernel, request)
    )
