"""A function with steps: it is paused at rungs, and goes on from what it has kept."""

import random
import shutil
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import faultsearch as fs
from faultsearch.cli import app

from support.workspace import results

pytestmark = pytest.mark.usefixtures("in_process")
RUNGS = [2, 8, 32]


def optimize(objective, **options):
    usual = {"out": "run", "trials": 28, "steps": 32, "quiet": True, "set": {"report": False}}
    return fs.optimize(objective, {"x": fs.Float(-5, 5)}, **usual | options)


def note(*words):
    """In a file, which is no part of the objective's hash."""
    with Path("steps.txt").open("a") as file:
        print(*words, file=file)


def noted():
    lines = Path("steps.txt").read_text().splitlines()
    Path("steps.txt").unlink()
    return [tuple(map(int, line.split())) for line in lines]


def walk(params, trial):
    """Draws from both global generators, to set up and in each step."""
    position = trial.state or params["x"] + random.random()
    np.random.rand()
    for step in trial.steps:
        if Path("stop").exists() and len(Path("steps.txt").read_text().splitlines()) == 61:
            raise KeyboardInterrupt
        position += (2 - position) / 10 + np.random.normal(0, 0.05) + random.gauss(0, 0.05)
        note(trial.number, step)
        print("step", step)
        trial.report(abs(position - 2) + 1 / (step + 1))
    trial.keep(position)


@pytest.mark.parametrize("optimizer", ["scout", "fox", "tpe"])
def test_no_step_is_run_twice_and_pausing_changes_no_curve(optimizer):
    run = optimize(walk, optimizer=optimizer)
    trials, best = run.trials, run.table()["trial"][0]
    assert sorted(noted()) == [(t, s) for t, n in enumerate(trials["epochs"]) for s in range(n)]
    (legs,) = run.snapshot().history.results.values()
    assert sorted(legs) == [(t, r) for t, n in enumerate(trials["epochs"]) for r in RUNGS if r <= n]
    assert set(trials["epochs"]) <= set(RUNGS)
    assert trials["epochs"].sum() < 28 * 32 / 4
    assert list(trials["status"] == "ok") == list(trials["epochs"] == 32)
    assert (trials["loss"].idxmin(), trials["epochs"][best]) == (best, 32)

    settings = {"early_stopping": False, "report": False}
    whole = optimize(walk, out="whole", start=[run.best], trials=1, set=settings)
    curve = run.table("curves").query("trial == @best")["loss"]
    assert list(curve) == list(whole.table("curves")["loss"])
    assert run.best_state() == whole.best_state()
    assert [f"step {n}" for n in range(32)] == run.logs(trial=best).splitlines()[2:]
    assert not Path("run/checkpoints").exists()


@pytest.mark.parametrize("keeps_checkpoints", [True, False])
def test_an_interrupted_run_ends_the_same_even_without_its_checkpoints(keeps_checkpoints):
    optimize(walk, out="unbroken")
    unbroken = Counter(noted())
    Path("stop").touch()
    Path("steps.txt").touch()
    with pytest.raises(KeyboardInterrupt):
        optimize(walk)
    Path("stop").unlink()
    if not keeps_checkpoints:
        shutil.rmtree("run/checkpoints")
    optimize(walk)
    assert_frame_equal(results("run"), results("unbroken"), check_exact=True)
    repeated = {number for number, _ in Counter(noted()) - unbroken}
    assert (len(repeated) <= 1) is keeps_checkpoints


def test_one_that_never_asks_for_its_state_starts_again():
    def forgetful(params, trial):
        count = 0
        for step in trial.steps:
            assert step == count
            count += 1
            trial.report(abs(params["x"]) + 1 / count)
        trial.keep(count)

    run = optimize(forgetful)
    assert set(run.trials["status"]) == {"ok", "paused"}
    assert run.best_state() == 32


def test_one_that_keeps_only_its_best_step_goes_on_from_there():
    def overfitting(params, trial):
        best, last = trial.state or (np.inf, -1)
        for step in trial.steps:
            assert step == last + 1
            loss, last = abs(params["x"]) + abs(step - 3), step
            if loss < best:
                trial.keep((best := loss, step))
            trial.report(loss)

    run = optimize(overfitting)
    assert run.best_state() == (abs(run.best["x"]), 3)
    curve = run.table("curves").query(f"trial == {run.table()['trial'][0]}")["loss"]
    assert list(curve) == [abs(run.best["x"]) + abs(step - 3) for step in range(32)]


def test_one_that_leaves_its_loop_is_complete_and_a_callback_is_paused():
    def converging(params, trial):
        for step in range(32):
            trial.report(abs(params["x"]) + 1 / (step + 1))
            if step == 11:
                return

    trials = optimize(converging).trials
    assert set(zip(trials["status"], trials["epochs"], strict=True)) == {
        ("paused", 2),
        ("paused", 8),
        ("ok", 12),
    }


def test_a_callback_that_goes_on_from_its_state_is_ended_at_the_last_step():
    def endless(params, trial):
        count = trial.state or 0
        while count < 100:
            trial.report(abs(params["x"]) + 1 / (count := count + 1))
            trial.keep(count)

    run = optimize(endless)
    assert (sorted(set(run.trials["epochs"])), run.best_state()) == (RUNGS, 32)


def test_one_that_fails_at_a_later_rung_keeps_its_curve_and_is_no_longer_the_best(capsys):
    def fragile(params, trial):
        for step in trial.steps:
            if trial.number == 0 and step == 10:
                raise ValueError("broken")
            trial.report(abs(params["x"]) + 1)

    run = optimize(fragile, start=[{"x": 0.0}], trials=4, quiet=False)
    assert (run.trials["status"][0], run.trials["epochs"][0]) == ("failed", 8)
    assert len(run.table("curves").query("trial == 0")) == 8
    last = [line for line in capsys.readouterr().err.splitlines() if " gone" in line][-1]
    assert f"best loss {abs(run.best['x']) + 1:.4g}" in last


def test_one_that_reports_seldom_is_paused_only_once_it_has():
    def seldom(params, trial):
        count = trial.state or 0
        for step in trial.steps:
            assert step == count
            if (count := count + 1) % 8 == 0:
                trial.report(abs(params["x"]) + 1 / count)
        trial.keep(count)

    run = optimize(seldom)
    assert set(run.trials["status"]) == {"ok", "paused"}
    assert (run.trials["epochs"].min(), run.best_state()) == (1, 32)


def test_equal_losses_do_not_take_every_candidate_to_the_end():
    def saturated(params, trial):
        for _ in trial.steps:
            trial.report(0 * params["x"])

    run = optimize(saturated)
    assert run.trials["status"][run.table()["trial"][0]] == "ok"
    assert (run.trials["status"] == "ok").sum() <= 3


def test_the_winner_is_not_the_fastest_starter():
    """At the first rung the loss is least at x = -0.6, which ends on 1.6^2. The best ends on 0."""

    def crossing(params, trial):
        for step in trial.steps:
            share = np.log(step + 1) / np.log(32)
            trial.report((params["x"] - (2 * share - 1)) ** 2 + 8 * (1 - share))

    for seed in range(3):
        run = optimize(crossing, trials=84, seed=seed, out=str(seed))
        assert run.table()["loss"][0] < 1.6**2 / 2


def test_the_candidates_to_start_with_train_to_the_end_however_they_begin():
    trials = optimize(walk, start=[{"x": -5.0}]).trials
    assert (trials["param_x"][0], trials["epochs"][0]) == (-5, 32)


def test_a_trial_that_failed_at_a_later_rung_is_retried_from_the_one_before():
    def fragile(params, trial):
        if trial.state and trial.number == 0 and not Path("mended").exists():
            raise ValueError("broken")
        walk(params, trial)

    trials = optimize(fragile, start=[{"x": 1.0}]).trials
    assert (trials["status"][0], trials["error"][0]) == ("failed", "ValueError: broken")
    Path("mended").touch()
    trials = optimize(fragile, start=[{"x": 1.0}], retry=True).trials
    assert (trials["status"][0], trials["epochs"][0], len(trials)) == ("ok", 32, 28)


def test_when_time_is_up_a_paused_trial_wins_with_its_state():
    def slow(params, trial):
        count = trial.state or 0
        for _ in trial.steps:
            time.sleep(0.002)
            trial.report(abs(params["x"]) + 1 / (count := count + 1))
        trial.keep(count)

    run = optimize(slow, trials=None, steps=2000, time=1.5)
    assert set(run.trials["status"]) == {"paused"}
    assert run.best_state() == run.trials["epochs"][run.trials["loss"].idxmin()]
    report = Path(run.report()).read_text()
    assert f"best trial paused after {run.best_state()} steps" in report
    assert f"{len(run.trials)} paused, 0 failed" in report
    status = CliRunner().invoke(app, ["status", "run"]).output
    assert f"{len(run.trials)} trials done\n" in status
    assert "budget" not in status


def test_a_run_that_grows_goes_on_from_its_paused_trials():
    before = optimize(walk).trials
    noted()
    after = optimize(walk, population=20, trials=60).trials
    assert len(after) == 60
    assert list(after["param_x"][:28]) == list(before["param_x"])
    assert (after["epochs"][:28] >= before["epochs"]).all()
    assert not {number for number, _ in noted()} & set(before.query("status == 'ok'")["trial"])
