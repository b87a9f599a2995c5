"""How soon each tuner reaches the median of the validation losses that Ray Tune's searches end on.

Times are medians over seeds, from the start of a new process (`whole`) and from the start of its
first trial (`search`). Ours may run for as long as the longest of Tune's searches. A loss counts
once it is seen from outside. The interval is a bootstrap over seeds. For the test accuracy, Tune's
winner and our first candidate to reach the target are both trained to convergence anew.
"""

import argparse
import json
import math
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean, median_low

import numpy as np
import pandas as pd

from faultsearch.search.journal import Journal
from faultsearch.specs.files import to_yaml
from faultsearch.storage import open_folder
from faultsearch.tasks.classify.problems import problem_of

from harness import REPOSITORY, machine
from workers import NETWORKS, evaluate, worker_for

TASKS = [f"{model}:features" for model in NETWORKS] + ["lstm:signal"]


@dataclass
class Race:
    """Each event has a `time`, a `loss`, its `params`, and when its trial `began`."""

    started: float
    events: list[dict]

    def best(self, target: float = -math.inf) -> dict:
        """The first to reach the target, or else the lowest."""
        reached = (each for each in self.events if each["loss"] <= target)
        return next(reached, min(self.events, key=lambda each: each["loss"]))

    def seconds(self, target: float) -> tuple[float, float]:
        best = self.best(target)
        at = best["time"] if best["loss"] <= target else math.inf
        return at - self.started, at - min(each["began"] for each in self.events)


@contextmanager
def running(*arguments: object, **options: object) -> Iterator[subprocess.Popen]:
    command = [sys.executable, *map(str, arguments)]
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(command, stderr=errors, process_group=0, **options) as process,
    ):
        try:
            yield process
            if process.poll():
                errors.seek(0)
                sys.exit(errors.read())
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


def race_peer(settings: Path, seed: int) -> Race:
    race, script = Race(time.time(), []), REPOSITORY / "benchmarks/peers/tune_with_asha.py"
    with running(script, settings, seed, stdout=subprocess.PIPE) as process:
        race.events += [json.loads(line) for line in process.stdout if line.startswith(b'{"time"')]
        process.wait()
    return race


def race_ours(job: Path, out: Path, seed: int, target: float, limit: float) -> Race:
    race, journal = Race(time.time(), []), Journal(open_folder(out))
    command = ["-m", "faultsearch", "run", job, "--out", out, f"--set=seed={seed}"]
    with running(*command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(each["loss"] <= target for each in race.events):
            if time.time() > race.started + limit:
                break
            time.sleep(0.05)
            seen = len(journal.records)
            journal.catch_up()
            for trial in journal.records[seen:]:
                if trial.kind == "trial" and not trial.final and trial.outcome.loss:
                    facts = {"loss": trial.outcome.loss, "began": trial.outcome.started}
                    race.events.append(facts | {"time": time.time(), "params": trial.params})
    return race


def test_accuracy(task: str, race: Race, target: float, seed: int) -> float:
    worker = worker_for(*task.split(":"), rungs=True)
    (outcome,) = evaluate(worker, [race.best(target)["params"]], seed, final=True)
    return outcome.payload["metrics"]["accuracy"]


def interval(peer: list[float], ours: list[float]) -> list[float]:
    drawn = np.random.default_rng(0).choice(len(peer), (2, 1000, len(peer)))
    medians = [
        np.quantile(np.array(t)[d], 0.5, 1, method="lower")
        for t, d in zip((peer, ours), drawn, strict=True)
    ]
    with np.errstate(invalid="ignore"):
        ratios = medians[0] / medians[1]
    return (
        np.quantile(ratios[~np.isnan(ratios)], [0.025, 0.975], method="nearest").round(2).tolist()
    )


def compare(task: str, trials: int, workers: int, seeds: range, scratch: Path) -> dict:
    model, kind = task.split(":")
    worker = worker_for(model, kind, rungs=True)
    settings, job = scratch / "peer.pickle", scratch / "job.yaml"
    prepared = {"dataset": worker.dataset.folder.url, "trials": 100 * trials, "workers": workers}
    job.write_bytes(to_yaml(worker.job.model_copy(update=prepared)))
    own = worker.trainers[model]
    problem = problem_of(model, own.resolved, worker.job, worker.split)
    trainer = pickle.dumps((type(own), own.resolved, own.folds, own.spec, own.metric, "cpu"))
    given = {"pickled_trainer": trainer, "space": problem.space.dimensions, "first": problem.first}
    steps = own.spec.final_epochs // own.spec.epochs
    settings.write_bytes(
        pickle.dumps(given | {"steps": steps, "trials": trials, "workers": workers})
    )

    races = {"tune": [race_peer(settings, seed) for seed in seeds]}
    target = median_low(race.best()["loss"] for race in races["tune"])
    limit = max(race.events[-1]["time"] - race.started for race in races["tune"])
    races["ours"] = [race_ours(job, scratch / str(seed), seed, target, limit) for seed in seeds]

    row, wholes = {"task": task, "trials": trials, "target": target}, []
    for name, of_seeds in races.items():
        whole, search = zip(*(race.seconds(target) for race in of_seeds), strict=True)
        print(f"{task}, {name}:", *(f"{seconds:.1f}" for seconds in whole), file=sys.stderr)
        row |= {f"{name} whole": median_low(whole), f"{name} search": median_low(search)}
        row[f"{name} start"] = median_low(
            min(e["began"] for e in r.events) - r.started for r in of_seeds
        )
        wholes.append(whole)
    for span in ("whole", "search"):
        row[f"ratio {span}"] = row[f"tune {span}"] / row[f"ours {span}"]
    row["interval"] = interval(*wholes)
    with ProcessPoolExecutor(workers) as pool:
        fits = {
            name: [pool.submit(test_accuracy, task, races[name][s], stop, s) for s in seeds]
            for name, stop in (("tune", -math.inf), ("ours", target))
        }
    return row | {f"{name} accuracy": fmean(f.result() for f in fits[name]) for name in fits}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=TASKS, metavar="MODEL:INPUT")
    parser.add_argument("--trials", type=int, nargs="+", default=[168], help="one, or one a task")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    budgets = options.trials * (len(options.tasks) if len(options.trials) == 1 else 1)
    rows = []
    for task, trials in list(zip(options.tasks, budgets, strict=True)):
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(compare(task, trials, options.workers, range(options.seeds), Path(scratch)))
        print(rows[-1], file=sys.stderr)
    table = pd.DataFrame(rows).set_index("task")
    print(f"Seconds with {options.workers} workers on {machine()}; inf is never")
    print(table.round(3).T.to_string())
    for span in ("ratio whole", "ratio search"):
        print(f"{span}, geometric mean: {geometric_mean(table[span].clip(lower=1e-9)):.2f}")


if __name__ == "__main__":
    main()
