"""Python runs this as it starts, because `precast record` puts this folder first in PYTHONPATH.

So every Python process below the user's command is watched, however it was started.
"""

import importlib
import importlib.util
import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))


def _start_watching() -> None:
    # The folder is a link into the installation.
    sys.path.append(os.path.normpath(os.path.join(os.readlink(_FOLDER), "..", "..", "..")))
    importlib.import_module("precast.record.watcher").start(os.environ["PRECAST_WATCH"])


def _run_the_hidden_sitecustomize() -> None:
    this = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__) is None:
        sys.modules[__name__] = this
    else:
        importlib.import_module(__name__)


sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _FOLDER]
# The script may start helpers under an older Python, which cannot run Precast's code.
if sys.hexversion >= 0x030A0000 and os.path.exists(os.environ.get("PRECAST_WATCH", "")):
    _start_watching()
_run_the_hidden_sitecustomize()
