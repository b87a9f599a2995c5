"""Whole runs through the command and from Python, on a real embedded Ray."""

import io
import json
import os
import shutil
import signal
from collections import Counter

import pandas as pd
import psutil
import pytest
from pandas.testing import assert_frame_equal
from sklearn import metrics

import faultsearch as fs
from faultsearch.formats import render
from faultsearch.search.journal import Journal
from faultsearch.storage import open_folder

from support.runs import assert_readers_agree, assert_same_run
from support.workspace import (
    REPOSITORY,
    alive,
    blobs,
    command,
    finish,
    start,
    table_recipe,
    toy,
    trials_done,
    wait_until,
    write_job,
)

pytestmark = pytest.mark.ray
JOB = {
    "models": ["mlp", {"name": "lstm", "space": {"units": {"low": 8, "high": 48}}}],
    "optimizers": ["rbso-mrfo", "fox"],
    "population": 6,
    "trials": 36,
    "training": {"batch_size": 64, "final_epochs": 20},
}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """A folder with a job, and its finished run on two workers."""
    folder = tmp_path_factory.mktemp("unbroken")
    done = command("run", write_job(folder, **JOB), "--out", "run", "--workers", 2, cwd=folder)
    (folder / "stdout").write_text(done.stdout)
    (folder / "stderr").write_text(done.stderr)
    return folder


@pytest.fixture
def copy(unbroken, tmp_path):
    shutil.copytree(unbroken, tmp_path, dirs_exist_ok=True)
    return tmp_path


def test_results_go_to_standard_output_and_plain_progress_to_standard_error(unbroken):
    out, err = (unbroken / "stdout").read_text(), (unbroken / "stderr").read_text()
    assert out.startswith(command("table", "run", cwd=unbroken).stdout)
    assert out.startswith("model")
    assert "Test scores on unseen rows.\n" in out
    assert "144/144 trials, 5/5 final fits, best loss" in err
    assert "\x1b" not in err


def test_the_comparison_follows_from_the_trials_and_the_predictions(unbroken):
    run = fs.open_run(unbroken / "run")
    comparison, trials = run.table("comparison"), run.trials
    assert len(comparison) == 5
    assert set(trials.query("status == 'paused'")["model"]) == {"mlp", "lstm"}
    assert comparison["validation_loss"].is_monotonic_increasing
    assert set(trials.groupby(["model", "optimizer"]).size()) == {36}
    assert trials.query("model == 'lstm'")["param_units"].between(8, 48).all()
    best = trials.loc[trials.groupby(["model", "optimizer"])["loss"].idxmin()]
    assert len(best.merge(run.table("winners"), on=["model", "optimizer", "trial"])) == 4
    for row in comparison.itertuples():
        rows = run.table("predictions").query("model == @row.model and optimizer == @row.optimizer")
        assert len(rows) == row.test_rows == 60
        assert row.accuracy == metrics.accuracy_score(rows["label"], rows["predicted"])
    chosen = run.table("predictions").head(60)
    found = run.bundle(tested=True).probabilities(
        blobs().drop(columns="label").to_numpy()[chosen["row"]]
    )
    assert found == pytest.approx(chosen.filter(regex="^p_").to_numpy(), abs=1e-6)


@pytest.mark.slow
def test_workers_stay_warm_through_barriers(tmp_path):
    job = write_job(tmp_path, models=[toy(sleep=0.3)], population=4, trials=32, workers=2)
    trials = fs.run(job, quiet=True).trials
    assert trials["worker"].nunique() == 2
    assert trials.query("generation >= 6")["worker"].nunique() == 2


def test_pandas_fastparquet_and_duckdb_read_the_same_tables(unbroken):
    run = fs.open_run(unbroken / "run")
    assert_readers_agree(run.folder.read, run)


def test_reading_a_run_imports_neither_ray_nor_torch(unbroken):
    code = (
        "import sys, faultsearch as fs; fs.open_run('run').trials; fs.open_runs('.').table();"
        "assert not {'ray', 'torch'} & set(sys.modules)"
    )
    command("-c", code, program="python", cwd=unbroken)


def test_ctrl_c_sigkill_and_one_worker_change_no_result(unbroken, tmp_path):
    arguments = ("run", unbroken / "job.yaml", "--out", "run", "--workers")
    kept = []
    for trials, workers, number, state in [
        (20, 1, signal.SIGINT, "stopped"),
        (60, 2, signal.SIGKILL, "unfinished"),
    ]:
        driver = start(*arguments, workers, cwd=tmp_path)
        wait_until(lambda trials=trials: trials_done("run") >= trials)
        processes = psutil.Process(driver.pid).children(recursive=True)
        (os.killpg if number == signal.SIGINT else os.kill)(driver.pid, number)
        assert "Traceback" not in finish(driver, 130 if number == signal.SIGINT else -9).stderr
        wait_until(lambda p=processes: not alive(p), 0.5 if number == signal.SIGINT else 10)
        assert state in command("status", "run", cwd=tmp_path).stdout
        kept.append(fs.open_run("run").trials)
    command(*arguments, 1, cwd=tmp_path)

    assert_same_run("run", unbroken / "run")
    final = fs.open_run("run").trials
    assert len(kept[0]) < len(kept[1]) < len(final)
    assert kept[0]["worker"].nunique() == 1
    for earlier in kept:
        assert earlier["started"].isin(final["started"]).all()
    assert final[~final["started"].isin(kept[1]["started"])]["worker"].nunique() == 1


def test_a_finished_run_is_not_run_again_and_needs_no_sources(copy):
    before = Journal(open_folder("run")).records
    (copy / "table.csv").unlink()
    assert command("run", "run/job.yaml", "--out", "run", cwd=copy).stdout.startswith("model")
    assert Journal(open_folder("run")).records == before


def test_a_larger_budget_extends(copy):
    before = fs.open_run("run").trials
    after = fs.run("job.yaml", out="run", set={"trials": 48, "population": None}, quiet=True).trials
    # A paused trial may have gone on.
    earlier = after.query("trial < 36").reset_index(drop=True)
    is_same = earlier["epochs"] == before["epochs"]
    assert_frame_equal(earlier[is_same], before[is_same])
    assert_frame_equal(earlier.filter(like="param_"), before.filter(like="param_"))
    assert set(before["status"][~is_same]) == {"paused"}
    assert (earlier["epochs"] >= before["epochs"]).all()
    assert len(after) == 4 * 48
    assert not after.filter(regex="model|optimizer|param_").duplicated().any()
    assert set(fs.open_run("run").table()["trials"]) == {0, 48}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, r"has mlp \(rbso-mrfo, seed 0\), which this job lacks.*raise 'repeats'"),
        ({"training.epochs": 7}, "'training.epochs' is 7"),
        ({"models": ["mlp"]}, r"has lstm \(rbso-mrfo, seed 0\), which this job lacks"),
        (
            {"models.1.space.units.high": 9},
            r"no longer holds its trial \d+. 'units': \d+ is outside",
        ),
        ({"models.1.untuned": {"lr": 0.5}}, "'models.lstm.untuned.lr' is 0.5"),
        ({"optimizers.1.settings": {"walk": "printed"}}, "'optimizers.fox.settings.walk'"),
        ({"trials": 30}, "'trials' can only grow"),
        ({"generations": 30}, "'trials' can only grow"),
    ],
)
def test_any_other_change_is_refused_by_name_and_touches_nothing(copy, change, message):
    before = {path: path.read_bytes() for path in (copy / "run").rglob("*.*")}
    with pytest.raises(fs.InputError, match=message):
        fs.run("job.yaml", out="run", set=change)
    assert {path: path.read_bytes() for path in (copy / "run").rglob("*.*")} == before


def test_changed_sources_are_refused(copy):
    recipe = table_recipe(copy, blobs(seed=1))
    with pytest.raises(fs.InputError, match="'dataset' differs"):
        fs.run("job.yaml", out="run", set={"dataset": str(recipe)})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run nothing.yaml", "There is no file nothing.yaml"),
        ("run job.yaml --set trails=3", "Did you mean 'trials'"),
        ("run job.yaml --set trials", "KEY=VALUE"),
        ("run job.yaml --set models=lstn", "Did you mean 'lstm'"),
        ("run job.yaml --set models.1.space.unit=4", "Did you mean 'units'"),
        ("run job.yaml --set models.0.space.units=8,16", "not a whole number"),
        ("run job.yaml --out .", "holds other files"),
        ("run job.yaml --out table.csv", "Cannot make the folder"),
        ("run job.yaml --out s3://key:secret@bucket/run", "AWS_ACCESS_KEY_ID"),
        ("status nowhere", "There is no run"),
        ("table run --name trails", "Did you mean 'trials'"),
    ],
)
def test_bad_input_exits_2_with_the_cause(copy, arguments, message):
    done = command(*arguments.split(), cwd=copy, status=2)
    assert message in done.stderr.splitlines()[-1]
    assert not done.stdout
    assert "Traceback" not in done.stderr
    assert "secret" not in done.stderr


def test_tables_of_several_runs_have_a_run_column(copy):
    shutil.copytree("run", "other")
    out = command("table", "run", "other", "--format", "csv", cwd=copy).stdout
    assert list(pd.read_csv(io.StringIO(out))["run"]) == ["run"] * 5 + ["other"] * 5


def test_a_name_stays_text_in_a_spreadsheet_and_on_a_terminal():
    table = pd.DataFrame({"label": ["=1+1", "a\x1b[2J"], "value": [-1.5, None]})
    assert render(table, "csv").splitlines()[1] == "'=1+1,-1.5"
    assert "\x1b" not in render(table, "text")
    assert json.loads(render(table, "json"))[0] == {"label": "=1+1", "value": -1.5}


@pytest.mark.slow
def test_each_way_to_fail_is_recorded_and_the_search_goes_on(tmp_path):
    job = write_job(tmp_path, models=[toy("Faulty"), toy("Tiny")], trial_timeout=3, population=6)
    command("run", job, "--out", "run", cwd=tmp_path, env={"TOY_LOG": str(tmp_path / "log")})
    trials = fs.open_run("run").trials
    faulty = trials.query("model == 'support.toy_models:Faulty'").set_index("param_fault")
    assert faulty["status"].to_dict() == {
        "none": "ok",
        "raise": "failed",
        "memory": "out_of_memory",
        "nan": "diverged",
        "kill": "crashed",
        "hang": "timed_out",
    }
    assert faulty.loc["raise", "error"] == "ValueError: no such layer"
    # The nine candidates of the small space are trained once each, and its winner twice more.
    fits = Counter(line.split()[0] for line in (tmp_path / "log").read_text().splitlines())
    assert (fits["0.1"], fits["0.3"], fits["0.8"]) == (3, 5, 3)


def test_if_all_trials_fail_the_command_fails_with_the_cause(tmp_path):
    shutil.copy(REPOSITORY / "tests/support/toy_models.py", tmp_path / "beside_the_job.py")
    model = {"name": "beside_the_job:Toy", "space": {"fault": "raise"}}
    job = write_job(tmp_path, models=[model], trials=4)
    done = command("run", job, "--out", tmp_path / "run", cwd=tmp_path.parent, status=1)
    assert "All 4 trials of beside_the_job:Toy" in done.stderr
    assert "no such layer" in done.stderr
    assert fs.open_run("run").state == "failed"

    code = tmp_path / "beside_the_job.py"
    code.write_text(code.read_text().replace('raise ValueError("no such layer")', "pass"))
    assert "has changed" in command("run", job, "--out", "run", cwd=tmp_path, status=2).stderr


@pytest.mark.slow
def test_of_two_drivers_one_gives_way(tmp_path):
    job = write_job(tmp_path, models=[toy(sleep=0.2)], population=4, trials=40, workers=1)
    first = start("run", job, "--out", "run", cwd=tmp_path)
    wait_until(lambda: trials_done("run"))
    second = start("run", job, "--out", "run", cwd=tmp_path)
    winner, loser = sorted(
        (finish(each, None) for each in (first, second)), key=lambda d: d.returncode
    )
    assert (winner.returncode, loser.returncode) == (0, 1)
    assert "Another driver" in loser.stderr
    assert list(fs.open_run("run").trials["trial"]) == list(range(40))
    assert list(pd.read_parquet("run/trials.parquet")["trial"]) == list(range(40))


@pytest.mark.slow
def test_the_demo_is_marked_as_simulated_and_tuning_matters_in_it(tmp_path):
    out = command("demo", "--out", "run", cwd=tmp_path).stdout
    assert "Test scores on unseen bearings. The data is simulated." in out
    run = fs.open_run("run")
    scores = run.table().query("model == 'lstm'").set_index("optimizer")
    assert scores["validation_loss"]["scout"] < 0.8 * scores["validation_loss"]["untuned"]
    assert scores["accuracy"]["untuned"] < scores["accuracy"]["scout"] < 1


@pytest.mark.slow
def test_the_cwru_feature_table_is_tested_on_a_whole_fifth(public_data):
    changes = {"models": ["mlp"], "optimizers": ["fox"], "generations": 2}
    job = REPOSITORY / "jobs/cwru-features.yaml"
    run = fs.run(job, source=public_data / "cwru-features", set=changes, quiet=True)
    assert set(run.table("confusion").groupby(["model", "label"])["rows"].sum()) == {46}
    assert set(run.trials["epochs"]) == {6}  # it follows a paper
    assert set(run.table()["level"]) == {"on later parts of known recordings"}
    assert run.table()["accuracy"].min() > 0.85
