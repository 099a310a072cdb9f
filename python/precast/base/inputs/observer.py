"""Controls the preloaded library of src/observer, which describes the events in its log."""

import ctypes
import os


class Observer:
    def __init__(self, library: str, log: str) -> None:
        self._library = library
        self._log = log
        native = ctypes.PyDLL(None)
        if not hasattr(native, "precast_observer_start"):
            raise SystemExit(f"this Python did not load {library} from LD_PRELOAD")
        self._pause = native.precast_observer_pause
        self.clear()
        native.precast_observer_start(os.fsencode(log))

    def __enter__(self) -> None:
        """Nothing that this thread does inside the `with` statement is logged."""
        self._pause(1)

    def __exit__(self, *error: object) -> None:
        self._pause(-1)

    def follow_programs(self) -> None:
        """Programs that this process starts write to the log too."""
        os.environ["PRECAST_OBSERVER_LOG"] = self._log
        os.environ["LD_PRELOAD"] = f"{os.environ.get('LD_PRELOAD', '')} {self._library}".strip()

    def leave_programs_alone(self) -> None:
        os.environ.pop("PRECAST_OBSERVER_LOG", None)
        others = os.environ.pop("LD_PRELOAD", "").removesuffix(self._library).strip()
        if others:
            os.environ["LD_PRELOAD"] = others

    def clear(self) -> None:
        with self, open(self._log, "wb"):
            pass

    def events(self) -> list[tuple[str, str]] | None:
        """Each letter and name, in the order of first appearance. None if some were lost."""
        try:
            with self, open(self._log, "rb") as log:
                entries = os.fsdecode(log.read()).split("\0")
        except OSError:
            return None
        return [(entry[0], entry[1:]) for entry in dict.fromkeys(entries) if entry]
