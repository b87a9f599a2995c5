"""The test log loss of a search's model, with rungs and without, beside the untuned one's.

The data is the CWRU table. The interval is a t interval of the log ratio over the seeds.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import faultsearch as fs
from faultsearch.specs.files import to_yaml

from harness import FEATURES_SOURCE, machine
from workers import NETWORKS, job_for


def log_loss(predictions: pd.DataFrame) -> float:
    return -np.log([row[f"p_{row['label']}"] for _, row in predictions.iterrows()]).mean()


def one_search(model: str, has_rungs: bool, seed: int) -> dict:
    training = {"rungs": has_rungs}
    job = job_for(model, "features", untuned=True, refit=False, seed=seed, training=training)
    with tempfile.TemporaryDirectory() as store:
        (path := Path(store, "job.yaml")).write_bytes(to_yaml(job))
        changes = {"report": False, "workers": 0}
        run = fs.run(path, source=FEATURES_SOURCE, store=store, set=changes, quiet=True)
        predictions, seconds = run.table("predictions"), run.trials["seconds"].sum()
    own = predictions.query("model == @model").groupby("optimizer")
    tuned, untuned = (log_loss(own.get_group(name)) for name in ("scout", "untuned"))
    return {"model": model, "rungs": has_rungs, "tuned": tuned, "untuned": untuned, "s": seconds}


def summary(runs: pd.DataFrame) -> pd.Series:
    logs = np.log(runs["tuned"] / runs["untuned"])
    low, high = np.exp(stats.ttest_1samp(logs, 0).confidence_interval())
    ratios = {"ratio": np.exp(logs.mean()), "from": low, "to": high}
    return pd.Series(runs[["tuned", "untuned", "s"]].mean().to_dict() | ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    print(f"{options.seeds} seeds on {machine()}; s is the seconds of training in a search")
    with ProcessPoolExecutor(options.workers) as pool:
        for model in options.models:
            searches = product([model], (True, False), range(options.seeds))
            runs = pd.DataFrame(pool.map(one_search, *zip(*searches, strict=True)))
            print(runs.groupby(["model", "rungs"]).apply(summary).round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
