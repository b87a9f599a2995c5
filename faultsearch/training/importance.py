"""Permutation importance: how much worse a model validates with one feature shuffled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from faultsearch.models.model import Array
from faultsearch.training.out_of_fold import OutOfFold

ROWS_PREDICTED, FEWEST_ROWS, MOST_VALUES_AT_ONCE = 10_000, 16, 1 << 23


def permutation_importance(
    models: Sequence[Callable[[Array], Array]],
    inputs: Sequence[Array],
    out_of_fold: OutOfFold,
    features: Mapping[str, list[int]],
) -> dict[str, float]:
    """The rise of the Brier score, with classes weighted evenly. A model and rows for each fold."""
    rng, rises, first = np.random.default_rng(0), [], 0
    count = max(FEWEST_ROWS, ROWS_PREDICTED // (len(features) * len(inputs)))
    everything = np.concatenate(inputs)
    for predict, x in zip(models, inputs, strict=True):
        y, first = out_of_fold.y[first : first + len(x)], first + len(x)
        # Drawn by their weights, so that a few rows hold the rare classes too.
        weights = out_of_fold.class_weights[y].astype(float)
        rows = rng.choice(len(x), count, p=weights / weights.sum())
        donors = everything[rng.integers(len(everything), size=count)]
        changes, step = [[], *features.values()], max(1, MOST_VALUES_AT_ONCE // x[rows].size)
        errors = []
        for at in range(0, len(changes), step):
            copies = np.repeat(x[None, rows], len(changes[at : at + step]), axis=0)
            for copy, columns in zip(copies, changes[at : at + step], strict=True):
                copy[:, columns] = donors[:, columns]
            judge = replace(out_of_fold, y=np.tile(y[rows], len(copies)))
            found = judge.squared_errors(predict(np.concatenate(copies)))
            errors += list((found / judge.class_weights[judge.y]).reshape(-1, count).mean(axis=1))
        rises.append(np.array(errors[1:]) - errors[0])
    return dict(zip(features, np.mean(rises, axis=0).tolist(), strict=True))
