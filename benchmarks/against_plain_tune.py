"""168 `mlp` candidates on the CWRU feature table: our whole command against a plain Tune script.

Ours also prepares the data, fits the forest, trains the winner to convergence and writes its
tables. The peer is handed the same training and validation rows, already scaled.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

import numpy as np

import faultsearch as fs
from faultsearch.data.splitter import Splitter
from faultsearch.specs.job import load_job
from faultsearch.training.folds import FoldData

from harness import FEATURES_JOB, FEATURES_SOURCE, REPOSITORY, machine, time_python


def write_arrays(scratch: Path) -> Path:
    job = load_job(FEATURES_JOB)
    dataset = fs.prepare(job.recipe_path, source=FEATURES_SOURCE, store=scratch, quiet=True)
    (fold,) = Splitter.of(dataset).split(job.split).folds
    x, y = dataset.inputs("features"), dataset.labels()
    data = FoldData.load(x, y, fold, job.training.scaling, "cpu")
    path = scratch / "arrays.npz"
    np.savez(path, data.x[..., 0], data.y, data.validation_x[..., 0], data.validation_y)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    source = ["--source", FEATURES_SOURCE] if FEATURES_SOURCE else []
    ours, peer = [], []
    with tempfile.TemporaryDirectory() as scratch:
        arrays = write_arrays(Path(scratch))
        for seed in range(options.rounds):
            store = f"{scratch}/{seed}"
            changes = ["models=mlp", "optimizers=rbso-mrfo", "trials=168", f"seed={seed}"]
            command = ["run", FEATURES_JOB, *source, "--store", store, "--workers", options.workers]
            ours.append(
                time_python("-m", "faultsearch", *command, *(f"--set={c}" for c in changes))
            )
            assert len(fs.open_runs(f"{store}/runs").trials) == 168
            script = REPOSITORY / "benchmarks/peers/plain_tune.py"
            peer.append(time_python(script, arrays, options.workers))
    print(f"{options.workers} workers on {machine()}; medians of {options.rounds} rounds")
    for name, seconds in (("faultsearch run", ours), ("plain Tune", peer)):
        print(f"{name:16} {median(seconds):5.1f} s  ({min(seconds):.1f} to {max(seconds):.1f})")
    print(f"plain Tune / faultsearch: {median(peer) / median(ours):.2f}")


if __name__ == "__main__":
    main()
