"""Joins the cluster, and serves the tool's batches."""

import os
import socket
import threading
from dataclasses import replace

from precast.base.channel import Channel
from precast.messages.ray import Batch, EndOfBatch, Failure, Start
from precast.worker.cluster import machine  # noqa: F401 (it must be imported before Ray)

_TOOL_CHANNEL = 3
_JOINING_SECONDS = 30


def _join(tool: Channel) -> bool:
    address = os.environ.get("RAY_ADDRESS") or "auto"
    unreached = Failure(
        f"cannot join a Ray cluster at `{address}`",
        "run this on one of its nodes, with RAY_ADDRESS set to its head's HOST:PORT",
    )
    try:
        import ray
    except ImportError as error:
        tool.send(Failure(f"--executor ray needs Ray: {error}", "pip install ray"))
        return False
    # Ray itself would go on trying for minutes.
    deadline = threading.Timer(_JOINING_SECONDS, tool.send, [unreached])
    deadline.start()
    try:
        host, _, port = address.removeprefix("ray://").rpartition(":")
        # Ray replaces these two hosts by the machine's outer address.
        if port.isdigit() and host not in ("localhost", "127.0.0.1"):
            socket.create_connection((host.strip("[]"), int(port)), _JOINING_SECONDS).close()
        ray.init(address=address, log_to_driver=False, configure_logging=False)
    except Exception as error:
        tool.send(replace(unreached, details=str(error)))
        return False
    finally:
        deadline.cancel()
    return True


def main() -> None:
    os.set_inheritable(_TOOL_CHANNEL, False)
    tool = Channel(socket.socket(fileno=_TOOL_CHANNEL))
    start = tool.receive(Start)
    if start is None or not _join(tool):
        return
    from precast.worker.cluster.scheduler import ClusterError, Scheduler

    scheduler = Scheduler(tool, start)
    while (batch := tool.receive(Batch)) is not None:
        try:
            scheduler.run(batch)
        except ClusterError as error:
            tool.send(error.failure)
            return
        tool.send(EndOfBatch(True))
