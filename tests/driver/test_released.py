"""Runs that earlier releases made still open, predict, report and extend, in another place."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import faultsearch as fs
from faultsearch.cli import app
from faultsearch.features import FEATURE_VERSIONS, window_features
from faultsearch.features.machine import Machine
from faultsearch.manifests import FORMAT_VERSION
from faultsearch.serving.bundle import Bundle

from support.workspace import TESTS, blobs, write_hums

pytestmark = pytest.mark.usefixtures("in_process")
RELEASED = sorted((TESTS / "released").glob("format-*.tar.xz"))
FINISHED = {"runs/table": "new.csv", "runs/recordings": "new", "store/runs/network": "new"}
# The interrupted one states its workers.
EVERY = [*FINISHED, pytest.param("runs/interrupted", marks=pytest.mark.ray)]


@pytest.fixture(params=RELEASED, ids=lambda archive: archive.name)
def commands(request):
    """Unpacks a release's runs here, and gives the command that made each."""
    with tarfile.open(request.param) as archive:
        archive.extractall(filter="data")
    return json.loads(Path("commands.json").read_text())


def expected(place, name):
    return pd.read_parquet(Path("expected", Path(place).name, f"{name}.parquet"))


def assert_as_it_was(table, before):
    assert_frame_equal(table[before.columns], before, atol=1e-6, check_dtype=False)


@pytest.mark.parametrize("place", EVERY)
def test_it_opens_reports_and_extends(commands, place):
    run, before = fs.open_run(place), expected(place, "trials")
    assert_as_it_was(run.trials, before)
    assert_as_it_was(run.table(), expected(place, "comparison"))
    assert "Leakage audit" in Path(run.report()).read_text()

    trials = run.manifest.job["trials"] + 2
    run = fs.run(f"{place}/job.yaml", out=place, set={"trials": trials}, quiet=True)
    assert run.state == "finished"
    assert len(run.trials) == trials
    assert all(map(run.history.current_attempt, run.history.planned))
    assert_as_it_was(run.trials[: len(before)], before)
    assert len(run.predict(FINISHED.get(place, "new.csv"))) > 0
    assert "Leakage audit" in Path(place, "report.html").read_text()


def test_it_grows_and_keeps_its_model_meanwhile(commands):
    place, run = "store/runs/network", fs.open_run("store/runs/network")
    before, job = expected(place, "trials"), run.manifest.job
    assert run.manifest.format_version < FORMAT_VERSION
    models = [*job["models"], {"name": "support.toy_models:Toy", "space": {"fault": "stop"}}]
    grown = {"population": 5, "trials": job["trials"] + 10, "repeats": 2, "models": models}
    with pytest.raises(KeyboardInterrupt):
        fs.run(f"{place}/job.yaml", out=place, set=grown, quiet=True)
    assert run.state == "stopped"
    assert run.manifest.format_version == FORMAT_VERSION
    assert_as_it_was(run.trials[: len(before)], before)
    assert_as_it_was(run.predict("new", per="window"), expected(place, "predict"))


@pytest.mark.parametrize("place", FINISHED)
def test_its_model_gives_the_probabilities_that_it_gave(commands, place):
    run = fs.open_run(place)
    found = run.predict(FINISHED[place], per="window")
    assert_as_it_was(found, expected(place, "predict"))
    assert run.evaluate()["forced_accuracy"][0] == run.table()["accuracy"][0]
    assert run.export("out")["largest_difference"][0] < 1e-4


def test_its_model_checks_its_input_too(commands):
    np.save("loud.npy", 30 * np.load("new/healthy/0.npy"))
    np.save("dead.npy", 1e-6 * np.load("new/healthy/0.npy"))
    run = fs.open_run("runs/recordings")
    assert run.predict("loud.npy")["label"][0] != "healthy"
    assert "dead" in run.predict("dead.npy")["reason"][0]
    rows = pd.read_csv("new.csv").assign(heat=np.nan)
    assert set(fs.open_run("runs/table").predict(rows)["label"]) == {"unknown"}
    assert "The healthy class is &#39;healthy&#39;" in Path(run.report()).read_text()
    assert run.evaluate()["false_alarms"][0] == 0
    shutil.rmtree("runs/table/datasets")
    shutil.rmtree("cache")
    assert_as_it_was(fs.open_run("runs/table").predict("new.csv"), expected("table", "predict"))


@pytest.mark.parametrize("place", EVERY)
def test_the_command_that_made_it_resumes_it(commands, place):
    before = expected(place, "trials")
    app(commands[place].split(), standalone_mode=False)
    run = fs.open_run(place)
    assert run.state == "finished"
    assert_as_it_was(run.trials[: len(before)], before)


def test_its_dataset_serves_a_new_run(commands):
    (dataset,) = Path("runs/table/datasets/plant").iterdir()
    Path("job.yaml").write_text(json.dumps({"dataset": str(dataset), "trials": 4}))
    run = fs.run("job.yaml", out="new-run", quiet=True)
    assert run.table()["level"][0] == "on unseen units"
    assert list(run.table("audit")["found"].str.count("'machine' names 15 units")) == [1]


def test_a_run_names_its_own_dataset_by_a_relative_path():
    fs.fit(blobs(), out="run", model="linear", trials=2, set={"report": False}, quiet=True)
    assert str(Path.cwd()) not in Path("run/job.yaml").read_text()
    shutil.move("run", "moved")
    assert len(fs.run("moved/job.yaml", out="moved", set={"trials": 3}, quiet=True).trials) == 3


def test_a_model_records_its_features_version_and_a_later_one_is_refused(tmp_path):
    run = fs.fit(write_hums(tmp_path / "data"), out="run", model="linear", trials=2, quiet=True)
    facts = run.bundle().manifest
    assert facts.format_version == FORMAT_VERSION
    assert facts.windows.features_version == max(FEATURE_VERSIONS)
    file = Path("run", run.table("winners")["deployed_bundle"][0])
    bundle = Bundle.from_bytes(file.read_bytes(), "")
    bundle.manifest.windows.features_version += 1
    file.write_bytes(bundle.to_bytes())
    with pytest.raises(fs.InputError, match=r"features of version \d+\. Upgrade"):
        run.predict("data")


@pytest.mark.parametrize("version", FEATURE_VERSIONS)
def test_a_version_of_the_features_never_changes(version):
    stored = np.load(TESTS / f"released/features-{version}.npz")
    sets, machine = list(FEATURE_VERSIONS[version]), Machine(3000, (5.415, 3.585, 2.357, 0.398))
    found = window_features(stored["windows"], 8000, sets, machine, version=version)
    assert list(found) == list(stored["names"])
    np.testing.assert_allclose(list(found.values()), stored["values"], rtol=1e-3, atol=1e-4)
