"""Each optimizer's regret after 84 and 168 evaluations in batches of 14, over random search's.

The regret is that of the candidate with the lowest loss seen. It is averaged over seeds, divided by
random search's and floored at 0.02 for each task, and the geometric mean is taken over tasks.
Every optimizer gets repeats for free. Needs `pip install -e '.[bench]'`.
"""

import argparse
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat

import numpy as np
import optuna
import pandas as pd
from threadpoolctl import threadpool_limits

import faultsearch as fs
from faultsearch.optimizers.optuna_samplers import OptunaAlgorithm

from harness import machine
from tasks import SUITES, function

BATCH, BUDGETS, FLOOR = 14, (84, 168), 0.02
RANDOM_SEEDS = 200
PEERS = {"cma-es": "fewer_evaluations:CmaEs"}


class CmaEs(OptunaAlgorithm):
    """With a margin for integers, and choices as indices, which it would otherwise draw blindly."""

    def sampler(self, seed):
        return optuna.samplers.CmaEsSampler(seed=seed, popsize=BATCH, with_margin=True)

    def distribution(self, dimension):
        if isinstance(dimension, fs.Choice):
            return optuna.distributions.IntDistribution(0, len(dimension.values) - 1)
        return super().distribution(dimension)


def one_run(suite: str, task_name: str, name: str, seed: int, device: str) -> dict:
    warnings.simplefilter("ignore")
    task = SUITES[suite][0](task_name, seed, *([device] if suite == "networks" else []))
    optimizer = fs.optimizers.create(
        PEERS.get(name, name), task.space, population=BATCH, budget=BUDGETS[-1], seed=seed
    )
    tried, losses, thinking = [], [], 0.0
    with threadpool_limits(1):
        while True:
            started = time.process_time()
            candidates = optimizer.ask()
            thinking += time.process_time() - started
            if not candidates:
                break
            tried += candidates
            losses += map(task.loss, candidates)
            optimizer.tell(candidates, losses[-len(candidates) :])
    cost = 1000 * thinking / len(tried)
    regrets = {budget: task.regret(tried[np.argmin(losses[:budget])]) for budget in BUDGETS}
    return {"task": task_name, "optimizer": name, "seed": seed, "ms": cost} | regrets


def summary(runs: pd.DataFrame, random: pd.DataFrame) -> pd.DataFrame:
    means = runs.groupby(["optimizer", "task"])[list(BUDGETS)].mean()
    ratios = (means / random.groupby("task")[list(BUDGETS)].mean()).clip(lower=FLOOR)
    table = np.exp(np.log(ratios).groupby("optimizer").mean())
    if "scout" in table.index:
        table = table.join((table.loc["scout"] / table).add_prefix("scout / it, "))
    return table.assign(**{"ms a candidate": runs.groupby("optimizer")["ms"].median()})


def seconds_for_a_large_generation() -> float:
    """Scout's time to propose 1,000 candidates of nine parameters, with 10,000 behind it."""
    task = function("rastrigin-9", 0)
    history = fs.optimizers.create("random", task.space, population=10_000, budget=10_000).ask()
    optimizer = fs.optimizers.create("scout", task.space, population=1000, budget=11_000)
    optimizer.tell(history, [task.loss(candidate) for candidate in history])
    started = time.perf_counter()
    assert len(optimizer.ask()) == 1000
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "--suites",
        nargs="+",
        choices=SUITES,
        default=[each for each in SUITES if each != "networks"],
    )
    parser.add_argument("--device", default="cpu", help="where the networks train")
    parser.add_argument(
        "--optimizers", nargs="+", default=["scout", "tpe", "cma-es", "rbso-mrfo", "fox"]
    )
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    print(
        f"scout proposes 1,000 after 10,000 in {seconds_for_a_large_generation():.2f} s", flush=True
    )
    with ProcessPoolExecutor(options.workers) as pool:

        def run_all(suite: str, names: list[str], seeds: int) -> pd.DataFrame:
            jobs = [(suite, t, n, s) for t in SUITES[suite][1] for n in names for s in range(seeds)]
            return pd.DataFrame(pool.map(one_run, *zip(*jobs, strict=True), repeat(options.device)))

        for suite in options.suites:
            runs = run_all(suite, options.optimizers, options.seeds)
            if suite == "networks":
                print(runs.pivot_table(list(BUDGETS), "task", "optimizer").round(4).to_string())
            table = summary(
                runs,
                run_all(suite, ["random"], options.seeds if suite == "networks" else RANDOM_SEEDS),
            )
            print(f"\n{suite}, {options.seeds} seeds, on {machine()}")
            print(table.round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
