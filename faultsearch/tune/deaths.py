"""Why a worker died, and whether its candidates are to blame."""

import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field

import ray
from ray._private import state
from ray.exceptions import OutOfMemoryError, RayActorError

from faultsearch.errors import FaultsearchError
from faultsearch.search.records import Outcome

PROBE_SECONDS = 2


@dataclass(frozen=True)
class Death:
    """`started` is None if the trial had not begun."""

    error: Exception
    started: float | None
    ended: float = field(default_factory=time.time)

    def blame(self, deadline: float) -> Outcome | None:
        """What to hold against the pack, if anything. Raises if no worker could do better."""
        if not isinstance(self.error, RayActorError) or self.error.actor_init_failed:
            cause = str(self.error).strip().rpartition("\n")[2]
            raise FaultsearchError(f"A worker could not start on the job: {cause}")
        if self.started is None:
            return None
        timing = {"started": self.started, "seconds": self.ended - self.started}
        if isinstance(self.error.__cause__, OutOfMemoryError):
            return Outcome(status="out_of_memory", error="Its node ran out of memory.", **timing)
        if self.error.preempted or not _node_lives(self.error.actor_id):
            return None
        if timing["seconds"] >= deadline:
            return Outcome(status="timed_out", error=f"It ran for over {deadline:g} s.", **timing)
        return Outcome(status="crashed", error="Its worker's process died.", **timing)


def _node_lives(actor_id: str | None) -> bool:
    """Asks the node itself, since Ray takes many seconds to notice that one is gone."""
    if actor_id is None:
        return True
    node_id = state.actors(actor_id).get("Address", {}).get("NodeID")
    for node in ray.nodes():
        if node["NodeID"] == node_id and node["Alive"]:
            address = node["NodeManagerAddress"], node["NodeManagerPort"]
            with suppress(OSError), socket.create_connection(address, PROBE_SECONDS):
                return True
    return False
