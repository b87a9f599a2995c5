"""The Tune searcher of a job: maps trials to the packs of its plan."""

import logging
from typing import Any

from ray.tune.search import Searcher

from faultsearch.search.packs import Pack
from faultsearch.search.plan import Plan
from faultsearch.tune.failures import WorkerFailure
from faultsearch.tune.private.controller import JobController
from faultsearch.tune.trainable import Assignment, Parcel

log = logging.getLogger(__name__)
# Quick candidates share a trial of Tune, which takes the driver several milliseconds.
SECONDS_WORTH_A_TRIAL = 0.03
Result = dict[str, Any]


class PackSearcher(Searcher):
    controller: JobController

    def __init__(self, plan: Plan, assignment: Assignment, most_at_once: int) -> None:
        super().__init__()
        self._plan, self._assignment, self._most_at_once = plan, assignment, most_at_once
        self._out: dict[str, Parcel] = {}
        self._ended: list[tuple[str, Pack, Result | None]] = []
        self._failures: dict[str, WorkerFailure] = {}

    def suggest(self, trial_id: str) -> Any:
        # Results are taken here, since Tune blames the trial for what `on_trial_complete` raises.
        while self._ended:
            self._conclude(*self._ended.pop(0))
        # A failed reset ends a trial without a word to its searcher.
        for lost in self._out.keys() - self.controller.unfinished_ids():
            self._plan.put_back(self._out.pop(lost).take())
        room = self.controller.make_room_for(min(self._plan.width, self._most_at_once))
        if len(self._out) < room and (pack := self._plan.take(SECONDS_WORTH_A_TRIAL)):
            self._out[trial_id] = Parcel(pack)
            return {"pack": self._out[trial_id]}
        return None if self._plan.width else Searcher.FINISHED

    def on_trial_complete(
        self, trial_id: str, result: Result | None = None, error: bool = False
    ) -> None:
        if parcel := self._out.pop(trial_id, None):
            self._ended.append((trial_id, parcel.take(), None if error else result))

    def on_worker_failure(self, trial_id: str, error: Exception, started: float | None) -> None:
        self._failures[trial_id] = WorkerFailure(error, started)

    def _conclude(self, trial_id: str, pack: Pack, result: Result | None) -> None:
        if result is None:
            self._recover(pack, self._failures.pop(trial_id))
        elif "fatal" in result:
            raise result["fatal"]
        else:
            self._plan.settle(pack, result["outcomes"])

    def _recover(self, pack: Pack, failure: WorkerFailure) -> None:
        if outcome := failure.outcome(self._assignment.deadline(pack), self._assignment.scratch):
            log.info("A worker ended while evaluating %s: %s.", pack.search, outcome.status)
            self._plan.recover(pack, outcome)
        else:
            log.info("A worker was lost. Its candidates will run elsewhere.")
            self._plan.put_back(pack)
