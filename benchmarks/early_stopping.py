"""What early stopping saves and costs: `scout` with and without it on the CWRU table. No Ray."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product

import pandas as pd

import faultsearch as fs
from faultsearch.optimizers import Budget
from faultsearch.search.records import SearchId
from faultsearch.search.search import Search
from faultsearch.tasks.classify.problems import problem_of

from workers import NETWORKS, outcomes_of, worker_for


def one_search(model: str, stops_early: bool, seed: int, device: str) -> dict:
    worker = worker_for(model, device=device)
    problem = problem_of(model, worker.trainers[model].resolved, worker.job, worker.split)
    search = Search(
        SearchId(model, "scout", seed),
        replace(problem, stops_early=stops_early),
        lambda budget, seed: fs.optimizers.create("scout", problem.space.dimensions, seed=seed),
        Budget(trials=168),
    )
    while pack := search.take():
        search.settle(list(map(pack.trial, pack.candidates, outcomes_of(worker, pack))))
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
