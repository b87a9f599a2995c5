"""The tables, the logs and the report of a run that has only trials."""

import math
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import faultsearch as fs
from faultsearch.cli import app

pytestmark = pytest.mark.usefixtures("in_process")
SPACE = {"x": fs.Float(0, 1)}


def scores(params, trial):
    print(f"<b>x is {params['x']:.2f}</b>\a")
    if params["x"] > 0.9:
        raise ValueError("too <i>far</i>")
    for step in trial.steps:
        trial.report(accuracy=params["x"] * (step + 1) / 4, loss=1 / (step + 1), seconds=-1)


@pytest.fixture
def run():
    sizes = {"steps": 4, "trials": 30, "population": 10, "repeats": 2, "optimizer": "fox,random"}
    return fs.optimize(scores, SPACE, out="run", metric="accuracy", mode="max", quiet=True, **sizes)


def test_each_number_has_a_column_and_the_highest_comes_first(run):
    complete, table = run.trials.query("status == 'ok'"), run.table()
    assert list(table) == [
        "model",
        "optimizer",
        "seed",
        "trials",
        "trial",
        "accuracy",
        "loss",
        "value_seconds",
    ]
    assert table["accuracy"].is_monotonic_decreasing
    assert table["accuracy"][0] == complete["param_x"].max() == run.best["x"]
    assert set(complete["loss"]) == {0.25}
    assert (run.trials["seconds"] >= 0).all()
    curves = run.table("curves").merge(run.trials[["optimizer", "seed", "trial", "param_x"]])
    assert curves["accuracy"].tolist() == pytest.approx(curves["param_x"] * curves["epoch"] / 4)
    for name in run.contents.tables:
        pd.testing.assert_frame_equal(pd.read_parquet(f"run/{name}.parquet"), run.table(name))


def test_optimizers_are_compared_in_the_metrics_direction(run):
    means = run.table().groupby("optimizer")["accuracy"].mean()
    (pair,) = run.table("pairs", by="optimizer").itertuples()
    assert (pair.first, pair.metric) == (means.idxmax(), "accuracy")
    assert pair.difference == pytest.approx(means.max() - means.min())
    line = run.plot("convergence", optimizer="fox").axes[0].lines[0].get_ydata()
    assert list(line) == sorted(line)
    assert line[-1] == pytest.approx(means["fox"])


def test_the_report_leads_with_the_best_and_keeps_text_as_text(run):
    page = Path("run/report.html").read_text()
    assert f"The best accuracy is {run.best['x']:.4g}" in page
    assert "ValueError: too &lt;i&gt;far" in page
    for title in ("Convergence by trials", "Learning curves", "Optimizers ranked"):
        assert title in page
    assert "The best accuracy" in run._repr_html_()


def logs(*options):
    done = CliRunner().invoke(app, ["logs", "run", *map(str, options)])
    assert done.exit_code == 0, done.exception
    return done.stdout


def test_logs_has_the_drivers_words_the_causes_and_each_trials_output(run):
    failed = run.trials.query("status == 'failed'")
    assert "ValueError: too <i>far</i> [1 failed so far]" in logs()
    assert f"Trials that have failed: {len(failed)}" in logs()
    assert run.table("failures")["trials"].tolist() == [len(failed)]
    assert logs("--failed").count('raise ValueError("too <i>far</i>")') == len(failed) > 0
    one = logs("--trial", 0, "--optimizer", "random", "--seed", 1)
    x = run.trials.query("optimizer == 'random' and seed == 1")["param_x"].iloc[0]
    assert (one.count("== Trial"), f"x is {x:.2f}</b>\\x07" in one) == (1, True)
    with pytest.raises(fs.InputError, match="no finished trial 99"):
        run.logs(99)


def test_runs_of_different_functions_are_listed_together_and_never_pooled(run):
    fs.optimize(lambda p: math.cos(p["x"]), SPACE, out="other", trials=4, quiet=True)
    runs = fs.open_runs("run", "other")
    assert runs.table()["run"].tolist() == ["run"] * 4 + ["other"]
    assert runs.table("scores")["split"].nunique() == 2
    assert "2 runs" in Path(runs.report()).read_text()
    done = CliRunner().invoke(app, ["predict", "run", "new.csv"])
    assert "run of a function" in str(done.exception)
