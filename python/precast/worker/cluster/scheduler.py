"""Spreads a batch over one actor for each processor, and goes on when nodes die or are refused."""

import itertools
import json
import time
import uuid
from collections import Counter, deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from precast.base.channel import Channel
from precast.base.inputs.recorder import as_lists, startup_inputs
from precast.messages import codec
from precast.messages.ray import Batch, Failure, Job, Notice, Start
from precast.messages.worker import Finished, InputGroup, Inputs, Reply
from precast.worker.cluster import actor, machine
from precast.worker.cluster.checker import Checker, OtherToolchainError
from precast.worker.cluster.messages import Answers, Layout, Task
from precast.worker.cluster.sources import Sources

_LONGEST_WAIT_SECONDS = 60
_MOST_JOBS_IN_A_TASK = 8
_MOST_ATTEMPTS = 16  # each one finds at least one more of a job's sources
_SAME_TOOLCHAIN = "install the same compilers and packages on every node"


class ClusterError(Exception):
    def __init__(self, message: str, hint: str, details: str = "") -> None:
        self.failure = Failure(message, hint, details)


class _Needs(NamedTuple):
    """What a job needs beyond a plain worker. A node that lacks it can still run other jobs."""

    is_native: bool = False
    packages: tuple[str, ...] = ()


def _needs_of(job: Job) -> _Needs:
    return _Needs(job.is_native, tuple(job.request.setup.packages))


@dataclass(eq=False)
class _Node:
    id: str
    name: str
    refused: set[_Needs] = field(default_factory=set)
    problem: str = ""  # the first one, which the user has been warned of


@dataclass(eq=False)
class _Slot:
    """An actor, which holds one processor."""

    node: _Node
    actor: "ray.actor.ActorHandle"
    task: "ray.ObjectRef | None"
    checker: Checker | None = None  # once it has started
    jobs: list[int] = field(default_factory=list)
    entry_count: int = 0  # how many of the sources' entries it has been sent
    has_program: bool = False


def _list_processors() -> list[_Node]:
    """The node of each processor. The nodes take turns."""
    by_node = [
        [_Node(node["NodeID"], f"{node['NodeName']} ({node['NodeID'][:8]})")]
        * int(node["Resources"].get("CPU", 0))
        for node in ray.nodes()
        if node["Alive"]
    ]
    return [node for turn in itertools.zip_longest(*by_node) for node in turn if node]


class Scheduler:
    def __init__(self, tool: Channel, start: Start) -> None:
        ray.cloudpickle.register_pickle_by_value(actor)
        self._tool = tool
        self._start = start
        self._origin = machine.describe(start)
        self._sources = Sources(self._origin)
        self._tool_files = ray.put(machine.tool_files())
        self._program: ray.ObjectRef | None = None
        self._contents: dict[tuple[int, int], ray.ObjectRef] = {}  # by range of entries
        self._unused = _list_processors()[: start.most_jobs or None]
        self._nodes = list(dict.fromkeys(self._unused))
        self._slots: list[_Slot] = []
        self._jobs: list[Job] = []
        self._waiting: dict[_Needs, deque[int]] = {}
        self._attempts: Counter[int] = Counter()
        self._startup = InputGroup(uuid.uuid4().hex, Inputs(local=as_lists(startup_inputs())))
        self._listed: set[str] = set()  # the groups of inputs that the tool has been sent

    def run(self, batch: Batch) -> None:
        """Raises ClusterError."""
        self._sources.add_batch(batch)
        self._jobs, self._waiting, self._attempts = batch.jobs, {}, Counter()
        for index, job in enumerate(batch.jobs):
            self._waiting.setdefault(_needs_of(job), deque()).append(index)
        last_busy = time.monotonic()
        while any(self._waiting.values()) or any(slot.jobs for slot in self._slots):
            if not self._slots and not self._unused:
                reasons = "\n".join(f"{node.name}: {node.problem}" for node in self._nodes)
                raise ClusterError(
                    "no node of the Ray cluster can be used", _SAME_TOOLCHAIN, reasons
                )
            for needs, queue in self._waiting.items():
                self._hand_out(needs, queue)
            if any(slot.jobs for slot in self._slots):
                last_busy = time.monotonic()
            elif time.monotonic() - last_busy > _LONGEST_WAIT_SECONDS:
                raise ClusterError("the Ray cluster has no free processor", "see `ray status`")
            tasks = {slot.task: slot for slot in self._slots if slot.task is not None}
            for task in ray.wait(list(tasks), timeout=1)[0]:
                self._collect(tasks[task])

    def _hand_out(self, needs: _Needs, queue: deque[int]) -> None:
        slots = [slot for slot in self._slots if needs not in slot.node.refused]
        unused = [node for node in self._unused if needs not in node.refused]
        slots += map(self._start_actor, unused[: max(len(queue) - len(slots), 0)])
        if not slots:
            queue.clear()  # they run on the tool's machine
            return
        # Neighbours share their imports. Tasks shrink towards the end, so all finish together.
        size = max(1, min(_MOST_JOBS_IN_A_TASK, len(queue) // (4 * len(slots))))
        for slot in slots:
            if slot.task is None and queue:
                slot.jobs = [queue.popleft() for _ in range(size) if queue]
                self._send_task(slot, needs)

    def _start_actor(self, node: _Node) -> _Slot:
        self._unused.remove(node)
        there = NodeAffinitySchedulingStrategy(node.id, soft=False)
        handle = ray.remote(num_cpus=1, scheduling_strategy=there)(actor.Actor).remote()
        task = handle.start.remote(codec.to_text(self._origin), self._tool_files)
        self._slots.append(_Slot(node, handle, task))
        return self._slots[-1]

    def _send_task(self, slot: _Slot, needs: _Needs) -> None:
        sources = self._sources
        entries, span = (
            sources.entries[slot.entry_count :],
            (slot.entry_count, len(sources.entries)),
        )
        if span not in self._contents:
            paths = (entry.path for entry in entries if entry.path in sources.contents)
            self._contents[span] = ray.put({path: sources.contents[path] for path in paths})
        lacks_program = needs.is_native and not slot.has_program
        if lacks_program and self._program is None:
            self._program = ray.put({actor.PROGRAM: Path(self._start.program).read_bytes()})
        task = Task(entries, sources.folders, [self._jobs[index] for index in slot.jobs])
        slot.task = slot.actor.run.remote(
            codec.to_text(task), self._contents[span], self._program if lacks_program else {}
        )
        slot.entry_count = len(sources.entries)
        slot.has_program |= lacks_program

    def _collect(self, slot: _Slot) -> None:
        try:
            message, slot.task = json.loads(ray.get(slot.task)), None
            if slot.checker is None:
                slot.checker = Checker(codec.decode(Layout, message), self._sources)
            else:
                self._take_answers(slot, slot.checker, codec.decode(Answers, message))
        except OtherToolchainError as error:
            self._refuse_node(slot.node, f"is refused, for it has another toolchain: {error}")
        except (ray.exceptions.RayTaskError, codec.BadMessage) as error:
            slot.jobs = []  # one of them may be the cause, which is best shown from here
            self._drop(slot, f"has lost a worker: {getattr(error, 'cause', error)!r}")
        except ray.exceptions.RayError:
            self._drop(slot, "was lost, and its jobs go to the others")

    def _take_answers(self, slot: _Slot, checker: Checker, message: Answers) -> None:
        for answer in message.answers:
            needs = _needs_of(self._jobs[slot.jobs[0]])
            try:
                reply = checker.accept(answer, needs.is_native)
            except OtherToolchainError as error:
                if needs == _Needs():
                    raise
                slot.node.refused.add(needs)
                self._warn(slot.node, f"cannot run some jobs: {error}", _SAME_TOOLCHAIN)
                self._waiting[needs].append(slot.jobs.pop(0))
                continue
            index = slot.jobs.pop(0)
            self._attempts[index] += 1
            has_more_sources = slot.entry_count < len(self._sources.entries)
            if reply is not None:
                self._finish(index, reply, checker.output_of(answer))
            elif has_more_sources and self._attempts[index] < _MOST_ATTEMPTS:
                self._waiting[needs].appendleft(index)

    def _finish(self, index: int, reply: Reply, output: str) -> None:
        groups = [*reply.inputs, self._startup]
        reply.inputs = [InputGroup(g.id) if g.id in self._listed else g for g in groups]
        self._listed.update(group.id for group in groups)
        self._tool.send(Finished(index, reply, output))

    def _refuse_node(self, node: _Node, why: str) -> None:
        self._unused = [other for other in self._unused if other is not node]
        for slot in [slot for slot in self._slots if slot.node is node]:
            self._drop(slot, why, _SAME_TOOLCHAIN)

    def _drop(self, slot: _Slot, why: str, hint: str = "") -> None:
        self._slots.remove(slot)
        for index in slot.jobs:
            self._waiting[_needs_of(self._jobs[index])].append(index)
        ray.kill(slot.actor)
        self._warn(slot.node, why, hint)

    def _warn(self, node: _Node, why: str, hint: str) -> None:
        if not node.problem:
            node.problem = why
            self._tool.send(Notice(f"Ray's node {node.name} {why}", hint))
