"""A Tune scheduler that keeps the workers of a user's own experiment between generations."""

from typing import Any

from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler

from faultsearch.tune.private import check_ray


class KeepWarm(FIFOScheduler):
    """Runs trials in order, as Tune does by default, and keeps up to `workers` idle actors.

    Tune keeps one, and starts the others anew after each generation. It needs `reuse_actors=True`,
    and trials that all ask for the same resources.
    """

    def __init__(self, workers: int) -> None:
        check_ray()
        super().__init__()
        self._workers, self._is_set_up = workers, False

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        if not self._is_set_up:
            self._is_set_up, controller = True, tune_controller._tune_controller
            controller._actor_cache.increase_max(trial.placement_group_factory, self._workers)
            controller.update_max_pending_trials(self._workers)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._workers,)  # a restored Tuner has a new controller to set up
