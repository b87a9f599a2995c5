"""Rungs: candidates pause after so many steps, and the most promising ones go on."""

import bisect
import math
from collections.abc import Callable, Collection, Sequence

import numpy as np

from faultsearch.arrays import Array
from faultsearch.search.packs import Candidate
from faultsearch.search.records import Trial, rank

GROWTH = 2.5
# What promotions may cost, for each unit of work that goes into new candidates.
PROMOTION_RATIO = 0.5
MOST_CONSIDERED = 256
# Numbers that rank paused trials by their promise, the lowest first, if the optimizer has any.
Forecast = Callable[[Sequence[Trial]], Array | None]


def rungs_for(first: int, last: int) -> tuple[int, ...]:
    """Numbers of steps that grow by about `GROWTH`. None if the first is about the last."""
    count = round(math.log(last / first, GROWTH))
    return tuple(map(round, np.geomspace(first, last, count + 1))) if count > 0 else ()


class Promotions:
    """Chooses which paused trials go on. It knows only the results that it has been told."""

    def __init__(self, rungs: Sequence[int], forecast: Forecast, finalists: int) -> None:
        self._rungs, self._forecast, self._finalist_count = rungs, forecast, finalists
        self._paused: dict[int, Trial] = {}
        self._losses: dict[int, list[float]] = {steps: [] for steps in rungs}
        # The paused trials of each rung, as their losses and numbers in order.
        self._waiting: dict[int, list[tuple[float, int]]] = {steps: [] for steps in rungs}
        self._best_complete = math.inf, 0
        self._credit = 0.0
        self._finalists: Collection[int] | None = None

    def fidelity(self, steps: int) -> float:
        """0 at the first rung and 1 at the last."""
        return math.log(steps / self._rungs[0]) / math.log(self._rungs[-1] / self._rungs[0])

    def next_rung(self, trial: Trial) -> int:
        return self._rungs[bisect.bisect(self._rungs, trial.steps or 0)]

    def learn(self, trial: Trial) -> None:
        """Takes a result. A trial's results come in the order of their rungs."""
        if trial.number in self._paused:
            self._take(trial.number)
        bisect.insort(self._losses[trial.steps or 0], rank(trial)[0])
        if trial.outcome.status == "paused":
            self._paused[trial.number] = trial
            bisect.insort(self._waiting[trial.steps or 0], rank(trial))
        elif trial.outcome.status == "ok":
            self._best_complete = min(self._best_complete, rank(trial))

    @property
    def checkpoint_limit(self) -> float:
        """The loss at the first rung above which a candidate is unlikely ever to go on."""
        losses = next(iter(self._losses.values()), [])
        is_telling = len(losses) > MOST_CONSIDERED // 4
        return losses[min(len(losses) // 2, MOST_CONSIDERED)] if is_telling else math.inf

    def earn(self, new: Sequence[Candidate]) -> None:
        self._credit += PROMOTION_RATIO * sum(each.cost for each in new)
        self._finalists = None if new else self._finalists

    def refund(self, cost: float) -> None:
        self._credit += cost

    def promote(
        self, going_on: Callable[[Trial], Candidate], free: Collection[int]
    ) -> list[Candidate]:
        """The most promising that the credit pays for, and all those that are `free`."""
        chosen = [going_on(self._take(n)) for n in sorted(self._paused.keys() & free)]
        for trial in self._by_promise(self._leaders()) if self._credit > 0 else ():
            chosen.append(going_on(self._take(trial.number)))
            self._credit -= chosen[-1].cost
            if self._credit <= 0:
                break
        return chosen

    def finish(self) -> list[Trial]:
        """The next round of successive halving, once there are no new candidates.

        After its last, a paused trial goes on only while it has the lowest loss of all.
        """
        if self._finalists is None:
            chosen = self._by_promise(self._leaders())[: self._finalist_count]
        else:
            chosen = self._by_promise(self._finalists)[: max(1, len(self._finalists) // 2)]
        self._finalists = [trial.number for trial in chosen]
        if not chosen and (leader := min(self._paused.values(), key=rank, default=None)):
            chosen = [leader] if rank(leader) < self._best_complete else []
        return [self._take(trial.number) for trial in chosen]

    def _take(self, number: int) -> Trial:
        trial = self._paused.pop(number)
        self._waiting[trial.steps or 0].remove(rank(trial))
        return trial

    def _leaders(self) -> list[int]:
        return [number for each in self._waiting.values() for _, number in each[:MOST_CONSIDERED]]

    def _by_promise(self, numbers: Collection[int]) -> list[Trial]:
        """By the optimizer's forecast, or else by quantile within the rung, as in ASHA."""
        paused = (self._paused[number] for number in numbers if number in self._paused)
        trials = sorted(paused, key=lambda t: (self._quantile(t), t.number))[:MOST_CONSIDERED]
        if not trials or (forecast := self._forecast(trials)) is None:
            return trials
        return [trials[place] for place in np.argsort(forecast, kind="stable")]

    def _quantile(self, trial: Trial) -> float:
        losses = self._losses[trial.steps or 0]
        return (bisect.bisect_left(losses, rank(trial)[0]) + 0.5) / len(losses)
