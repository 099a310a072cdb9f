"""What the tool runs to start a worker. It works under any interpreter that has Triton."""

import os
import sys

FOLDER = os.path.dirname(os.path.abspath(__file__))


def restart_with_observer() -> None:
    """Done here, so that it also works on a Ray node and behind a script that starts Python."""
    library = os.path.join(os.path.dirname(FOLDER), "observer", "libprecast-observer.so")
    # These separate the entries of LD_PRELOAD, and nothing escapes them.
    if " " in library or ":" in library:
        descriptor = os.open(library, os.O_RDONLY)
        os.set_inheritable(descriptor, True)
        library = f"/proc/{os.getpid()}/fd/{descriptor}"
    os.environ["LD_PRELOAD"] = f"{os.environ.get('LD_PRELOAD', '')} {library}".strip()
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:], library])


if len(sys.argv) == 1:
    restart_with_observer()
sys.path.insert(0, FOLDER)

from precast.worker.chain import main  # noqa: E402

main(observer=sys.argv.pop())
