"""Waits until the script imports PyTorch and each named function, and then starts to watch.

Nothing is imported before the script imports it, because a script may set up its environment first.
"""

import json
import sys
from types import ModuleType

from precast.base.failures import Failure, describe_exception
from precast.messages import codec, record
from precast.record import imports
from precast.record.callees import find_callee
from precast.record.events import Events


class _Watcher:
    def __init__(self, watch: record.Watch) -> None:
        self._watch = watch
        self._events = Events(watch.folder)
        self._watched: set[object] = set()

    def on_import(self, module: ModuleType) -> None:
        if module is sys.modules.get("torch"):
            self._choose_device(module)
        for index, reference in enumerate(self._watch.functions):
            if imports.is_module_of(reference, module):
                self._watch_function(index, module)

    def on_line_of_script(self, script: ModuleType) -> bool:
        """Returns True once all the functions that the script defines are watched."""
        is_done = True
        for index, reference in enumerate(self._watch.functions):
            if not imports.is_module_of(reference, script):
                continue
            if hasattr(script, reference.name.partition(".")[0]):
                self._watch_function(index, script)
            else:
                is_done = False
        return is_done

    def _choose_device(self, torch: ModuleType) -> None:
        device = self._watch.device
        # Unlike `is_available`, this does not start CUDA, so the script can still fork.
        if device == "cpu" or (device == "any" and torch.cuda.device_count() == 0):
            from precast.record import simulated_gpu

            simulated_gpu.install(self._watch, self._events)

    def _watch_function(self, index: int, module: ModuleType) -> None:
        reference = self._watch.functions[index]
        try:
            callee = find_callee(reference, module)
            if (index, callee.function) in self._watched:
                return
            self._watched.add((index, callee.function))
            from precast.record.calls import CallWatcher

            CallWatcher(index, callee, self._watch, self._events).install()
        except (Exception, Failure) as error:
            self._events.send(record.NotWatched(index, describe_exception(error)))
        else:
            folder = "" if reference.file else imports.unusual_folder_of(module)
            self._events.send(record.Found(index, folder))


def start(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        watch = codec.decode(record.Watch, json.load(file))
    watcher = _Watcher(watch)
    imports.after_each_import(watcher.on_import)
    if any(map(imports.may_be_in_script, watch.functions)):
        imports.after_each_line_of_script(watcher.on_line_of_script)
