"""Joins the cluster, and serves the tool's batches. An empty message ends the answers to one."""

import os
import socket
import threading

from precast.base.channel import Channel
from precast.worker.cluster.inputs import local_inputs, make_bundle

_TOOL_CHANNEL = 3
_JOINING_SECONDS = 30


def _join(tool: Channel) -> bool:
    address = os.environ.get("RAY_ADDRESS") or "auto"
    unreached = {
        "failure": f"cannot join a Ray cluster at `{address}`",
        "hint": "run this on one of its nodes, with RAY_ADDRESS set to its head's HOST:PORT",
    }
    try:
        import ray
    except ImportError as error:
        tool.send({"failure": f"--executor ray needs Ray: {error}", "hint": "pip install ray"})
        return False
    # Ray itself would go on trying for minutes.
    deadline = threading.Timer(_JOINING_SECONDS, tool.send, [unreached])
    deadline.start()
    try:
        host, _, port = address.removeprefix("ray://").rpartition(":")
        if port.isdigit() and host not in (
            "localhost",
            "127.0.0.1",
        ):  # which Ray takes for the outer address
            socket.create_connection((host.strip("[]"), int(port)), _JOINING_SECONDS).close()
        ray.init(address=address, log_to_driver=False, configure_logging=False)
    except Exception as error:
        tool.send({**unreached, "details": str(error)})
        return False
    finally:
        deadline.cancel()
    return True


def main() -> None:
    os.set_inheritable(_TOOL_CHANNEL, False)
    tool = Channel(socket.socket(fileno=_TOOL_CHANNEL))
    settings = tool.receive()
    if settings is None or not _join(tool):
        return
    from precast.worker.cluster.scheduler import ClusterError, Scheduler

    scheduler = Scheduler(tool, settings["most_jobs"])
    while (batch := tool.receive()) is not None:
        bundle = make_bundle(settings, batch["sources"])
        try:
            scheduler.run(bundle, local_inputs(batch), batch["requests"])
        except ClusterError as error:
            tool.send(error.fields)
            return
        tool.send({})
