"""Replaces `ct.launch` before user code can import it by name."""

from collections.abc import Callable

import cuda.tile as ct

from precast.languages.cutile.language import RELEASE

# While a function is traced, this gets each launch.
handler: Callable[..., None] | None = None


def _launch(*arguments: object, **keywords: object) -> None:
    if handler is None:
        raise RuntimeError(
            "`ct.launch` needs a real GPU, and kernels are imported without one; "
            'move it under `if __name__ == "__main__":`'
        )
    RELEASE.require()
    handler(*arguments, **keywords)


def install() -> None:
    ct.launch = _launch
