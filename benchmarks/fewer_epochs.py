"""How many epochs each tuner takes to a good error on LCBench's learning curves.

A task's target is the lowest median error that any of `TARGET_SETTERS` has after 1,040 epochs. A
tuner's figure is the epochs that this peer's median takes to it over its own median's, as a
geometric mean over the tasks. A median that never gets there counts as 1,040, and under `never`.
The interval is a bootstrap over the tuner's seeds. Needs `pip install dehb syne-tune`.
"""

import argparse
import itertools
import logging
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import lcbench
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import faultsearch as fs

from peers.multi_fidelity import PEERS

BUDGET = 1040
# Each with the epoch of its first decision.
TARGET_SETTERS = [
    *("tpe-halving:1", "tpe-halving:2", "tpe-halving:3"),
    *("tpe-hyperband:1", "tpe-hyperband:3"),
]
OTHERS = ["dehb:1", "dehb:3", "bohb:1", "bohb:3", "asha-cqr:3"]
SPACE = {
    name: (fs.Int if isinstance(low, int) else fs.Float)(low, high, log=log)
    for name, (low, high, log) in lcbench.SPACE.items()
}


def peers_errors(peer: str, task: str, seed: int, cache: Path) -> np.ndarray:
    """The lowest so far, after each epoch."""
    name, first = peer.split(":")
    if not (file := cache / f"{name}_{first}_{task}_{seed}.npy").exists():
        errors = PEERS[name](
            lambda params: lcbench.training(task, params)[0],
            *(lcbench.SPACE, lcbench.EPOCHS, int(first), seed),
        )
        with threadpool_limits(1):
            np.save(file, np.fromiter(itertools.islice(errors, BUDGET), float))
    return np.minimum.accumulate(np.load(file))


def our_epochs(optimizer: str, task: str, seed: int, target: float) -> float:
    """Through `fs.optimize` with its defaults, counting each epoch that the function runs."""
    logging.disable()  # each run is interrupted, and would say so
    errors = []

    def objective(params, trial):
        curve = trial.state or lcbench.training(task, params)[0].tolist()
        for epoch in trial.steps:
            errors.append(curve[epoch])
            if errors[-1] <= target or len(errors) == BUDGET:
                raise KeyboardInterrupt
            trial.report(errors[-1])
        trial.keep(curve)

    with tempfile.TemporaryDirectory() as out, suppress(KeyboardInterrupt):
        options = {"trials": BUDGET, "steps": lcbench.EPOCHS, "workers": 0, "quiet": True}
        fs.optimize(objective, SPACE, out=out, optimizer=optimizer, seed=seed, **options)
    return len(errors) if errors[-1] <= target else np.inf


def epochs_to(errors: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """From (tasks, seeds, epochs) to (tasks, seeds)."""
    reached = errors <= targets[:, None, None]
    return np.where(reached.any(axis=2), reached.argmax(axis=2) + 1, np.inf)


def figures(epochs: np.ndarray, reference: np.ndarray) -> dict:
    def ratio(own: np.ndarray) -> float:
        return np.exp(np.log(reference / np.minimum(np.median(own, axis=1), BUDGET)).mean())

    rng, seeds = np.random.default_rng(0), epochs.shape[1]
    drawn = (rng.integers(seeds, size=epochs.shape) for _ in range(1000))
    low, high = np.quantile(
        [ratio(np.take_along_axis(epochs, d, 1)) for d in drawn], [0.025, 0.975]
    )
    never = int(np.isinf(np.median(epochs, axis=1)).sum())
    return {"seeds": seeds, "times sooner": ratio(epochs), "from": low, "to": high, "never": never}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--optimizers", nargs="*", default=["scout"], help="ours, under rungs")
    parser.add_argument("--others", nargs="*", default=OTHERS, metavar="PEER:FIRST")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100, help="ours was developed on others")
    parser.add_argument("--target-seeds", type=int, default=30)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' runs")
    parser.add_argument("--workers", type=int, default=2)
    options, tasks = parser.parse_args(), lcbench.tasks()
    with ProcessPoolExecutor(options.workers) as pool, tempfile.TemporaryDirectory() as scratch:

        def run_peer(peer: str, seeds: int) -> np.ndarray:
            runs = itertools.product([peer], tasks, range(seeds), [options.cache or Path(scratch)])
            found = list(pool.map(peers_errors, *zip(*runs, strict=True)))
            return np.reshape(found, (len(tasks), seeds, BUDGET))

        medians = np.median([run_peer(p, options.target_seeds) for p in TARGET_SETTERS], axis=2)
        best = medians[medians[..., -1].argmin(axis=0), np.arange(len(tasks))]
        targets = best[:, -1]
        reference = epochs_to(best[:, None], targets)[:, 0]
        epochs = {p: epochs_to(run_peer(p, options.seeds), targets) for p in options.others}
        seeds = range(options.first_seed, options.first_seed + options.seeds)
        for name in options.optimizers:
            runs = [(name, t, s, x) for t, x in zip(tasks, targets, strict=True) for s in seeds]
            found = list(pool.map(our_epochs, *zip(*runs, strict=True)))
            epochs[name] = np.reshape(found, (len(tasks), -1))
    table = pd.DataFrame({name: figures(each, reference) for name, each in epochs.items()}).T
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
