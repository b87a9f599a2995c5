"""Runs all the packs of a job as one Tune experiment."""

import logging
import math
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import ray
from ray.tune import Experiment, PlacementGroupFactory
from ray.tune.experiment import Trial

from faultsearch.search.plan import Plan
from faultsearch.specs.job import Job
from faultsearch.tune.private.controller import JobController
from faultsearch.tune.resources import Demand, ResourceWait
from faultsearch.tune.searcher import PackSearcher
from faultsearch.tune.trainable import Assignment, PackTrainable

log = logging.getLogger(__name__)
# Candidates differ in length, and a slow one holds back the wave that needs its result.
POPULATION_PER_WORKER = 4


def run_experiment(
    plan: Plan,
    job: Job,
    start_worker: bytes,
    demand: Demand,
    is_embedded: bool,
    on_step: Callable[[], None],
) -> None:
    """Returns when the plan has nothing left. Calls `on_step` several times a second."""
    room = demand.capacity_of_this_machine() if is_embedded else sys.maxsize
    with tempfile.TemporaryDirectory(prefix="faultsearch-") as scratch:
        timeouts = job.trial_timeout, job.final_timeout
        assignment = Assignment(ray.put(start_worker), job.cpus, *timeouts, Path(scratch))
        experiment = Experiment(
            "faultsearch",
            type("PackTrainable", (PackTrainable,), {"assignment": assignment}),
            num_samples=sys.maxsize,
            resources_per_trial=PlacementGroupFactory([{"CPU": demand.cpus, "GPU": demand.gpus}]),
            storage_path=scratch,
            trial_dirname_creator=_trial_folder,
        )
        searcher = PackSearcher(plan, assignment, min(room, job.workers or room))
        controller = JobController(searcher, experiment, searcher.on_worker_failure)
        searcher.controller, wait = controller, ResourceWait(demand, job.resource_timeout)
        _warn_if_too_narrow(plan, min(demand.capacity(), job.workers or sys.maxsize), job)
        try:
            while not controller.is_finished():
                controller.step()
                on_step()
                if controller.running:
                    wait.reset()
                else:
                    wait.check()
        finally:
            controller.kill_workers()


def _warn_if_too_narrow(plan: Plan, workers: int, job: Job) -> None:
    width = sum(search.width for search in plan.searches.values())
    if 0 < width < workers and sum(each.trials_left for each in plan.searches.values()) > width:
        log.warning(
            "This job has work for %d trials at once, and there is room for %d. A 'population' of "
            "%d or more would keep them busy.",
            *(width, workers, math.ceil(POPULATION_PER_WORKER * job.sizes()[0] * workers / width)),
        )


def _trial_folder(trial: Trial) -> str:
    return str(trial.trial_id)
