"""Our optimizers as a searcher for anyone's Ray Tune experiment."""

import math
import sys
from pathlib import Path
from typing import Any

from ray import cloudpickle
from ray.tune.result import DEFAULT_METRIC

from faultsearch import optimizers
from faultsearch.errors import InputError
from faultsearch.search.packs import Pack
from faultsearch.search.records import Outcome, SearchId
from faultsearch.search.search import Search
from faultsearch.tune.searcher import PackSearcher, Result
from faultsearch.tune.spaces import TuneSpace


class PopulationSearch(PackSearcher):
    """Runs a population optimizer, a generation at a time, with one candidate in each trial.

    The space, metric, mode and budget come from the Tuner, unless they are given here. Further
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
        space: dict[str, Any] | None = None,
        budget: int | None = None,
        metric: str | None = None,
        mode: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(metric, mode)
        optimizers.load_algorithm(optimizer, settings)
        self._identity = SearchId("trainable", optimizer, seed)
        self._options = {"population": population, "seed": seed, **settings}
        self._budget: float | None = budget
        self._space = TuneSpace(space) if space else None
        self._search: Search | None = None

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict[str, Any], **spec: Any
    ) -> bool:
        self._metric, self._mode = self._metric or metric, self._mode or mode
        if self._budget is None and (samples := spec.get("num_samples")):
            self._budget = samples if 0 < samples < sys.maxsize else math.inf
        if self._space:
            return False
        self._space = TuneSpace(config)
        return True

    @property
    def source(self) -> Search:
        if self._search is None:
            if self._space is None or self.mode not in ("min", "max"):
                raise InputError(
                    "PopulationSearch needs a search space, a metric and a mode of 'min' or 'max'. "
                    "Give them to the Tuner, or to PopulationSearch itself."
                )
            name, dimensions = self._identity.optimizer, self._space.dimensions
            self._search = Search(
                self._identity,
                lambda: optimizers.create(name, dimensions, budget=self._budget, **self._options),
            )
        return self._search

    def config_of(self, pack: Pack) -> dict[str, Any]:
        assert self._space
        (candidate,) = pack.candidates
        return self._space.config(candidate.params)

    def conclude(self, trial_id: str, pack: Pack, result: Result | None) -> None:
        score = (result or {}).get(self.metric or DEFAULT_METRIC)
        if score is None or not math.isfinite(score):
            outcome = Outcome(status="failed")
        else:
            outcome = Outcome(status="ok", loss=float(score if self.mode == "min" else -score))
        self.source.settle(pack, [outcome])

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).write_bytes(cloudpickle.dumps(self.__dict__))

    def restore(self, checkpoint_path: str) -> None:
        state = cloudpickle.loads(Path(checkpoint_path).read_bytes())
        self.__dict__ |= state | {"_most_at_once": self._most_at_once}
