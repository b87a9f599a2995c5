"""Runs all the packs of a job as one Tune experiment."""

import logging
import re
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

from ray.tune import Experiment, PlacementGroupFactory
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import SearchGenerator

from faultsearch.errors import FaultsearchError
from faultsearch.search.packs import Pack, PackSource, recover
from faultsearch.search.records import Outcome
from faultsearch.specs.job import Job
from faultsearch.tune.controller import WarmController, calling_controller
from faultsearch.tune.resources import Demand, Patience
from faultsearch.tune.searcher import PackSearcher, Result
from faultsearch.tune.trainable import Assignment, PackTrainable, deadline, pack_config

log = logging.getLogger(__name__)

# Ray tells a lost node from a dead worker only in words.
NODE_LOST = re.compile(r"node (has died|was terminated|died|is dead)|placement group was removed")
COULD_NOT_START = "error raised in its creation task"


class JobSearcher(PackSearcher):
    def __init__(self, source: PackSource, job: Job) -> None:
        super().__init__()
        self._source, self._job = source, job

    @property
    def source(self) -> PackSource:
        return self._source

    def config_of(self, pack: Pack) -> dict[str, Any]:
        return pack_config(pack)

    def conclude(self, trial_id: str, pack: Pack, result: Result | None) -> None:
        if result is None:
            self._after_death(trial_id, pack)
        elif "fatal" in result:
            raise result["fatal"]
        else:
            self.source.settle(pack, result["outcomes"])

    def _after_death(self, trial_id: str, pack: Pack) -> None:
        controller = calling_controller()
        assert controller
        report, started = controller.error_of(trial_id)
        cause = report.strip().rpartition("\n")[2]
        if COULD_NOT_START in report:
            raise FaultsearchError(f"A worker could not start: {cause}")
        if started is None or NODE_LOST.search(report):
            log.info("A worker was lost. Its candidates will run elsewhere.")
            self.source.put_back(pack)
            return
        seconds, limit = time.time() - started, deadline(self._job, pack)
        if seconds >= limit:
            death = Outcome(status="timed_out", error=f"It passed its deadline of {limit:g} s.")
        elif "low on memory" in report:
            death = Outcome(status="out_of_memory", error="Its node ran out of memory.")
        else:
            death = Outcome(status="crashed", error=cause)
        log.info("A worker ended while training %s: %s.", pack.search.model, death.status)
        recover(
            self.source, pack, death.model_copy(update={"started": started, "seconds": seconds})
        )


class _NoScan(FIFOScheduler):
    """The controller starts waiting trials in order by itself. FIFO scans all past ones too."""

    def choose_trial_to_run(self, tune_controller: object) -> None:
        return None


class _JobController(WarmController):
    def checkpoint(self, force: bool = False, wait: bool = False) -> None:
        """The journal is the truth, so Tune's snapshots are not needed."""

    def _trial_task_failure(self, trial: Any, exception: Any) -> None:
        """As Tune's own, without printing a traceback."""
        self._process_trial_failure(trial, exception)


def run_experiment(
    source: PackSource, assignment: Assignment, embedded: bool, on_step: Callable[[], None]
) -> None:
    """Returns when the source has nothing left. Calls `on_step` several times a second."""
    job = assignment.job
    demand = Demand.of(job)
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
        generator = SearchGenerator(searcher)
        generator.add_configurations([experiment])
        controller = _JobController(
            search_alg=generator, scheduler=_NoScan(), storage=experiment.storage, reuse_actors=True
        )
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


def _trial_folder(trial: Any) -> str:
    return str(trial.trial_id)
