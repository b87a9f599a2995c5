"""Looks an actor up in the cluster's tables. The public way needs the dashboard."""

from ray._private import state


def node_of(actor_id: str) -> str | None:
    """The id of the node that the actor was on, also after its death."""
    return state.actors(actor_id).get("Address", {}).get("NodeID")
