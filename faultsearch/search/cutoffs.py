"""Early stopping. The cut-offs come from finished generations, so timing never changes them."""

from collections.abc import Sequence

import numpy as np

from faultsearch.search.records import Outcome

LEADERS = 4


class Cutoffs:
    """Keeps the curve of each candidate that ran to the end: its best loss so far, by epoch."""

    def __init__(self) -> None:
        self._curves: list[list[float]] = []

    def by_epoch(self) -> tuple[float, ...]:
        """For each epoch but the last, the loosest loss that any of the leaders had by then."""
        if len(self._curves) < LEADERS:
            return ()
        leaders = sorted(self._curves, key=lambda curve: curve[-1])[:LEADERS]
        return tuple(np.max(leaders, axis=0)[:-1].tolist())

    def learn(self, outcomes: Sequence[Outcome]) -> list[float | None]:
        """Takes a generation, and gives the losses to tell the optimizer.

        A pruned candidate is given the final loss of the rank that it had when it stopped. Its own
        loss would put a near miss behind the worst of those that finished.
        """
        for outcome in outcomes:
            if outcome.status == "ok" and outcome.curves:
                folds = [curve.validation for curve in outcome.curves]
                self._curves.append(np.minimum.accumulate(folds, axis=1).mean(axis=0).tolist())
        losses = [outcome.loss for outcome in outcomes]
        pruned = [place for place, outcome in enumerate(outcomes) if outcome.status == "pruned"]
        ranked = np.sort(self._curves, axis=0).T if pruned else np.empty(0)
        for place in pruned:
            loss, then = losses[place] or 0.0, ranked[outcomes[place].epochs - 1]
            losses[place] = float(np.interp(loss, then, ranked[-1], right=loss))
        return losses
