"""Every use of a part of Ray that is not its public API.

`check_ray` runs before any of them, so that a Ray without those parts is refused by name.
"""

from functools import cache
from importlib.metadata import version

from faultsearch.errors import FaultsearchError, listing
from faultsearch.importing import imported

TESTED_VERSIONS = ("2.59", "2.60", "2.61")
# Each class or module, with what of it is called, overridden or replaced here.
PARTS = {
    "ray._private.node:Node": (
        "start_api_server start_log_monitor start_monitor start_raylet get_gcs_client"
    ),
    "ray._private.ray_constants": "ENABLE_RAY_CLUSTER",
    "ray._private.services": "start_ray_process",
    "ray._private.state": "actors",
    "ray._private.utils": "get_dashboard_dependency_error",
    "ray._private.worker:Worker": "main_loop",
    "ray._raylet:Config": "initialize",
    "ray.air.execution._internal:RayActorManager": (
        "_actor_task_failed is_actor_started num_pending_actors cleanup"
    ),
    "ray.tune.execution.class_cache:_ActorClassCache": "get",
    "ray.tune.execution.tune_controller:TuneController": (
        "_actor_failed _maybe_reuse_cached_actor _process_trial_failure _trial_task_failure "
        "checkpoint update_max_pending_trials"
    ),
    "ray.tune.utils.object_cache:_ObjectCache": "increase_max num_cached_objects",
}


@cache
def check_ray() -> None:
    missing = []
    for owner, names in PARTS.items():
        try:
            found = imported(owner)
        except (ImportError, AttributeError):
            missing.append(owner)
        else:
            missing += [f"{owner}.{name}" for name in names.split() if not hasattr(found, name)]
    if missing:
        raise FaultsearchError(
            f"Ray {version('ray')} lacks {listing(missing)}, which faultsearch needs. Install one "
            f"of Ray {listing(TESTED_VERSIONS)}, or run without Ray, with --workers 0."
        )
