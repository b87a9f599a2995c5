"""A subclass of Tune's controller, which runs a job's experiment."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any

import ray
from ray.air.execution import PlacementGroupResourceManager
from ray.air.execution._internal import RayActorManager
from ray.exceptions import RayActorError, RayTaskError
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Experiment, Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher, SearchGenerator

# A worker whose node is lost while it starts may never come.
LONGEST_WAIT_FOR_A_START = 60
REQUESTS_PER_STEP = 16
# Takes a trial's id, the error that ended it, and when it had begun, if it had.
OnFailure = Callable[[str, Exception, float | None], None]


class JobController(TuneController):
    """Is stepped directly. It keeps workers warm, and says why a trial's worker has failed.

    Tune itself keeps one idle worker, and so would start all others anew for every generation.
    """

    def __init__(self, searcher: Searcher, experiment: Experiment, on_failure: OnFailure) -> None:
        generator = SearchGenerator(searcher)
        generator.add_configurations([experiment])
        super().__init__(
            search_alg=generator, scheduler=_NoScan(), storage=experiment.storage, reuse_actors=True
        )
        self._requests = PlacementGroupResourceManager()
        self._actor_manager = _ActorManager(self._requests)
        self._class_cache = _PlainActorClasses()  # type: ignore[assignment]
        self._on_failure, self._shape = on_failure, experiment.spec["resources_per_trial"]
        self._warm_workers = self._spare_requests = 0

    def make_room_for(self, trials: int) -> int:
        """Seeks and keeps workers for this many trials. Gives how many have a worker now.

        Tune would start queued trials in any order, and make and drop a placement group for each.
        What more could be used stands in spare requests instead, which an autoscaler sees too.
        """
        self.update_max_pending_trials(trials + 1)
        self._actor_cache.increase_max(self._shape, trials - self._warm_workers)
        self._warm_workers = trials
        workers = len(self._trial_to_actor) + self._actor_cache.num_cached_objects
        wanted = min(max(0, trials - workers), self._spare_requests + REQUESTS_PER_STEP)
        for _ in range(self._spare_requests, wanted):
            self._requests.request_resources(self._shape)
        for _ in range(wanted, self._spare_requests):
            self._requests.cancel_resource_request(self._shape)
        self._spare_requests = wanted
        ready = len(self._requests._request_to_ready_pgs[self._shape])
        granted = max(0, ready - self._actor_manager.num_pending_actors)
        # With no trial at all, Tune would sleep.
        return min(trials, max(1, workers + granted))

    def unfinished_ids(self) -> set[str]:
        return {trial.trial_id for trial in self._pending_trials | self._running_trials}

    @property
    def running(self) -> int:
        return len(self._running_trials)

    def kill_workers(self) -> None:
        """Tune's own clean-up would first wait for the trials that are running."""
        self._actor_manager.cleanup()

    def checkpoint(self, force: bool = False, wait: bool = False) -> None:
        """The journal is the truth, so Tune's snapshots are not needed."""

    def _maybe_reuse_cached_actor(self, trial: Trial) -> bool:
        # Tune would kill a worker that is starting, to hand its trial to an idle one. Where trials
        # are shorter than a start, no new worker would ever get to run.
        own = self._trial_to_actor.get(trial)
        if (
            own
            and trial not in self._resetting_trials
            and self._actor_manager.is_actor_started(own)
        ):
            since = vars(own).setdefault("starting_since", time.monotonic())
            if time.monotonic() - since < LONGEST_WAIT_FOR_A_START:
                return False
        return super()._maybe_reuse_cached_actor(trial)

    def _trial_task_failure(self, trial: Trial, exception: Any) -> None:
        """Tune would print the cause, and keep it from the searcher."""
        if not trial.is_finished():
            self._on_failure(trial.trial_id, exception, trial.run_metadata.start_time)
            self._process_trial_failure(trial, exception)

    def _actor_failed(self, tracked_actor: Any, exception: Exception) -> None:
        if trial := self._actor_to_trial.get(tracked_actor):
            # A worker that died while idle is no fault of the trial that it was given.
            had_started = trial.status == Trial.RUNNING
            super()._actor_failed(tracked_actor, exception)
            if not had_started:
                self._on_failure(trial.trial_id, exception, None)


class _PlainActorClasses:
    """Tune would put the driver's AWS keys in a runtime environment, which Ray logs before 2.61.

    Without one, a trial can also take a worker that Ray has started ahead.
    """

    def __init__(self) -> None:
        self.get = cache(ray.remote)


class _NoScan(FIFOScheduler):
    """The controller gives workers to waiting trials by itself. FIFO scans all past ones too."""

    def choose_trial_to_run(self, tune_controller: object) -> None:
        return None


class _ActorManager(RayActorManager):
    def _actor_task_failed(self, tracked_actor_task: Any, exception: Exception) -> None:
        """Tune ends the experiment if a worker's death has a cause that it does not expect."""
        if not isinstance(exception, RayActorError | RayTaskError):
            cause, exception = exception, RayActorError(error_msg=str(exception))
            exception.__cause__ = cause
        super()._actor_task_failed(tracked_actor_task, exception)
