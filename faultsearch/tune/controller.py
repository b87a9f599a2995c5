"""The one place that reaches into Tune's controller. Ray's version is pinned for its sake."""

import inspect
import time
from typing import Any

from ray.air.execution._internal import RayActorManager
from ray.exceptions import RayActorError, RayTaskError
from ray.tune.execution.placement_groups import PlacementGroupFactory
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Experiment, Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher, SearchGenerator

from faultsearch.tune.deaths import Death

# A worker whose node is lost while it starts may never come.
LONGEST_WAIT_FOR_A_START = 60
REQUESTS_PER_STEP = 16


class WarmController(TuneController):
    """Keeps workers alive through the pause at the end of each generation.

    Tune itself keeps one idle worker, and so would start all others anew for every generation.
    """

    _warm_workers = 0
    _warm_shape: PlacementGroupFactory | None = None
    _has_mixed_shapes = False

    def add_trial(self, trial: Trial) -> None:
        super().add_trial(trial)
        if self._warm_shape is None:
            self._warm_shape = trial.placement_group_factory
        self._has_mixed_shapes |= trial.placement_group_factory != self._warm_shape

    def make_room_for(self, trials: int) -> int:
        """Seeks and keeps workers for this many trials. Gives how many may be handed out now."""
        self.update_max_pending_trials(trials + 1)
        if self._warm_shape is not None:
            # An idle worker of one shape could hold what a trial of another is waiting for.
            workers = 0 if self._has_mixed_shapes else trials
            self._actor_cache.increase_max(self._warm_shape, workers - self._warm_workers)
            self._warm_workers = workers
        return trials

    def unfinished_ids(self) -> set[str]:
        live = self._pending_trials | self._running_trials | self._paused_trials
        return {trial.trial_id for trial in live}

    @property
    def running(self) -> int:
        return len(self._running_trials)

    def kill_workers(self) -> None:
        """Tune's own clean-up would first wait for the trials that are running."""
        self._actor_manager.cleanup()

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

    def __getstate__(self) -> dict[str, Any]:
        ours = ("_warm_workers", "_warm_shape", "_has_mixed_shapes")
        return {name: value for name, value in super().__getstate__().items() if name not in ours}


def calling_controller() -> WarmController | None:
    """The controller that is calling a searcher. Tune hands a searcher no reference to it."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == "_update_trial_queue":
            controller = frame.f_locals["self"]
            if type(controller) is TuneController:
                controller.__class__ = WarmController
            return controller if isinstance(controller, WarmController) else None
    return None


class _NoScan(FIFOScheduler):
    """The controller gives workers to waiting trials by itself. FIFO scans all past ones too."""

    def choose_trial_to_run(self, tune_controller: object) -> None:
        return None


class JobController(WarmController):
    """Is stepped directly. It puts the cause of each trial's failure in `deaths`."""

    def __init__(
        self, searcher: Searcher, experiment: Experiment, deaths: dict[str, Death]
    ) -> None:
        generator = SearchGenerator(searcher)
        generator.add_configurations([experiment])
        super().__init__(
            search_alg=generator, scheduler=_NoScan(), storage=experiment.storage, reuse_actors=True
        )
        self._deaths = deaths
        self._warm_shape = experiment.spec["resources_per_trial"]
        self._spare_requests = 0
        self._actor_manager.__class__ = _ActorManager

    def make_room_for(self, trials: int) -> int:
        """Hands out a trial only when there is a worker for it.

        Tune would start queued trials in any order, and make and drop a placement group for each.
        What more could be used stands in spare requests instead, which an autoscaler sees too.
        """
        super().make_room_for(trials)
        shape, actors = self._warm_shape, self._actor_manager
        resources: Any = actors._resource_manager
        workers = len(self._trial_to_actor) + self._actor_cache.num_cached_objects
        wanted = min(max(0, trials - workers), self._spare_requests + REQUESTS_PER_STEP)
        for _ in range(self._spare_requests, wanted):
            resources.request_resources(shape)
        for _ in range(wanted, self._spare_requests):
            resources.cancel_resource_request(shape)
        self._spare_requests = wanted
        granted = max(0, len(resources._request_to_ready_pgs[shape]) - actors.num_pending_actors)
        # With no trial at all, Tune would sleep.
        return min(trials, max(1, workers + granted))

    def checkpoint(self, force: bool = False, wait: bool = False) -> None:
        """The journal is the truth, so Tune's snapshots are not needed."""

    def _trial_task_failure(self, trial: Trial, exception: Any) -> None:
        """Tune would print the cause, and keep it from the searcher."""
        if not trial.is_finished():
            self._deaths[trial.trial_id] = Death(exception, trial.run_metadata.start_time)
            self._process_trial_failure(trial, exception)

    def _actor_failed(self, tracked_actor: Any, exception: Exception) -> None:
        if trial := self._actor_to_trial.get(tracked_actor):
            # A worker that died while idle is no fault of the trial that it was given.
            had_started = trial.status == Trial.RUNNING
            super()._actor_failed(tracked_actor, exception)
            if not had_started:
                self._deaths[trial.trial_id] = Death(exception, None)


class _ActorManager(RayActorManager):
    def _actor_task_failed(self, tracked_actor_task: Any, exception: Exception) -> None:
        """Tune ends the experiment if a worker's death has a cause that it does not expect."""
        if not isinstance(exception, RayActorError | RayTaskError):
            cause, exception = exception, RayActorError(error_msg=str(exception))
            exception.__cause__ = cause
        super()._actor_task_failed(tracked_actor_task, exception)
