"""Our optimizers as a searcher for anyone's Ray Tune experiment."""

import logging
import math
import sys
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ray import cloudpickle
from ray.tune.result import DEFAULT_METRIC
from ray.tune.search import Searcher
from ray.tune.utils import flatten_dict

from faultsearch import optimizers
from faultsearch.errors import InputError
from faultsearch.optimizers import Optimizer
from faultsearch.optimizers.budget import settle_sizes
from faultsearch.optimizers.space import Key, Params
from faultsearch.tune.spaces import TuneSpace

log = logging.getLogger(__name__)
Config = dict[str, Any]
# With no live trial Tune asks once a second, and otherwise ten times as often.
IDLE_PAUSE, IDLE_ASKS = 0.95, 4
SECONDS_BEFORE_WARNING = 600


class PopulationSearch(Searcher):
    """Runs a population optimizer, a generation at a time, with one candidate in each trial.

    The space, metric, mode and budget come from the Tuner, unless they are given here. It begins
    with `points_to_evaluate`, or takes them as known if there are `evaluated_rewards`. Further
    keywords are the optimizer's settings. A trial that fails ranks last.

        tune.Tuner(
            trainable,
            param_space={"lr": tune.loguniform(1e-5, 1e-2)},
            tune_config=tune.TuneConfig(
                search_alg=PopulationSearch("fox", population=14),
                metric="loss", mode="min", num_samples=168,
            ),
        )
    """

    def __init__(
        self,
        optimizer: str = optimizers.DEFAULT_OPTIMIZER,
        *,
        population: int | None = None,
        seed: int = 0,
        space: Config | None = None,
        budget: int | None = None,
        metric: str | None = None,
        mode: str | None = None,
        points_to_evaluate: Sequence[Config] | None = None,
        evaluated_rewards: Sequence[float] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(metric, mode)
        optimizers.load_algorithm(optimizer, settings)
        self._name, self._settings = optimizer, settings
        self._population, self._seed = population, seed
        self._budget: float | None = budget
        self._space = TuneSpace(space) if space else None
        self._optimizer: Optimizer | None = None
        self._most_at_once = sys.maxsize
        self._first = list(points_to_evaluate or ())
        # Results that the optimizer has yet to hear of: it is rebuilt at the generation's end.
        self._added: list[tuple[Config, float | None]] = []
        self._is_outdated = False
        self._results: dict[Key, tuple[Params, float | None]] = {}
        self._proposed: dict[Key, Params] = {}
        self._queue: deque[Key] = deque()
        self._unsettled: set[Key] = set()
        self._trials: dict[str, Key] = {}
        self._out: set[str] = set()
        self._note_activity()
        if evaluated_rewards is not None:
            if len(evaluated_rewards) != len(self._first):
                raise InputError(
                    "evaluated_rewards needs one value for each of points_to_evaluate."
                )
            self._added, self._first = list(zip(self._first, evaluated_rewards, strict=True)), []

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: Config, **spec: Any
    ) -> bool:
        self._metric, self._mode = self._metric or metric, self._mode or mode
        if self._budget is None and 0 < (samples := spec.get("num_samples", 0)) < sys.maxsize:
            self._budget = samples
        if self._space:
            return False
        self._space = TuneSpace(config)
        return True

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        # Tune's own limiter would hide the results of trials that a restored Tuner starts again.
        self._most_at_once = max_concurrent
        return True

    def add_evaluated_point(
        self,
        parameters: Config,
        value: float,
        error: bool = False,
        pruned: bool = False,
        intermediate_values: list[float] | None = None,
    ) -> None:
        """It costs none of the budget, and is not proposed again."""
        if self._space:
            self._space.candidate(parameters)  # one outside the space is refused now
        self._added.append((parameters, None if error else value))

    def suggest(self, trial_id: str) -> Any:
        if not self._unsettled:
            self._open_generation()
        if not self._unsettled:
            return Searcher.FINISHED
        if not self._queue or len(self._out) >= self._most_at_once:
            self._look_for_lost_trials()
            return None
        assert self._space
        self._trials[trial_id] = key = self._queue.popleft()
        self._out.add(trial_id)
        self._note_activity()
        return self._space.config(self._proposed[key])

    def on_trial_result(self, trial_id: str, result: Config) -> None:
        self._note_activity()

    def on_trial_complete(
        self, trial_id: str, result: Config | None = None, error: bool = False
    ) -> None:
        self._note_activity()
        if (key := self._trials.get(trial_id) or self._key_of_restarted(result)) is None:
            return
        score = (result or {}).get(self.metric or DEFAULT_METRIC)
        self._out -= {each for each in self._out if self._trials[each] == key}
        if key in self._unsettled:
            self._unsettled.remove(key)
            self._queue = deque(each for each in self._queue if each != key)
        elif score is not None:
            self._is_outdated = True  # it had failed, and has been run again
        else:
            return
        self._results[key] = self._proposed[key], self._loss(score)

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).write_bytes(cloudpickle.dumps(self.__dict__))

    def restore(self, checkpoint_path: str) -> None:
        state = cloudpickle.loads(Path(checkpoint_path).read_bytes())
        self.__dict__ |= state | {"_most_at_once": self._most_at_once}
        self._note_activity()

    def _open_generation(self) -> None:
        if self._space is None or self.mode not in ("min", "max"):
            raise InputError(
                "PopulationSearch needs a search space, one metric and a mode of 'min' or 'max'. "
                "Give them to the Tuner, or to PopulationSearch itself."
            )
        space = self._space.space
        if self._optimizer and (asked := self._optimizer.ask()):
            self._optimizer.tell(asked, [self._results[space.key(each)][1] for each in asked])
        for config, score in self._added:
            candidate = self._space.candidate(config)
            self._results[space.key(candidate)] = candidate, self._loss(score)
        if self._optimizer is None or self._added or self._is_outdated:
            self._optimizer = self._new_optimizer(self._space)
            self._added, self._is_outdated = [], False
        generation = {space.key(candidate): candidate for candidate in self._optimizer.ask()}
        self._proposed |= generation
        self._queue, self._unsettled = deque(generation), set(generation)

    def _new_optimizer(self, space: TuneSpace) -> Optimizer:
        """One that knows every result so far."""
        fewest = optimizers.load_algorithm(self._name, self._settings).fewest_generations
        sizes = settle_sizes(self._population, self._budget or math.inf, None, fewest)
        seed = (self._seed, len(self._results)) if self._results else self._seed
        optimizer = optimizers.build(self._name, space.dimensions, *sizes, seed, self._settings)
        if known := list(self._results.values()):
            optimizer.tell([candidate for candidate, _ in known], [loss for _, loss in known])
            generation = self._optimizer.generation if self._optimizer else 0
            optimizer.resume(generation, len(self._proposed), generation)
        optimizer.begin_with([space.candidate(each, is_partial=True) for each in self._first])
        return optimizer

    def _loss(self, score: float | None) -> float | None:
        return None if score is None else float(score if self.mode == "min" else -score)

    def _key_of_restarted(self, result: Config | None) -> Key | None:
        """A restored Tuner gives a restarted trial a new id, so it is known by its config."""
        flat = flatten_dict(result or {})
        config = {k.removeprefix("config/"): v for k, v in flat.items() if k.startswith("config/")}
        if not (config and self._space):
            return None
        key = self._space.space.key(self._space.candidate(config))
        return key if key in self._proposed else None

    def _note_activity(self) -> None:
        self._active = self._asked = time.monotonic()
        self._idle_asks = 0

    def _look_for_lost_trials(self) -> None:
        """A failed reset of a worker, or a restore that drops trials, is not told to a searcher."""
        now = time.monotonic()
        self._idle_asks = self._idle_asks + 1 if now - self._asked > IDLE_PAUSE else 0
        self._asked = now
        if self._idle_asks >= IDLE_ASKS:
            self._queue.extendleft(self._trials[each] for each in sorted(self._out))
            self._out.clear()
        if now - self._active > SECONDS_BEFORE_WARNING:
            self._active = math.inf
            log.warning(
                "PopulationSearch has had no result for ten minutes. It proposes nothing until its "
                "generation ends, so it cannot work with a scheduler that pauses trials until more "
                "arrive, such as HyperBand. ASHA works."
            )
