"""The tile library's templates. docs/how-to/add-a-template.md says how to register more."""

from precast.tilelib.registry import Operation, Template, register

__all__ = ["Operation", "Template", "register"]
