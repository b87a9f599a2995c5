"""Seconds for each command and its Python call, on simulated data and on ten times as much.

A command is a whole process. A call is made in this one, so only the first pays for its imports.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from scipy.io import wavfile
from sklearn.datasets import make_classification

import faultsearch as fs
from faultsearch.data.rig import ORDERS, simulate
from faultsearch.specs.recipe import Rig

from harness import machine, measure_python

MACHINE = {"rpm": 1760, "bearing": ",".join(map(str, ORDERS))}


def table(folder: Path, scale: int) -> tuple[Path, dict]:
    x, y = make_classification(2000 * scale, 20, n_informative=8, n_classes=4, random_state=scale)
    pd.DataFrame(x).add_prefix("sensor_").assign(label=y).to_csv(folder / "data.csv", index=False)
    return folder / "data.csv", {}


def recordings(folder: Path, scale: int) -> tuple[Path, dict]:
    for each in simulate(Rig(bearings_per_class=5 * scale, recordings_per_bearing=1, seconds=5)):
        (home := folder / "data" / each.entry.label).mkdir(parents=True, exist_ok=True)
        wavfile.write(home / f"{each.entry.file}.wav", int(each.rate), each.signal[0])
    return folder / "data", MACHINE


def steps(folder: Path, data: Path, options: dict, trials: int) -> dict:
    """Each one's arguments, and the same in Python."""
    flags, run = [f"--{name}={value}" for name, value in options.items()], folder / "run"
    found = {
        "inspect": ([data, *flags], lambda: fs.inspect(data, **options)),
        "fit": (
            [data, *flags, "--trials", trials, "--out", run],
            lambda: fs.fit(data, trials=trials, out=folder / "again", quiet=True, **options),
        ),
        "status": ([run], lambda: fs.open_run(run).table("progress")),
        "table": ([run], lambda: fs.open_run(run).table()),
        "report": ([run], lambda: fs.open_run(run).report()),
        "predict": ([run, data, *flags], lambda: fs.open_run(run).predict(data, **options)),
        "evaluate": ([run], lambda: fs.open_run(run).evaluate()),
        "export": ([run, "--out", folder / "a"], lambda: fs.open_run(run).export(folder / "b")),
    }
    if options:
        one = next(data.rglob("*.wav"))
        found["explain"] = (
            [run, one, *flags, "--out", folder / "a.png"],
            lambda: fs.open_run(run).explain(one, **options).savefig(folder / "b.png"),
        )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=6)
    parser.add_argument("--skip-calls", nargs="*", default=[], metavar="NAME")
    options, rows = parser.parse_args(), []
    for make in (table, recordings):
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as scratch:
                every = steps(Path(scratch), *make(Path(scratch), scale), options.trials)
                for name, (arguments, call) in every.items():
                    cost = measure_python("-m", "faultsearch", name, *arguments)
                    rows.append((make.__name__, scale, "command", name, cost.seconds))
                    print(*rows[-1], file=sys.stderr)
                    if name not in options.skip_calls:
                        started = time.perf_counter()
                        call()
                        seconds = time.perf_counter() - started
                        rows.append((make.__name__, scale, "call", name, seconds))
    found = pd.DataFrame(rows, columns=["data", "scale", "way", "step", "seconds"])
    print(machine())
    print(found.pivot_table("seconds", "step", ["data", "way", "scale"], sort=False).round(2))
    for arguments in (("-m", "faultsearch", "--help"), ("-c", "import faultsearch")):
        print(arguments[-1], round(min(measure_python(*arguments).seconds for _ in range(3)), 2))


if __name__ == "__main__":
    main()
