"""How soon each tuner reaches the median of the validation losses that Ray Tune's searches end on,
and how the models that they end on compare with the untuned one on the test set.

Tune searches for a task's `SECONDS` once Ray is up, and ours until as long after its process began.
Times are medians over seeds, from the start of a new process, with a bootstrap interval. The ratio
of log losses is a geometric mean over seeds, with a t interval. Tune's best candidate and the
untuned one are trained again with their seeds, and a network of ours is then calibrated as ours is.
"""

import argparse
import json
import math
import os
import pickle
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median_low

import numpy as np
import optuna
import pandas as pd
import plant_network
import torch
from scipy import stats
from trainings import OurNetwork, PlainNetwork

import faultsearch as fs
from faultsearch.search.clock import SECONDS_KEPT
from faultsearch.search.journal import Journal
from faultsearch.specs.files import to_yaml
from faultsearch.tasks.classify.problems import problem_of
from faultsearch.tasks.function.job import FunctionJob

from harness import REPOSITORY, machine
from workers import evaluate, worker_for

PLAIN = "plain:tennessee-eastman"
SECONDS = {
    PLAIN: 20,
    **{"mlp:features": 15, "lstm:features": 20, "gru-tcn:features": 30},
    **{"cnn-bilstm:features": 30, "transformer-lstm:features": 40, "wdcnn:adi": 30},
}


@dataclass
class Race:
    """Each event has a `time`, a `loss`, its `params`, and when its trial `began`."""

    started: float
    events: list[dict]

    @property
    def best(self) -> dict:
        return min(self.events, key=lambda each: each["loss"])

    def first(self, name: str, target: float = math.inf) -> float:
        found = (each[name] for each in self.events if each["loss"] <= target)
        return min(found, default=math.inf) - self.started


def output_of(*arguments: object) -> str:
    command, path = [sys.executable, *map(str, arguments)], str(REPOSITORY / "benchmarks")
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": path}
    )
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def race_peer(settings: Path, seed: int) -> Race:
    started = time.time()
    lines = output_of(
        REPOSITORY / "benchmarks/peers/tune_with_asha.py", settings, seed
    ).splitlines()
    return Race(started, [json.loads(line) for line in lines if line.startswith('{"time"')])


def race_ours(job: Path, out: Path, seed: int) -> Race:
    started = time.time()
    output_of("-m", "faultsearch", "run", job, "--out", out, f"--set=seed={seed}")
    trials = (t for t in Journal(fs.open_run(out).folder).records if t.kind == "trial")
    outcomes = [(t.outcome, t.params) for t in trials if t.outcome.loss and not t.final]
    facts = [
        {"time": o.ended, "began": o.started, "loss": o.loss, "params": p} for o, p in outcomes
    ]
    return Race(started, facts)


def scores_of(predictions: pd.DataFrame) -> tuple[float, float]:
    """The accuracy and the log loss."""
    of_label = [row[f"p_{row['label']}"] for _, row in predictions.iterrows()]
    return (predictions["predicted"] == predictions["label"]).mean(), -np.log(of_label).mean()


def test_scores(task: str, params: dict, seed: int) -> tuple[float, float]:
    """Of the epoch with the lowest validation loss."""
    if task == PLAIN:
        torch.set_num_threads(1)
        training = PlainNetwork()
        losses = training.losses(params, seed)
        return min((loss, plant_network.scores(training.state[0], "test")) for loss in losses)[1]
    worker = worker_for(*task.split(":"), rungs=True)
    (outcome,) = evaluate(worker, [params], seed, final=True)
    return scores_of(pd.read_parquet(f"{worker.run.url}/{outcome.payload['predictions']}"))


def distribution(dimension):
    if isinstance(dimension, fs.Choice):
        return optuna.distributions.CategoricalDistribution(dimension.values)
    kind = "Int" if isinstance(dimension, fs.Int) else "Float"
    make = getattr(optuna.distributions, f"{kind}Distribution")
    return make(dimension.low, dimension.high, dimension.log)


def posed(task: str) -> tuple:
    """Our job, the share of its time that is for searching, and the peer's training and space."""
    if task == PLAIN:
        first, given = plant_network.UNTUNED, {"space": plant_network.SPACE, "name": "plant"}
        steps, objective = plant_network.EPOCHS, "plant_network:objective"
        job = FunctionJob(objective=objective, steps=steps, start=[first], **given)
        return job, 1, PlainNetwork(), job.search_space(), first
    worker, model = worker_for(*task.split(":"), rungs=True), task.partition(":")[0]
    trainer = worker.trainers[model]
    problem = problem_of(model, trainer.resolved, worker.job, worker.split)
    job = worker.job.model_copy(update={"dataset": worker.dataset.folder.url, "refit": False})
    share = 1 - problem.final_fit.share_of_time
    return job, share, OurNetwork(trainer), problem.space, *problem.first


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


def compare(task: str, seconds: float, workers: int, seeds: range, scratch: Path) -> dict:
    job, share, training, space, untuned = posed(task)
    settings, job_file = scratch / "peer.pickle", scratch / "job.yaml"
    given = {"space": {name: distribution(each) for name, each in space.dimensions.items()}}
    given |= {"pickled_training": pickle.dumps(training), "first": untuned}
    settings.write_bytes(pickle.dumps(given | {"seconds": seconds, "workers": workers}))

    races = {"tune": [], "ours": []}
    for seed in seeds:
        races["tune"].append(peer := race_peer(settings, seed))
        limit = peer.events[-1]["time"] - peer.started
        changes = {"time": (limit + SECONDS_KEPT) / share, "workers": workers, "report": False}
        job_file.write_bytes(to_yaml(job.model_copy(update=changes)))
        ours = race_ours(job_file, scratch / str(seed), seed)
        in_time = [each for each in ours.events if each["time"] <= ours.started + limit]
        races["ours"].append(Race(ours.started, in_time))

    target = median_low(race.best["loss"] for race in races["tune"])
    row, times = {"task": task, "target": target}, []
    for name, of_seeds in races.items():
        times.append([race.first("time", target) for race in of_seeds])
        print(f"{task}, {name}:", *(f"{each:.1f}" for each in times[-1]), file=sys.stderr)
        row[f"{name} first trial"] = median_low(race.first("began") for race in of_seeds)
        row[f"{name} loss"] = median_low(race.best["loss"] for race in of_seeds)
        row[f"{name} seconds"] = median_low(times[-1])
    row |= {"sooner": row["tune seconds"] / row["ours seconds"], "sooner in": interval(*times)}

    chosen = {name: [race.best["params"] for race in races[name]] for name in races}
    chosen |= {"untuned": [untuned] * len(seeds)}
    scores = {}
    if task != PLAIN:
        tables = (fs.open_run(scratch / str(seed)).table("predictions") for seed in seeds)
        scores["ours"] = [scores_of(each.query("optimizer == 'scout'")) for each in tables]
    with ProcessPoolExecutor(workers) as pool:
        for name in chosen.keys() - scores.keys():
            scores[name] = list(pool.map(test_scores, [task] * len(seeds), chosen[name], seeds))
    for name in chosen:
        row[f"{name} accuracy"], row[f"{name} log loss"] = np.mean(scores[name], axis=0)
    logs = np.log(np.divide(scores["ours"], scores["untuned"])[:, 1])
    bounds = np.exp(stats.ttest_1samp(logs, 0).confidence_interval()).round(2).tolist()
    return row | {"of untuned": np.exp(logs.mean()), "of untuned in": bounds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=SECONDS, default=list(SECONDS))
    parser.add_argument("--longer", type=float, default=1, help="multiplies each task's seconds")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=10)
    options, rows = parser.parse_args(), []
    print(f"{options.workers} workers on {machine()}; inf is never")
    for task in options.tasks:
        with tempfile.TemporaryDirectory() as scratch:
            sizes = options.longer * SECONDS[task], options.workers, range(options.seeds)
            rows.append(compare(task, *sizes, Path(scratch)))
        print(pd.Series(rows[-1]).to_string(), end="\n\n", flush=True)
    for name in ("sooner", "of untuned"):
        print(f"{name}, geometric mean: {geometric_mean(max(r[name], 1e-9) for r in rows):.2f}")


if __name__ == "__main__":
    main()
