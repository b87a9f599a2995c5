"""The driver at scale, with trials that sleep: a population of 256 on logical workers.

It runs as on a cluster that could grow: Ray is asked for 256 workers, and the run is on S3.
Needs `make install-cluster`, and about 16 GB of memory.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import faultsearch as fs
from faultsearch.tune import connect

from harness import REPOSITORY, busy_share, machine, measure_python

sys.path.append(str(REPOSITORY / "cluster"))
from local import LocalCluster

POPULATION = 256


def run_sleepers(folder: Path, trials: int, **space: float):
    """The run, and the trials of the generations that began after every worker had started."""
    rig = {"bearings_per_class": 15, "recordings_per_bearing": 1, "seconds": 0.2}
    (folder / "rig.yaml").write_text(json.dumps({"rig": rig | {"features": ["general"]}}))
    job = {"dataset": "rig.yaml", "population": POPULATION, "trials": trials}
    job["models"] = [{"name": "sleeper:Sleeper", "space": space}]
    path = folder / f"sleep-{trials}.yaml"
    path.write_text(json.dumps(job))
    run = fs.run(path)
    table = run.trials
    all_started = table.groupby("worker")["started"].min().max()
    return run, table[
        table["generation"] > table.loc[table["started"] <= all_started, "generation"].max()
    ]


def seconds_per_trial(trials) -> float:
    return (trials["started"].max() - trials["started"].min()) / (len(trials) - 1)


def busy(folder: Path, workers: int) -> list[str]:
    with connect(workers):
        _, trials = run_sleepers(folder, 4 * POPULATION)
    low, middle, high = trials["seconds"].quantile([0, 0.5, 1])
    return [
        f"{workers} workers, {len(trials)} trials of {low:.1f} to {high:.1f} s, "
        f"median {middle:.1f} s: {busy_share(trials, workers):.1%} busy"
    ]


def cost(folder: Path, workers: int) -> list[str]:
    lines, costs = [], []
    with connect(workers):
        for count in (1000, 10_000):
            run, trials = run_sleepers(folder, count, seconds=0)
            costs.append(each := seconds_per_trial(trials))
            lines += [f"{count} empty trials: {1000 * each:.1f} ms each, {1 / each:.0f} a second"]
    opening = measure_python(
        "-c", f"import faultsearch as fs; fs.open_run({run.folder.url!r}).trials"
    ).seconds
    return [
        *lines,
        f"{workers} workers, cost per trial at 10,000 / at 1,000: {costs[1] / costs[0]:.2f}",
        f"a new process opens the larger run and has its trials in {opening:.2f} s",
    ]


# Empty trials would be over before 32 workers had started on a small machine.
PARTS = {"busy": (busy, 32), "cost": (cost, 8)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, help="by default 32 for busy, and 8 for cost")
    parser.add_argument("--only", choices=PARTS)
    options = parser.parse_args()
    lines = [f"Logical workers on {machine()}"]
    with tempfile.TemporaryDirectory() as scratch, LocalCluster(Path(scratch)) as cluster:
        cluster.start_s3()
        os.environ |= {k: v for k, v in cluster.env.items() if k.startswith(("AWS", "FAULT"))}
        for name in [options.only] if options.only else PARTS:
            measure, workers = PARTS[name]
            lines += measure(cluster.folder, options.workers or workers)
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
