"""Users' templates for the compiler. docs/how-to/add-a-template.md says how to register one."""

from precast.tilelib.registry import Operation, Template, register

__all__ = ["Operation", "Template", "register"]
