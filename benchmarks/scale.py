"""The driver at scale, with trials that sleep: a population of 256 on 32 logical workers.

It runs as on a cluster that could grow: Ray is asked for 256 workers, and the run is on S3.
Needs `make install-cluster`, and about 16 GB of memory.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import faultsearch as fs
from faultsearch.tune import connect

from harness import REPOSITORY, busy_share, machine, time_python

sys.path.append(str(REPOSITORY / "cluster"))
from local import LocalCluster

POPULATION = 256


def run_sleepers(folder: Path, trials: int, **space: float):
    """The run, and its trials from the second generation on, by when every worker has started."""
    rig = {"bearings_per_class": 15, "recordings_per_bearing": 1, "seconds": 0.2}
    (folder / "rig.yaml").write_text(json.dumps({"rig": rig}))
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=32)
    parser.add_argument("--only", choices=["busy", "cost"])
    options = parser.parse_args()
    lines = [f"{options.workers} logical workers on {machine()}"]
    with tempfile.TemporaryDirectory() as scratch, LocalCluster(Path(scratch)) as cluster:
        cluster.start_s3()
        os.environ |= {k: v for k, v in cluster.env.items() if k.startswith(("AWS", "FAULT"))}
        with connect(options.workers):
            if options.only != "cost":
                _, trials = run_sleepers(cluster.folder, 4 * POPULATION)
                low, middle, high = trials["seconds"].quantile([0, 0.5, 1])
                lines += [
                    f"{len(trials)} trials of {low:.1f} to {high:.1f} s, median {middle:.1f} s: "
                    f"{busy_share(trials, options.workers):.1%} busy"
                ]
            if options.only != "busy":
                costs = []
                for count in (1000, 10_000):
                    run, trials = run_sleepers(cluster.folder, count, seconds=0)
                    costs.append(cost := seconds_per_trial(trials))
                    lines += [
                        f"{count} empty trials: {1000 * cost:.1f} ms each, {1 / cost:.0f} a second"
                    ]
                lines += [f"cost per trial at 10,000 / at 1,000: {costs[1] / costs[0]:.2f}"]
        if options.only != "busy":
            started = time.perf_counter()
            count = len(fs.open_run(run.folder.url).trials)
            inside = time.perf_counter() - started
            code = f"import faultsearch as fs; fs.open_run({run.folder.url!r}).trials"
            fresh = time_python("-c", code)
            lines += [f"opening {count} trials: {inside:.2f} s, and {fresh:.2f} s in a new process"]
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
