"""What it takes to reach the RBSO-MRFO paper's 99.72%, one error in 363 rows, on its CWRU table.

The paper gives neither its filter's settings, nor its split, nor how it picked the last epoch. This
tries the filters that leave about its number of rows, many splits, and an epoch picked on test.
"""

import argparse
import math
from itertools import product

import numpy as np
import pandas as pd
import torch
from scipy.stats import zscore
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import train_test_split
from sklearn.neighbors import LocalOutlierFactor

from faultsearch.data.splits import Fold
from faultsearch.models import Shape, load_model
from faultsearch.optimizers.space import Space
from faultsearch.specs.training import TrainingSpec
from faultsearch.training.folds import FoldData
from faultsearch.training.networks import NetworkTrainer
from faultsearch.training.resolved import InputSpec, ResolvedModel
from faultsearch.training.trainer import Schedule

from harness import FEATURES_SOURCE

TABLE_13 = {"heads": 2, "key_dim": 95, "ffn_units": 339, "units": 256, "dropout": 0.0}
OURS, NEAR = (0.2, 3, "after"), 6


def filtered(x, y, share, most_z, z_comes):
    def by_density(rows):
        return rows[LocalOutlierFactor(contamination=share).fit_predict(x[rows]) == 1]

    def by_z(rows):
        return rows[(np.abs(zscore(x[rows])) < most_z).all(axis=1)]

    ways = {
        "after": lambda rows: by_z(by_density(rows)),
        "before": lambda rows: by_density(by_z(rows)),
        "beside": lambda rows: np.intersect1d(by_z(rows), by_density(rows)),
    }
    return np.concatenate([ways[z_comes](np.flatnonzero(y == label)) for label in np.unique(y)])


def trees(x, y, rows, splits):
    for seed in range(splits):
        known, test = train_test_split(rows, test_size=0.2, random_state=seed)
        yield (
            ExtraTreesClassifier(random_state=seed).fit(x[known], y[known]).score(x[test], y[test])
        )


def network(x, y, rows, seed):
    """The paper's winner on all training rows: its test accuracy by epoch, which sets its rate."""
    fold = Fold(*train_test_split(rows, test_size=0.2, random_state=seed))
    spec, model = InputSpec("features", "minmax", 9), load_model(name := "transformer-lstm")
    resolved = ResolvedModel(name, model, spec, Shape(9, 1, 10), Space(model.space), {})
    data, training = FoldData.load(x, y, y, fold, spec), TrainingSpec(epochs=70, plateau=8)
    trainer = NetworkTrainer(resolved, [data], training, "accuracy", "cpu")
    (fit,) = trainer.fit([(TABLE_13, seed)], Schedule(seed))
    return 1 - np.array(fit.curves[0].validation)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=40)
    parser.add_argument("--network-splits", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(1)
    table = pd.read_csv(FEATURES_SOURCE / "feature_time_48k_2048_load_1.csv")
    y, x = pd.factorize(table.pop("fault"))[0], table.to_numpy()
    settings = product(["auto", 0.05, 0.1, 0.15, 0.2], [2, 2.5, 3], ["after", "before", "beside"])
    filters = {each: filtered(x, y, *each) for each in settings}
    filters = {each: rows for each, rows in filters.items() if abs(len(rows) / 5 - 363) <= NEAR}
    for name, rows in ({"none": np.arange(len(y))} | filters).items():
        scores = np.array(list(trees(x, y, rows, options.splits)))
        print(
            f"extra trees, filter {name}, {math.ceil(len(rows) / 5)} test rows:",
            f"{scores.mean():.4f} +- {scores.std(ddof=1):.4f},",
            f"{sum(scores > 0.997)} splits at 99.7%",
            flush=True,
        )
    curves = np.array([network(x, y, filters[OURS], s) for s in range(options.network_splits)])
    for name, scores in (("last epoch", curves[:, -1]), ("best epoch on test", curves.max(axis=1))):
        print(f"Table 13's network, {name}: {scores.mean():.4f}", scores.round(4))


if __name__ == "__main__":
    main()
