"""One search of a function: how it scales to logical workers, and the driver's ceiling.

`busy` sleeps through LCBench's epochs, in proportion to their recorded times, with another task for
each seed. It gives the workers' busy share from when the last has begun until the last candidate
does, and over the whole run. The same search on an eighth of the workers is timed to the best loss
that the first generation comes to at any rung. It needs about 8 GB.
"""

import argparse
import tempfile
import time
from pathlib import Path

import lcbench
import numpy as np
import pandas as pd
from fewer_epochs import SPACE
from scipy import stats

import faultsearch as fs
from faultsearch.results.run import Run
from faultsearch.search.history import History
from faultsearch.search.journal import Journal
from faultsearch.tune import connect
from faultsearch.tune.private.fork_server import fork_server

from harness import machine


def legs_of(run: Run) -> pd.DataFrame:
    """Each stretch of training, with its times from the start of the first."""
    (results,) = History(Journal(run.folder).records).results.values()
    legs = pd.DataFrame(
        {name: getattr(t.outcome, name) for name in ("started", "ended", "loss", "worker")}
        | {"trial": t.number}
        for t in results.values()
    )
    legs[["started", "ended"]] -= legs["started"].min()
    return legs


def sleeping(task: str, seconds: float, target: float = -1, **options: float) -> pd.DataFrame:
    """`seconds` is the mean time of an epoch over the space. Past `target`, nothing sleeps."""
    drawn = fs.optimizers.create("random", SPACE, population=200).ask()
    scale = seconds / np.mean([lcbench.training(task, params)[1] for params in drawn])

    def objective(params, trial):
        errors, pace = trial.state or lcbench.training(task, params)
        for epoch in trial.steps:
            time.sleep(0 if reached.exists() else scale * pace)
            trial.report(errors[epoch])
        trial.keep((errors, pace))
        if errors[: epoch + 1].min() <= target:
            reached.touch()

    with tempfile.TemporaryDirectory() as scratch:
        out, reached = Path(scratch, "run"), Path(scratch, "reached")
        settings = {"steps": lcbench.EPOCHS, "quiet": True, "set": {"report": False}}
        return legs_of(fs.optimize(objective, SPACE, out=out, **settings, **options))


def busy_share(legs: pd.DataFrame, workers: int, start: float, end: float) -> float:
    seconds = legs["ended"].clip(start, end) - legs["started"].clip(start, end)
    return seconds.sum() / (workers * (end - start))


def busy(options: argparse.Namespace) -> None:
    workers, rows = options.workers, []
    modules = ["faultsearch.tune.trainable", "faultsearch.tasks.function.worker", "lcbench"]
    with fork_server(modules, 1) as socket, connect(workers, fork_socket=socket):
        for seed, task in enumerate(lcbench.tasks()[: options.seeds]):
            sizes = {"population": options.population, "trials": options.trials, "seed": seed}
            legs = sleeping(task, options.seconds, **sizes)
            all_begun, last = (
                legs.groupby(by)["started"].min().max() for by in ("worker", "trial")
            )
            rows.append({"busy": busy_share(legs, workers, all_begun, last)})
            rows[-1]["whole run"] = busy_share(legs, workers, 0, legs["ended"].max())
            if options.against_fewer:
                target = legs[legs["trial"] < options.population]["loss"].min()
                took = legs[legs["loss"] <= target]["ended"].min()
                slow = sleeping(task, options.seconds, target, workers=workers // 8, **sizes)
                rows[-1]["sooner"] = slow[slow["loss"] <= target]["ended"].min() / took
            print(task, rows[-1], flush=True)
    for name, values in pd.DataFrame(rows).items():
        low, high = stats.ttest_1samp(values, 0).confidence_interval()
        print(f"{name}: mean {values.mean():.3f}, 95% interval {low:.3f} to {high:.3f}")


def driver(options: argparse.Namespace) -> None:
    space, rates = {name: fs.Float(0, 1) for name in "abcd"}, []
    with connect(2):
        for seed in range(options.seeds):
            with tempfile.TemporaryDirectory() as out:
                run = fs.optimize(
                    lambda params: sum((each - 0.3) ** 2 for each in params.values()),
                    space,
                    **{"out": out, "trials": options.trials, "population": options.population},
                    **{"seed": seed, "quiet": True, "set": {"report": False}},
                )
                rates.append((options.trials - 1) / np.ptp(run.trials["started"]))
    print(f"{np.median(rates):.0f} trials a second, from {min(rates):.0f} to {max(rates):.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["busy", "driver"])
    parser.add_argument("--workers", type=int, default=32)
    parser.add_argument("--population", type=int, default=256)
    parser.add_argument("--trials", type=int, default=1536)
    parser.add_argument("--seconds", type=float, default=0.15, help="an epoch's mean time")
    parser.add_argument("--seeds", type=int, default=10, help="each on another task")
    parser.add_argument("--against-fewer", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    print(machine())
    {"busy": busy, "driver": driver}[options.part](options)


if __name__ == "__main__":
    main()
