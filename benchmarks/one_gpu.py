"""Whole searches on one GPU with `workers: 0`: candidates side by side, against one at a time.

Each way has a process of its own, and they take turns. A job is timed from `fs.run` to its return,
with its final fit and without a report. The ratio is a geometric mean, with a t interval.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import stats

import faultsearch as fs
from faultsearch.specs.files import to_yaml
from faultsearch.training import streams

from workers import NETWORKS, job_for, worker_for

TASKS = [*(f"{name}:features" for name in NETWORKS), "wdcnn:adi"]
WAYS = {"one at a time": 1, "side by side": streams.MOST_STREAMS}


def search(task: str, trials: int, seed: int, most_streams: int) -> dict:
    streams.MOST_STREAMS, (model, kind) = most_streams, task.split(":")
    values = {"dataset": worker_for("mlp", kind).dataset.folder.url, "trials": trials}
    job = job_for(model, kind, seed=seed, workers=0, gpus_per_trial=1, report=False)
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "job.yaml")).write_bytes(to_yaml(job.model_copy(update=values)))
        started = time.perf_counter()
        run = fs.run(file, out=Path(scratch, "run"), quiet=True)
        seconds, found = time.perf_counter() - started, run.trials
    return {"seconds": seconds, "epochs": found["epochs"].sum(), "loss": found["loss"].min()}


def compare(task: str, trials: int, seeds: int, pools: dict) -> dict:
    found: dict[str, list] = {way: [] for way in WAYS}
    for seed in (seeds, *range(seeds)):  # the first only loads libraries and data
        for way, pool in pools.items():
            size = trials if seed < seeds else 2
            found[way].append(pool.submit(search, task, size, seed, WAYS[way]).result())
    alone, together = (pd.DataFrame(each[1:]) for each in found.values())
    logs = np.log(alone["seconds"] / together["seconds"])
    low, high = np.exp(stats.ttest_1samp(logs, 0).confidence_interval())
    row = {"task": task, "ratio": np.exp(logs.mean()), "from": low, "to": high}
    return row | alone.median().add_suffix(" alone").to_dict() | together.median().to_dict()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=TASKS, metavar="MODEL:DATA")
    parser.add_argument("--trials", type=int, default=56)
    parser.add_argument("--seeds", type=int, default=10)
    options, spawn = parser.parse_args(), multiprocessing.get_context("spawn")
    print(f"{options.trials} trials on {torch.cuda.get_device_name()}, torch {torch.__version__}")
    with ProcessPoolExecutor(1, spawn) as first, ProcessPoolExecutor(1, spawn) as second:
        for number, task in enumerate(options.tasks):
            pools = dict(zip(WAYS, (first, second), strict=True))
            row = pd.DataFrame([compare(task, options.trials, options.seeds, pools)])
            print(row.round(3).to_string(index=False, header=not number), flush=True)


if __name__ == "__main__":
    main()
