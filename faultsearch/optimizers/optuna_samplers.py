"""Optuna's samplers behind our interface."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from faultsearch.optimizers.algorithm import AsynchronousAlgorithm
from faultsearch.optimizers.space import Choice, Dimension, Int, Params, Positions


class OptunaAlgorithm(AsynchronousAlgorithm):
    """Asks a study for candidates. The first generation is random, as for every algorithm."""

    @abstractmethod
    def sampler(self, seed: int) -> optuna.samplers.BaseSampler: ...

    def distribution(self, dimension: Dimension) -> BaseDistribution:
        """A choice, and a range with a step, are searched by index."""
        if isinstance(dimension, Choice):
            return CategoricalDistribution(range(len(dimension.values)))
        if dimension.step:
            return IntDistribution(1, int(dimension.size), dimension.log)
        if isinstance(dimension, Int):
            return IntDistribution(int(dimension.low), int(dimension.high), dimension.log)
        return FloatDistribution(dimension.low, dimension.high, dimension.log)

    @cached_property
    def _study(self) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._asked: dict[bytes, list[optuna.Trial]] = {}
        return optuna.create_study(sampler=self.sampler(int(self.rng.integers(2**31))))

    def suggest(self, count: int, pending: Positions, later: float) -> Positions:
        study, positions, awaited = self._study, [], {each.tobytes() for each in pending}
        for position in [each for each in self._asked if each not in awaited]:
            for unevaluated in self._asked.pop(position):
                study.tell(unevaluated, state=TrialState.FAIL)
        for _ in range(count):
            trial = study.ask()
            positions.append(self.space.encode(self._sampled(trial)))
            self._asked.setdefault(positions[-1].tobytes(), []).append(trial)
        return np.array(positions)

    def observe(self, positions: Positions, losses: Positions) -> None:
        super().observe(positions, losses)
        study = self._study
        for position, loss in zip(positions, losses.tolist(), strict=True):
            if asked := self._asked.get(position.tobytes()):
                study.tell(asked.pop(), loss)
            else:
                study.add_trial(self._finished(self.space.decode(position), loss))

    def observe_later(self, position: Positions, fidelity: float, loss: float) -> None:
        """Optuna takes one loss for a trial, so the later one is a further trial."""
        super().observe_later(position, fidelity, loss)
        self._study.add_trial(self._finished(self.space.decode(position), loss))

    def _sampled(self, trial: optuna.Trial) -> Params:
        candidate: Params = {}
        for name, dimension in self.space.dimensions.items():
            if not dimension.applies_to(candidate):
                continue
            value: Any
            match self.distribution(dimension):
                case CategoricalDistribution() as each:
                    value = trial.suggest_categorical(name, each.choices)
                case IntDistribution() as each:
                    value = trial.suggest_int(name, each.low, each.high, log=each.log)
                case FloatDistribution() as each:
                    value = trial.suggest_float(name, each.low, each.high, log=each.log)
            candidate[name] = _from_optuna(dimension, value)
        return candidate

    def _finished(self, candidate: Params, loss: float) -> optuna.trial.FrozenTrial:
        dimensions = {name: self.space.dimensions[name] for name in candidate}
        return optuna.trial.create_trial(
            params={name: _to_optuna(each, candidate[name]) for name, each in dimensions.items()},
            distributions={name: self.distribution(each) for name, each in dimensions.items()},
            value=loss,
        )


def _to_optuna(dimension: Dimension, value: Any) -> float:
    if isinstance(dimension, Choice) or not dimension.step:
        return dimension.code(value)
    return dimension.index(value) + 1


def _from_optuna(dimension: Dimension, value: Any) -> Any:
    if isinstance(dimension, Choice):
        return dimension.values[value]
    return dimension.nth(value - 1) if dimension.step else value


class Tpe(OptunaAlgorithm):
    """Tree-structured Parzen estimators, multivariate, with a constant liar for the batch."""

    def sampler(self, seed: int) -> optuna.samplers.BaseSampler:
        return optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)


class Bayes(OptunaAlgorithm):
    """A Gaussian process with expected improvement."""

    def sampler(self, seed: int) -> optuna.samplers.BaseSampler:
        return optuna.samplers.GPSampler(seed=seed)
