"""Spreads a batch over one actor for each processor, and goes on when nodes die or are refused."""

import itertools
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from precast.base import channel
from precast.base.channel import Channel, Message
from precast.worker.cluster import node
from precast.worker.cluster.inputs import OtherToolchainError, Translator

_PATIENCE_SECONDS = 60
_LARGEST_SHARE = 8
_SAME_PACKAGES = "install the same Triton and kernel packages on every node"


class ClusterError(Exception):
    def __init__(self, message: str, hint: str, details: str = "") -> None:
        self.fields = {"failure": message, "hint": hint, "details": details}


@dataclass(eq=False)
class _Slot:
    node_name: str
    actor: Any
    translator: Translator | None = None  # once its worker runs
    task: Any = None
    jobs: list[int] = field(default_factory=list)


class Scheduler:
    def __init__(self, tool: Channel, most_jobs: int) -> None:
        for module in (channel, node):
            ray.cloudpickle.register_pickle_by_value(module)
        self._tool = tool
        self._places = self._list_places()[: most_jobs or None]
        self._slots: list[_Slot] = []
        self._bundle: Message = {}
        self._shadows: Message = {}
        self._troubles: dict[str, str] = {}
        self._waiting: deque[int] = deque()
        self._listed: set[str] = set()  # groups of inputs that the tool has been told of

    @staticmethod
    def _list_places() -> list[Message]:
        """A node for each processor, in turns."""
        alive = [entry for entry in ray.nodes() if entry["Alive"]]
        seats = [[entry] * int(entry["Resources"].get("CPU", 0)) for entry in alive]
        return [entry for turn in itertools.zip_longest(*seats) for entry in turn if entry]

    def run(self, bundle: Message, shadows: Message, requests: list[Message]) -> None:
        self._shadows = shadows
        self._waiting = deque(range(len(requests)))
        self._prepare(bundle, len(requests))
        last_busy = time.monotonic()
        while self._waiting or any(slot.jobs for slot in self._slots):
            if not self._slots:
                reasons = "\n".join(f"{name}: {why}" for name, why in self._troubles.items())
                raise ClusterError(
                    "no node of the Ray cluster can be used", _SAME_PACKAGES, reasons
                )
            self._hand_out(requests)
            if any(slot.jobs for slot in self._slots):
                last_busy = time.monotonic()
            elif time.monotonic() - last_busy > _PATIENCE_SECONDS:
                raise ClusterError("the Ray cluster has no free processor", "see `ray status`")
            tasks = {slot.task: slot for slot in self._slots if slot.task is not None}
            for task in ray.wait(list(tasks), timeout=1)[0]:
                self._collect(tasks[task])

    def _prepare(self, bundle: Message, job_count: int) -> None:
        stale = list(self._slots) if bundle != self._bundle else []
        while self._places and len(self._slots) < job_count:
            place = self._places.pop(0)
            there = NodeAffinitySchedulingStrategy(place["NodeID"], soft=False)
            actor = ray.remote(num_cpus=1, scheduling_strategy=there)(node.Compiler).remote()
            self._slots.append(_Slot(f"{place['NodeName']} ({place['NodeID'][:8]})", actor))
            stale.append(self._slots[-1])
        self._bundle = bundle
        stored = ray.put(bundle) if stale else None
        for slot in stale:
            slot.translator, slot.task = None, slot.actor.prepare.remote(stored)

    def _hand_out(self, requests: list[Message]) -> None:
        # Neighbours share their imports. Shares shrink towards the end, so all finish together.
        share = max(1, min(_LARGEST_SHARE, len(self._waiting) // (4 * len(self._slots))))
        for slot in self._slots:
            if slot.task is None and self._waiting:
                slot.jobs = [self._waiting.popleft() for _ in range(share) if self._waiting]
                slot.task = slot.actor.compile.remote([requests[job] for job in slot.jobs])

    def _collect(self, slot: _Slot) -> None:
        try:
            self._take_result(slot, ray.get(slot.task))
            slot.task = None
        except OtherToolchainError as error:
            self._drop_node(slot, f"is refused, for it has another toolchain: {error}")
        except ray.exceptions.RayTaskError as error:
            slot.jobs = []  # one of them may be the cause, which is best shown from here
            self._drop(slot, f"has lost a worker: {error.cause!r}")
        except ray.exceptions.RayError:
            self._drop(slot, "was lost, and its jobs go to the others")

    def _take_result(self, slot: _Slot, result: Any) -> None:
        if slot.translator is None:
            slot.translator = Translator(result)
            return
        for reply in result:
            inputs = slot.translator.translate(reply["inputs"])
            job, output = slot.jobs.pop(0), reply.pop("output")
            # A failure is met again by the tool, with the user's own paths in its message.
            if inputs is not None and "error" not in reply:
                inputs.append(self._shadows)
                reply["inputs"] = [
                    {"id": g["id"]} if g["id"] in self._listed else g for g in inputs
                ]
                self._listed.update(group["id"] for group in inputs)
                self._tool.send({"index": job, "reply": reply, "output": output})

    def _drop_node(self, refused: _Slot, why: str) -> None:
        for slot in [slot for slot in self._slots if slot.node_name == refused.node_name]:
            self._drop(slot, why, _SAME_PACKAGES)

    def _drop(self, slot: _Slot, why: str, hint: str = "") -> None:
        self._slots.remove(slot)
        self._waiting.extend(slot.jobs)
        ray.kill(slot.actor)
        if slot.node_name not in self._troubles:
            self._troubles[slot.node_name] = why
            self._tool.send({"warning": f"Ray's node {slot.node_name} {why}", "hint": hint})
