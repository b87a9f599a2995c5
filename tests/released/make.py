"""Makes the runs of a release from simulated data, for `test_released.py` to open ever after.

    python tests/released/make.py tests/released/format-1.tar.xz
    python tests/released/make.py tests/released/features-1.npz

It uses whichever faultsearch Python imports, so check the release out first. Ray is started.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import faultsearch as fs
from faultsearch.features import FEATURE_SETS, window_features
from faultsearch.features.machine import Machine

RATE, RPM, BEARING = 4000, 3000, "5.415,3.585,2.357,0.398"
COMMANDS = {
    "runs/table": "fit plant.csv --healthy ok --trials 4 --out runs/table",
    "runs/recordings": f"fit motor --rate {RATE} --rpm {RPM} --bearing {BEARING} --trials 4 "
    "--out runs/recordings",
    "store/runs/network": "run network.yaml --store store",
    "runs/interrupted": "fit plant.csv --model mlp --trials 40 --population 4 --workers 1 "
    "--set training.final_epochs=5 --out runs/interrupted",
}
NEW_DATA = {"runs/table": "new.csv", "runs/recordings": "new", "store/runs/network": "new"}


def write_table(file, rows, rng):
    kind = np.arange(rows) % 3
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["vibration", "heat", "flow"])
    table["vibration"] += 3 * kind
    table.loc[rng.random(rows) < 0.1, "flow"] = np.nan
    table["oil"] = rng.choice(["thin", "thick"], rows)
    table["machine"] = [f"M{row % 15}" for row in range(rows)]
    table.round(3).assign(label=np.array(["ok", "wear", "crack"])[kind]).to_csv(file, index=False)


def write_recordings(folder, count, rng):
    turns = np.arange(RATE) / RATE * RPM / 60
    ring = np.exp(-np.arange(20) / 5) * np.sin(np.arange(20) * 2)
    strikes = np.convolve(np.diff(np.floor(3.585 * turns), prepend=0), ring)[:RATE]
    for label, size in (("healthy", 0), ("worn", 6)):
        (folder / label).mkdir(parents=True)
        for take in range(count):
            samples = rng.normal(size=RATE) + size * strikes
            np.save(folder / label / f"{take}.npy", samples.round(1).astype(np.float32))


def write_inputs():
    rng = np.random.default_rng(0)
    write_table("plant.csv", 150, rng)
    write_table("new.csv", 12, rng)
    write_recordings(Path("motor"), 5, rng)
    write_recordings(Path("new"), 1, rng)
    recordings = {"source_rate": RATE, "window": 256, "features": ["general"]}
    recipe = {"simulated": True, "folder": "motor", "recordings": recordings}
    Path("motor.yaml").write_text(json.dumps(recipe))
    model = {"name": "lstm", "input": "signal", "space": {"units": [4, 8]}}
    job = {"dataset": "motor.yaml", "models": [model], "trials": 2, "baseline_competes": False}
    Path("network.yaml").write_text(json.dumps(job | {"training": {"final_epochs": 10}}))


def trials_in(place):
    return len(fs.open_run(place).trials) if Path(place, "job.yaml").exists() else 0


def make_runs():
    for place, arguments in COMMANDS.items():
        process = subprocess.Popen([sys.executable, "-m", "faultsearch", *arguments.split()])
        if place not in NEW_DATA:
            while process.poll() is None and trials_in(place) < 4:
                time.sleep(0.01)
            process.send_signal(signal.SIGINT)
        process.wait()
        run = fs.open_run(place)
        assert run.state == ("finished" if place in NEW_DATA else "stopped")
        Path(place, "report.html").unlink(missing_ok=True)
        (expected := Path("expected", run.name)).mkdir(parents=True)
        for name in ("trials", "comparison"):
            run.table(name).to_parquet(expected / f"{name}.parquet")
        if place in NEW_DATA:
            run.predict(NEW_DATA[place], per="window").to_parquet(expected / "predict.parquet")
    Path("commands.json").write_text(json.dumps(COMMANDS, indent=2))


def write_features(file):
    """Every feature of two windows, for a later release to compare its own with."""
    turns = np.arange(8000) / 8000 * RPM / 60
    strikes = np.convolve(np.diff(np.floor(3.585 * turns), prepend=0), [6, -5, 3, -1])[:8000]
    windows = np.random.default_rng(0).normal(size=(2, 1, 8000)) + [[[0]], [[1]]] * strikes
    windows = (windows + np.sin(2 * np.pi * turns)).round(1).astype(np.float32)
    machine = Machine(RPM, tuple(map(float, BEARING.split(","))))
    found = window_features(windows, 8000, list(FEATURE_SETS), machine)
    np.savez_compressed(file, windows=windows, names=list(found), values=list(found.values()))


def main():
    if sys.argv[1].endswith(".npz"):
        return write_features(sys.argv[1])
    archive, home = Path(sys.argv[1]).resolve(), Path(tempfile.mkdtemp(prefix="plant-"))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.chdir(home)
    write_inputs()
    make_runs()
    with tarfile.open(archive, "w:xz") as tar:
        for each in sorted(Path().iterdir()):
            tar.add(each)
    shutil.rmtree(home)


if __name__ == "__main__":
    main()
