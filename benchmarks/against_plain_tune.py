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

from harness import FEATURES_JOB, FEATURES_SOURCE, REPOSITORY, machine, measure_python
from workers import tensors_of, worker_for


def write_arrays(scratch: Path) -> Path:
    x, y, validation_x, validation_y, _ = tensors_of(worker_for("mlp"))
    np.savez(path := scratch / "arrays.npz", x[..., 0], y, validation_x[..., 0], validation_y)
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
                measure_python(
                    "-m", "faultsearch", *command, *(f"--set={c}" for c in changes)
                ).seconds
            )
            assert len(fs.open_runs(f"{store}/runs").trials) == 168
            script = REPOSITORY / "benchmarks/peers/plain_tune.py"
            peer.append(measure_python(script, arrays, options.workers).seconds)
    print(f"{options.workers} workers on {machine()}; medians of {options.rounds} rounds")
    for name, seconds in (("faultsearch run", ours), ("plain Tune", peer)):
        print(f"{name:16} {median(seconds):5.1f} s  ({min(seconds):.1f} to {max(seconds):.1f})")
    print(f"plain Tune / faultsearch: {median(peer) / median(ours):.2f}")


if __name__ == "__main__":
    main()
