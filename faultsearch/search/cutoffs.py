"""Early stopping. The cut-offs come from finished generations, so timing never changes them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from faultsearch.search.records import Trial

LEADERS = 4
FEWEST_FINISHED = 4


@dataclass
class Cutoffs:
    """After each epoch but the last, the loss that a candidate must have reached to go on."""

    _leaders: list[list[float]] = field(default_factory=list)

    def learn(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            if trial.outcome.status == "ok" and trial.outcome.curves:
                curves = [curve.validation for curve in trial.outcome.curves]
                self._leaders.append(np.minimum.accumulate(curves, axis=1).mean(axis=0).tolist())

    def by_epoch(self) -> tuple[float, ...]:
        if len(self._leaders) < FEWEST_FINISHED:
            return ()
        return tuple(np.max(sorted(self._leaders, key=lambda c: c[-1])[:LEADERS], axis=0)[:-1])
