"""What early stopping saves and costs: `scout` with and without it on the CWRU table. No Ray."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import pandas as pd

import faultsearch as fs
from faultsearch.search.records import SearchId
from faultsearch.search.search import Search

from workers import NETWORKS, worker_for


def one_search(model: str, stops_early: bool, seed: int, device: str) -> dict:
    worker = worker_for(model, device=device)
    space, identity = worker.setups[model].space, SearchId(model, "scout", seed)
    search = Search(
        identity, lambda: fs.optimizers.create("scout", space, seed=seed), stops_early=stops_early
    )
    while pack := search.take():
        search.settle(pack, list(worker.evaluate(pack)))
    epochs = sum(trial.outcome.epochs for trial in search.trials.values())
    return {"model": model, "on": stops_early, "epochs": epochs, "loss": search.best.outcome.loss}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--models", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    searches = product(options.models, (True, False), range(options.seeds), [options.device])
    with ProcessPoolExecutor(options.workers) as pool:
        runs = pd.DataFrame(pool.map(one_search, *zip(*searches, strict=True)))
    on, off = (
        runs[runs["on"] == each].groupby("model")[["epochs", "loss"]].mean() for each in (1, 0)
    )
    print(f"With early stopping over without it; means of {options.seeds} seeds of 168 trials")
    print((on / off).round(3).to_string())


if __name__ == "__main__":
    main()
