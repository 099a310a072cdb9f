"""The one place that names `Any`."""

from typing import Any, TypeAlias

# An object of the user's code, or of a library that it uses. Precast cannot know its type.
UserValue: TypeAlias = Any
