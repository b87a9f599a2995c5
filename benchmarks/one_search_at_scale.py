"""One search of a function on logical workers: how busy it keeps them, and the driver's ceiling.

`busy` sleeps through LCBench's epochs, in proportion to their recorded times. It needs about 8 GB.
"""

import argparse
import tempfile
import time

import lcbench
import numpy as np
from fewer_epochs import SPACE

import faultsearch as fs
from faultsearch.results.run import Run
from faultsearch.search.history import History
from faultsearch.search.journal import Journal
from faultsearch.tune import connect

from harness import machine


def legs_of(run: Run) -> np.ndarray:
    """The start, the end and the loss of each stretch of training, in the order of their ends."""
    (results,) = History(Journal(run.folder).records).results.values()
    legs = [(t.outcome.started, t.outcome.ended, t.outcome.loss) for t in results.values()]
    return np.array(sorted(legs, key=lambda leg: leg[1]))


def sleeping(task: str, seconds: float, **options: int) -> np.ndarray:
    """`seconds` is the mean time of an epoch over the space."""
    drawn = fs.optimizers.create("random", SPACE, population=200).ask()
    scale = seconds / np.mean([lcbench.training(task, params)[1] for params in drawn])

    def objective(params, trial):
        errors, pace = trial.state or lcbench.training(task, params)
        for epoch in trial.steps:
            time.sleep(scale * pace)
            trial.report(errors[epoch])
        trial.keep((errors, pace))

    with tempfile.TemporaryDirectory() as out:
        settings = {"steps": lcbench.EPOCHS, "quiet": True, "set": {"report": False}}
        return legs_of(fs.optimize(objective, SPACE, out=out, **settings, **options))


def busy(options: argparse.Namespace) -> None:
    sizes = {"population": options.population, "trials": options.trials}
    with connect(options.workers):
        for seed, task in enumerate(lcbench.tasks()[: options.seeds]):
            legs = sleeping(task, options.seconds, seed=seed, **sizes)
            started, ended, losses = (legs - [legs[:, 0].min(), legs[:, 0].min(), 0]).T
            print(
                f"{task}: {(ended - started).sum() / options.workers / ended.max():.1%} busy over "
                f"{ended.max():.0f} s, with its best loss after {ended[losses.argmin()]:.0f} s",
                flush=True,
            )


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
    parser.add_argument("--trials", type=int, default=2048)
    parser.add_argument("--seconds", type=float, default=0.3, help="an epoch's mean time")
    parser.add_argument("--seeds", type=int, default=10, help="each on another task")
    options = parser.parse_args()
    print(machine())
    {"busy": busy, "driver": driver}[options.part](options)


if __name__ == "__main__":
    main()
