"""A task that is one folder and one line gets all that the engine has."""

from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import faultsearch as fs
from faultsearch.tasks import TASKS

from support.workspace import results, write_yaml


@pytest.fixture
def job(monkeypatch):
    monkeypatch.setitem(TASKS, "guess", "support.toy_task")
    return write_yaml(
        Path("job.yaml"), task="guess", target=7, optimizers=["scout", "fox"], trials=28
    )


def test_it_runs_grows_reports_and_guards_its_own_keys(job):
    fs.run(job, out="run", set={"workers": 0}, quiet=True)
    run = fs.run(job, out="run", set={"workers": 0, "repeats": 2, "trials": 56}, quiet=True)
    assert run.best["guess"] == pytest.approx(7, abs=0.05)
    assert list(run.table("comparison")["trials"]) == [56] * 4
    assert (run.trials["miss"] == run.trials["param_guess"] - 7).all()
    assert "Convergence by trials" in Path("run/report.html").read_text()
    with pytest.raises(fs.InputError, match=r"'target' is 8\.0, but"):
        fs.run(job, out="run", set={"target": 8, "repeats": 2, "trials": 56})


@pytest.mark.ray
def test_it_gives_the_same_trials_on_ray(job):
    for workers in (0, 2):
        fs.run(job, out=f"run{workers}", set={"workers": workers}, quiet=True)
    assert_frame_equal(results("run0"), results("run2"), check_exact=True)
