"""Records what a job learns from files and variables, for the tool's cache."""

from precast.base.inputs.recorder import Recorder

__all__ = ["Recorder"]
