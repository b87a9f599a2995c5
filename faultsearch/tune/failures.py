"""Why a worker failed, and whether its candidates were the cause."""

import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import ray
from ray.exceptions import OutOfMemoryError, RayActorError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from faultsearch.errors import FaultsearchError
from faultsearch.search.output import read_output, tidied
from faultsearch.search.records import Outcome
from faultsearch.tune.private.actors import node_of
from faultsearch.tune.trainable import output_file

PROBE_SECONDS, FETCH_SECONDS = 2, 15


@dataclass(frozen=True)
class WorkerFailure:
    """`started` is None if the trial had not begun."""

    error: Exception
    started: float | None
    ended: float = field(default_factory=time.time)

    def outcome(self, deadline: float, scratch: Path) -> Outcome | None:
        """None if the node was lost. Raises if no other worker could do better."""
        error = self.error
        if not isinstance(error, RayActorError) or error.actor_init_failed:
            cause = str(error).strip().rpartition("\n")[2]
            raise FaultsearchError(f"A worker could not start on the job: {cause}")
        if self.started is None:
            return None
        timing = {"started": self.started, "seconds": self.ended - self.started}
        if isinstance(error.__cause__, OutOfMemoryError):
            # Ray ends the newest worker, whichever process has taken the memory.
            cause = "Its node ran out of memory."
            return Outcome(status="out_of_memory", error=cause, is_machine_fault=True, **timing)
        node = error.actor_id and node_of(error.actor_id)
        if error.preempted or (error.actor_id and not _lives(node)):
            return None
        output = _last_output(node, output_file(scratch, error.actor_id or "")) if node else ""
        if timing["seconds"] >= deadline:
            cause = f"It ran for over {deadline:g} s."
            return Outcome(status="timed_out", error=cause, output=output, **timing)
        return Outcome(
            status="crashed", error="Its worker's process died.", output=output, **timing
        )


def _lives(node_id: str | None) -> bool:
    """Asks the node itself, since Ray takes many seconds to notice that one is gone."""
    for node in ray.nodes():
        if node["NodeID"] == node_id and node["Alive"]:
            address = node["NodeManagerAddress"], node["NodeManagerPort"]
            with suppress(OSError), socket.create_connection(address, PROBE_SECONDS):
                return True
    return False


def _last_output(node_id: str, file: Path) -> str:
    """What a dead worker had printed, which is still on its node."""
    if node_id == ray.get_runtime_context().get_node_id():
        return _take_output(file)
    place = NodeAffinitySchedulingStrategy(node_id, soft=False)
    task = ray.remote(_take_output).options(num_cpus=0, max_retries=0, scheduling_strategy=place)
    with suppress(RayError):
        return str(ray.get(task.remote(file), timeout=FETCH_SECONDS))
    return ""


def _take_output(file: Path) -> str:
    text = read_output(file)
    file.unlink(missing_ok=True)
    return tidied(text)
