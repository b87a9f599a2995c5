"""Rungs: candidates pause after so many steps, and the most promising ones go on."""

import bisect
import math
from collections.abc import Callable, Collection, Sequence
from itertools import islice

import numpy as np

from faultsearch.arrays import Array
from faultsearch.search.packs import Candidate
from faultsearch.search.records import Trial, rank

GROWTH = 5
# What promotions may cost, for each unit of work that goes into new candidates: from where training
# on has gained nothing, to where it has gained `TELLING_GAIN` or more.
PROMOTION_RATIOS, TELLING_GAIN = (0.3, 2.5), 0.25
# Only this share of the candidates, by their promise, is worth taking further.
PROMISING_SHARE = 0.35
MOST_CONSIDERED = 256
# For trials by number, what ranks them by their promise, the lowest first, if the optimizer can.
Forecast = Callable[[Sequence[int]], Array | None]


def rungs_for(first: int, last: int) -> tuple[int, ...]:
    """Numbers of steps that grow by about `GROWTH`. None if the first is about the last."""
    count = max(1, round(math.log(last / first, GROWTH)))
    return tuple(map(round, np.geomspace(first, last, count + 1))) if last > 1.5 * first else ()


class Promotions:
    """Chooses which paused trials go on. It knows only the results that it has been told."""

    def __init__(self, rungs: Sequence[int], forecast: Forecast, finalists: int) -> None:
        self._rungs, self._forecast, self._finalist_count = rungs, forecast, finalists
        self._paused: dict[int, Trial] = {}
        # The results of each rung, as their losses and numbers in order.
        self._ranks: dict[int, list[tuple[float, int]]] = {steps: [] for steps in rungs}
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
        self._paused.pop(trial.number, None)
        bisect.insort(self._ranks[trial.steps or 0], rank(trial))
        if trial.outcome.status == "paused":
            self._paused[trial.number] = trial
        elif trial.outcome.status == "ok":
            self._best_complete = min(self._best_complete, rank(trial))

    @property
    def checkpoint_limit(self) -> float:
        """The loss at the first rung above which a candidate is unlikely ever to go on."""
        firsts = next(iter(self._ranks.values()), [])
        is_telling = len(firsts) > MOST_CONSIDERED // 4
        return firsts[min(len(firsts) // 2, MOST_CONSIDERED)][0] if is_telling else math.inf

    @property
    def ratio(self) -> float:
        """Of the promotions' work to the new candidates'. It rises with the gain of training on.

        That is how far the best loss is below the first rung's best, as a share of how far it
        is below that rung's median.
        """
        firsts = self._ranks[self._rungs[0]]
        best = min((each[0][0] for each in self._ranks.values() if each), default=0)
        finite = bisect.bisect_left(firsts, (math.inf,))
        gap = firsts[finite // 2][0] - best if finite else 0
        gain = (firsts[0][0] - best) / gap if gap else 0
        return float(np.interp(gain, (0, TELLING_GAIN), PROMOTION_RATIOS))

    @property
    def next_round(self) -> int:
        """The most trials that the next round of `finish` can have."""
        return self._finalist_count if self._finalists is None else len(self._finalists) // 2

    def earn(self, new: Sequence[Candidate]) -> None:
        self._credit += self.ratio * sum(each.cost for each in new)
        self._finalists = None if new else self._finalists

    def refund(self, cost: float) -> None:
        """Negative for one that has taken longer than it was charged for."""
        self._credit += cost

    def promote(
        self, going_on: Callable[[Trial], Candidate], free: Collection[int]
    ) -> list[Candidate]:
        """The most promising that the credit pays for, and all those that are `free`."""
        chosen = [going_on(self._paused.pop(n)) for n in sorted(self._paused.keys() & free)]
        if self._credit <= 0:
            return chosen
        for number in self._by_promise(self._leaders(), PROMISING_SHARE):
            chosen.append(going_on(self._paused.pop(number)))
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
        self._finalists = chosen
        if not chosen and (leader := min(self._paused.values(), key=rank, default=None)):
            chosen = [leader.number] if rank(leader) < self._best_complete else []
        return [self._paused.pop(number) for number in chosen]

    def _leaders(self) -> list[int]:
        """The best of those that are paused at each rung."""
        waiting = (
            (n for _, n in ranks if n in self._paused and self._paused[n].steps == steps)
            for steps, ranks in self._ranks.items()
            if steps != self._rungs[-1]
        )
        return [number for each in waiting for number in islice(each, MOST_CONSIDERED)]

    def _by_promise(self, numbers: Collection[int], share: float = 1.0) -> list[int]:
        """Those of the paused trials that are among this best share of all, from the best down.

        That is by the optimizer's forecast, or else by quantile within the rung, as in ASHA.
        """
        ranked = sorted((self._quantile(n), n) for n in numbers if n in self._paused)
        chosen, firsts = [n for _, n in ranked[:MOST_CONSIDERED]], self._ranks[self._rungs[0]]
        sample = [number for _, number in firsts[:: 1 + 4 * len(firsts) // MOST_CONSIDERED]]
        if not chosen or (forecast := self._forecast(chosen + sample)) is None:
            return [number for quantile, number in ranked if quantile <= share]
        own, others = np.split(forecast, [len(chosen)])
        bar = np.quantile(others, share, method="higher") if share < 1 else math.inf
        return [chosen[place] for place in np.argsort(own, kind="stable") if own[place] <= bar]

    def _quantile(self, number: int) -> float:
        """The share of its rung's results that are better."""
        ranks = self._ranks[self._paused[number].steps or 0]
        return bisect.bisect_left(ranks, rank(self._paused[number])[:1]) / len(ranks)
