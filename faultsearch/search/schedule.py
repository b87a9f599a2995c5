"""What one stage of a search evaluates next. It follows from the journal alone, never from timing.

Candidates go out in waves. Each result is taken in at a fixed later wave, however early it came.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from faultsearch.arrays import Array
from faultsearch.optimizers import Budget, Optimizer
from faultsearch.optimizers.budget import DEFAULT_POPULATION
from faultsearch.optimizers.space import Params
from faultsearch.search.packs import Candidate
from faultsearch.search.problem import Problem
from faultsearch.search.pruner import Pruner
from faultsearch.search.records import Leg, Trial
from faultsearch.search.rungs import Promotions

# A promoted candidate has a further wave to come back in for each so many candidates' worth of
# steps that it runs. That is for the default population: a larger one has slower stragglers.
CANDIDATES_PER_WAVE = 3.5


class Schedule:
    """`in_space` gives a trial's parameters as a candidate of today's space, if they are one.

    `is_timed` is for a search that only a clock ends, whose trials can differ from run to run.
    """

    def __init__(
        self,
        problem: Problem,
        optimizer: Optimizer,
        extensions: Sequence[Budget],
        in_space: Callable[[Trial], Params | None],
        is_timed: bool,
    ) -> None:
        self.optimizer, self.pruner, self.next_number = optimizer, Pruner(), 0
        self.promotions = Promotions(
            problem.rungs, self._forecast, max(2, optimizer.population // 4)
        )
        self._problem, self._extensions, self._in_space = problem, list(extensions), in_space
        self._due: dict[int, list[Candidate]] = defaultdict(list)
        self._wave = 0
        self._positions: dict[int, Array] = {}
        # The trials that the search was to begin with, which all train to the end.
        self._given: set[int] = set()
        self._is_timed, self._warm_workers = is_timed, set[str | None]()

    @property
    def awaited(self) -> Sequence[Candidate]:
        """Those whose results the next wave needs."""
        return self._due.get(self._wave, ())

    def learn(self, trials: Sequence[Trial]) -> None:
        """Tells the optimizer and the promotions these results."""
        rungs, firsts, later = self._problem.rungs, [], []
        for trial, loss in zip(trials, self.pruner.learn([t.outcome for t in trials]), strict=True):
            self.next_number = max(self.next_number, trial.number + 1)
            if (params := self._in_space(trial)) is None:
                continue
            if not rungs or trial.steps == rungs[0]:
                firsts.append((params, loss))
            if trial.steps and trial.steps in rungs:
                self._positions[trial.number] = self.optimizer.space.encode(params)
                self._given |= {trial.number} if params in self._problem.first else set()
                self.promotions.learn(trial)
                # One that has converged would be no different at the last rung.
                is_complete = trial.outcome.status == "ok"
                if fidelity := self.promotions.fidelity(rungs[-1] if is_complete else trial.steps):
                    later.append((params, fidelity, loss))
        self._learn_costs(t for t in trials if t.number in self._positions and t.steps == rungs[0])
        self.optimizer.tell([params for params, _ in firsts], [loss for _, loss in firsts])
        for each in later:
            self.optimizer.tell_later(*each)

    def next_wave(self, results: Mapping[Leg, Trial]) -> list[Candidate] | None:
        """Takes in the results of `awaited`. None when all is done; a wave may also be empty."""
        due = self._due.pop(self._wave, [])
        self.learn(trials := [results[each.leg] for each in due])
        for candidate, trial in zip(due, trials, strict=True):
            if candidate.earlier and candidate.steps and trial.number not in self._given:
                unused = max(0, candidate.steps - max(trial.outcome.epochs, candidate.first_step))
                used = (candidate.length - unused) / self._usual_length(candidate)
                self.promotions.refund(candidate.cost * (1 - used))
        while not (wave := self._candidates()) and not self._due:
            if not self._extensions:
                return None
            self.optimizer.extend(self._extensions.pop(0))
        for candidate in wave:
            self._due[self._wave + self._lag(candidate)].append(candidate)
        self._wave += 1
        return wave

    def candidate(self, number: int, generation: int, params: Params) -> Candidate:
        """From its start, up to the first rung if there are any."""
        steps = next(iter(self._problem.rungs), None)
        return Candidate(number, generation, params, self._problem.work(params), steps)

    def going_on(self, trial: Trial) -> Candidate:
        """A paused trial, up to its next rung."""
        first = self.candidate(trial.number, trial.generation, trial.params)
        later = replace(first, steps=self.promotions.next_rung(trial), earlier=trial.outcome)
        return replace(later, work=first.work * self._usual_length(later) / first.length)

    def _usual_length(self, promoted: Candidate) -> float:
        """The steps that it is charged for in advance. The difference is settled afterwards.

        A charge for all that it might take would hold up other promotions until its refund.
        """
        left = self._problem.usual_steps - promoted.first_step
        return min(promoted.length, max(left, self._problem.rungs[0]))

    def _candidates(self) -> list[Candidate]:
        proposed, optimizer = self.optimizer.next_wave(), self.optimizer
        new = [
            self.candidate(number, optimizer.generation, params)
            for number, params in enumerate(proposed, start=self.next_number)
        ]
        self.next_number += len(new)
        if not self._problem.rungs:
            return new
        self.promotions.earn(new)
        wave = self.promotions.promote(self.going_on, self._given) + new
        return wave if wave or self._due else list(map(self.going_on, self.promotions.finish()))

    def _learn_costs(self, trials: Iterable[Trial]) -> None:
        """By the task's estimate or, for want of one, by the seconds that the journal has."""
        costs: dict[int, float] = {}
        for trial in sorted(trials, key=lambda trial: trial.outcome.started or 0):
            cost, outcome = self._problem.work(trial.params), trial.outcome
            # A worker's first trial also loads libraries and data.
            if cost == math.inf and self._is_timed and outcome.worker in self._warm_workers:
                cost = outcome.seconds if outcome.status == "paused" else cost
            self._warm_workers.add(outcome.worker)
            costs |= {trial.number: cost} if 0 < cost < math.inf else {}
        if numbers := sorted(costs):
            positions = np.array([self._positions[number] for number in numbers])
            self.optimizer.algorithm.observe_costs(positions, np.array([costs[n] for n in numbers]))

    def _lag(self, candidate: Candidate) -> int:
        if not candidate.earlier:
            return self.optimizer.lag
        per_candidate = self._problem.rungs[0] * (1 + self.promotions.ratio)
        waves = candidate.length / (CANDIDATES_PER_WAVE * per_candidate)
        waves *= math.sqrt(self.optimizer.population / DEFAULT_POPULATION)
        return self.optimizer.lag + math.ceil(waves) - 1

    def _forecast(self, numbers: Sequence[int]) -> Array | None:
        positions = np.array([self._positions[number] for number in numbers])
        return self.optimizer.algorithm.forecast(positions)
