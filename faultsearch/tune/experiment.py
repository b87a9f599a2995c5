"""Runs all the packs of a job as one Tune experiment."""

import logging
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from ray.tune import Experiment, PlacementGroupFactory
from ray.tune.experiment import Trial

from faultsearch.search.packs import Pack, PackSource, recover
from faultsearch.specs.job import Job
from faultsearch.tune.controller import JobController
from faultsearch.tune.deaths import Death
from faultsearch.tune.resources import Demand, Patience
from faultsearch.tune.searcher import PackSearcher, Result
from faultsearch.tune.trainable import Assignment, PackTrainable, deadline, pack_config

log = logging.getLogger(__name__)


class JobSearcher(PackSearcher):
    def __init__(self, source: PackSource, job: Job) -> None:
        super().__init__()
        self._source, self._job = source, job
        self.deaths: dict[str, Death] = {}

    @property
    def source(self) -> PackSource:
        return self._source

    def config_of(self, pack: Pack) -> dict[str, Any]:
        return pack_config(pack)

    def conclude(self, trial_id: str, pack: Pack, result: Result | None) -> None:
        if result is None:
            self._after_death(pack, self.deaths.pop(trial_id))
        elif "fatal" in result:
            raise result["fatal"]
        else:
            self.source.settle(pack, result["outcomes"])

    def _after_death(self, pack: Pack, death: Death) -> None:
        if outcome := death.blame(deadline(self._job, pack)):
            log.info("A worker ended while training %s: %s.", pack.search.model, outcome.status)
            recover(self.source, pack, outcome)
        else:
            log.info("A worker was lost. Its candidates will run elsewhere.")
            self.source.put_back(pack)


def run_experiment(
    source: PackSource, assignment: Assignment, embedded: bool, on_step: Callable[[], None]
) -> None:
    """Returns when the source has nothing left. Calls `on_step` several times a second."""
    job = assignment.job
    demand = Demand.of(job, embedded)
    searcher = JobSearcher(source, job)
    if limit := demand.capacity_of_this_machine() if embedded else job.workers:
        searcher.set_max_concurrency(min(limit, job.workers or limit))
    with tempfile.TemporaryDirectory(prefix="faultsearch-") as scratch:
        experiment = Experiment(
            "faultsearch",
            type("PackTrainable", (PackTrainable,), {"assignment": assignment}),
            num_samples=sys.maxsize,
            resources_per_trial=PlacementGroupFactory([{"CPU": demand.cpus, "GPU": demand.gpus}]),
            storage_path=scratch,
            trial_dirname_creator=_trial_folder,
        )
        controller = JobController(searcher, experiment, searcher.deaths)
        patience = Patience(demand, job.resource_timeout)
        try:
            while not controller.is_finished():
                controller.step()
                on_step()
                if controller.running:
                    patience.reset()
                else:
                    patience.wait()
        finally:
            controller.kill_workers()


def _trial_folder(trial: Trial) -> str:
    return str(trial.trial_id)
