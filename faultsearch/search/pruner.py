"""Early stopping of weak candidates. It learns in a fixed order, so timing has no part."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from faultsearch.arrays import Array
from faultsearch.search.records import Curve, Outcome

LEADERS = 4


def best_so_far(outcome: Outcome) -> Array:
    """By epoch, the mean over the folds of their lowest validation loss until then."""
    folds = [curve.validation[: outcome.epochs] for curve in outcome.curves]
    return np.minimum.accumulate(_padded(folds), axis=1).mean(axis=0)


def _padded(curves: Sequence[Sequence[float]]) -> Array:
    """A curve that ended early keeps its last value."""
    length = max(map(len, curves))
    return np.array([[*curve, *[curve[-1]] * (length - len(curve))] for curve in curves])


class Pruner:
    """Keeps the loss and the curve of each candidate that ran to the end."""

    def __init__(self) -> None:
        self._complete: list[tuple[float, list[float]]] = []

    def cutoffs(self) -> tuple[float, ...]:
        """For each epoch but the last, the highest loss that any of the leaders had by then."""
        if len(self._complete) < LEADERS:
            return ()
        leaders = sorted(self._complete, key=lambda each: each[0])[:LEADERS]
        return tuple(_padded([curve for _, curve in leaders]).max(axis=0)[:-1].tolist())

    def learn(self, outcomes: Sequence[Outcome]) -> list[float | None]:
        """Takes a wave, and gives the losses to tell the optimizer.

        A pruned candidate has no final loss. If it was fifth best when it stopped, the optimizer
        is given the fifth best final loss.
        """
        for outcome in outcomes:
            if outcome.status == "ok" and outcome.epochs and outcome.loss is not None:
                self._complete.append((outcome.loss, best_so_far(outcome).tolist()))
        losses = [outcome.loss for outcome in outcomes]
        pruned = [place for place, outcome in enumerate(outcomes) if outcome.status == "pruned"]
        if pruned and self._complete:
            finals = np.sort([loss for loss, _ in self._complete])
            by_epoch = np.sort(_padded([curve for _, curve in self._complete]), axis=0).T
            for place in pruned:
                loss = losses[place] or 0.0
                then = by_epoch[min(outcomes[place].epochs, len(by_epoch)) - 1]
                losses[place] = float(np.interp(loss, then, finals, right=max(loss, finals[-1])))
        return losses


def under_cutoffs(outcome: Outcome, cutoffs: Sequence[float]) -> Outcome | None:
    """What a candidate's outcome would have been with these cut-offs, if its curves tell."""
    if outcome.status not in ("ok", "pruned"):
        return None if cutoffs or outcome.status == "over_limit" else outcome
    curve = best_so_far(outcome) if outcome.epochs else ()
    for epochs, (loss, cutoff) in enumerate(zip(curve, cutoffs, strict=False), start=1):
        if loss > cutoff:
            curves = [_first(each, epochs) for each in outcome.curves]
            loss = fmean(min(each.validation) for each in curves)
            cut = {"status": "pruned", "loss": loss, "epochs": epochs, "curves": curves}
            return outcome.model_copy(update=cut | {"values": None, "state_file": None})
    return outcome if outcome.status == "ok" else None


def _first(curve: Curve, epochs: int) -> Curve:
    return Curve(
        train=curve.train and curve.train[:epochs],
        validation=curve.validation[:epochs],
        values=curve.values and {name: each[:epochs] for name, each in curve.values.items()},
    )
