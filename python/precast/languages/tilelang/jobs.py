"""TileLang's jobs. Each checks the installed release before it imports anything of TileLang."""

from precast.languages.tilelang import messages
from precast.languages.tilelang.language import RELEASE
from precast.messages.common import Configs


def list_configs(request: messages.ListConfigs) -> Configs:
    RELEASE.require()
    from precast.languages.tilelang import programs

    return Configs(programs.configs_of(request))


def describe(request: messages.Describe) -> messages.Interface:
    RELEASE.require()
    from precast.languages.tilelang import programs

    return programs.interface_of(*programs.find(request, request.config))


def lower(request: messages.Lower) -> messages.LoweredProgram:
    RELEASE.require()
    from precast.languages.tilelang import programs

    program, constant_names = programs.find(request, request.config)
    interface = programs.interface_of(program, constant_names)
    lowered = programs.lower(program, request.target)
    lowered.interface = interface
    return lowered


def lower_traced(request: messages.LowerTraced) -> messages.LoweredProgram:
    RELEASE.require()
    from precast.languages.tilelang import programs, recorder

    return programs.lower(
        recorder.programs_called(request.request)[request.program], request.target
    )
