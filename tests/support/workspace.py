"""Sets up files and runs the command as a user would."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy.io import wavfile

import faultsearch as fs

TESTS = Path(__file__).parent.parent
REPOSITORY = TESTS.parent
BIN = Path(sys.executable).parent
RESULT_COLUMNS = r"^(model|optimizer|seed|trial|generation|status|loss|epochs|param_.*)$"
SMALL_MODELS = {
    "cae-fox": {"size": 16, "autoencoder_epochs": 1, "components": 4, "generations": 100},
    "resnet-svm": {"size": 32},
    "lbfgs-mlp": {"iterations": 30},
}


def go_without(what):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(what)


def write_yaml(path, **values):
    path.write_text(json.dumps(values))
    return path


def blobs(rows=300, classes=3, seed=0):
    """A table whose classes overlap a little."""
    rng = np.random.default_rng(seed)
    label = np.arange(rows) % classes
    table = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["a", "b", "c", "d"])
    table["a"] += 3 * label
    return table.round(5).assign(label=[f"class{each}" for each in label])


def hum(hertz, seed, rate=2000, seconds=1.0):
    """A tone in noise."""
    time = np.arange(round(rate * seconds)) / rate
    noise = np.random.default_rng(seed).normal(0, 0.05, len(time))
    return 0.2 * np.sin(2 * np.pi * hertz * time) + noise


def write_hums(folder, count=6, seed=0):
    """A subfolder of WAV files for each of two classes."""
    for label, hertz in (("ok", 100), ("worn", 400)):
        (folder / label).mkdir(parents=True)
        for number in range(count):
            samples = hum(hertz, [seed, hertz, number], seconds=1 + number / 10)
            wavfile.write(folder / label / f"{number}.wav", 2000, samples.astype(np.float32))
    return folder


def findings(found, check):
    """What the audit of an inspection or a run says under one check."""
    audit = found.audit if hasattr(found, "audit") else found.table("audit")
    rows = audit[audit["check"] == check]
    return " ".join(rows["found"] + " " + rows["action"])


def table_recipe(folder, table=None, **options):
    (blobs() if table is None else table).to_csv(folder / "table.csv", index=False)
    return write_yaml(folder / "recipe.yaml", table={"file": "table.csv", **options})


def write_job(folder, **values):
    if "dataset" not in values:
        values["dataset"] = str(table_recipe(folder))
    return write_yaml(folder / "job.yaml", **{"models": ["mlp"], "report": False} | values)


def toy(name="Toy", **space):
    return {"name": f"support.toy_models:{name}", "space": space}


def python_path(*folders):
    """With what is on it already, which may be another version of Ray."""
    return os.pathsep.join(map(str, [*folders, TESTS, *filter(None, [os.getenv("PYTHONPATH")])]))


def start(*arguments, cwd, env=None, program="faultsearch"):
    """The command in a process group of its own, as a shell would start it."""
    return subprocess.Popen(
        [BIN / program, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": python_path(), "FAULTSEARCH_WORKERS": ""} | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def finish(process, status=0):
    try:
        out, err = process.communicate(timeout=240)
    finally:
        process.kill()
    assert status is None or process.returncode == status, out + err
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def command(*arguments, status=0, **options):
    return finish(start(*arguments, **options), status)


def wait_until(condition, seconds=120):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, "waited in vain"
        time.sleep(0.05)
    return result


def trials_done(location):
    try:
        return len(fs.open_run(location).trials)
    except fs.InputError:
        return 0


def results(location):
    """The columns of a run's trials that must not depend on how it was run."""
    return fs.open_run(location).trials.filter(regex=RESULT_COLUMNS)


def alive(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if lives(process)]
