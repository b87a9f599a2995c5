"""Functions on a real embedded Ray."""

import ctypes
import os
import signal
import time
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import faultsearch as fs

from support.examples import EXAMPLES, JOB, write_example
from support.workspace import command, finish, results, start, trials_done, wait_until

pytestmark = pytest.mark.ray


@pytest.mark.slow
@pytest.mark.parametrize("name", ["boosting", "loop"])
def test_the_manuals_examples_survive_a_kill_and_agree_on_any_workers(name):
    assert len(EXAMPLES[name].splitlines()) < 30
    script = write_example(name)

    def launch(out, workers):
        env = {"FAULTSEARCH_OUT": out, "FAULTSEARCH_WORKERS": str(workers)}
        return start(script, program="python", cwd=".", env=env)

    finish(launch("unbroken", 0))
    for workers in (0, 2):
        process = launch(out := f"killed{workers}", workers)
        wait_until(lambda out=out: trials_done(out) >= 5)
        os.kill(process.pid, signal.SIGKILL)
        finish(process, -9)
        before = fs.open_run(out).trials
        finish(launch(out, workers))
        assert_frame_equal(results(out), results("unbroken"), check_exact=True)
        assert len(before) < trials_done(out)
        assert before["started"].isin(fs.open_run(out).trials["started"]).all()
        assert "The best" in Path(out, "report.html").read_text()
    if name == "boosting":
        Path("job.yaml").write_text(JOB)
        command("run", "job.yaml", "--out", "job", "--workers", 0, cwd=".")
        assert_frame_equal(results("job"), results("unbroken"), check_exact=True)
        assert "Its budget is spent" in command("run", "job.yaml", "--out", out, cwd=".").stderr


def test_each_failure_leaves_its_output_and_the_line_where_it_was():
    def hang_here():
        time.sleep(99)

    def objective(params):
        print("before", Path("relative.txt").read_text())
        os.write(2, b"from C\n")
        match params["fault"]:
            case "assert":
                assert not params["fault"], ""
            case "segfault":
                ctypes.string_at(0)
            case "hang":
                hang_here()
        return 0

    Path("relative.txt").write_text("the fall")
    space = {"fault": ["none", "assert", "segfault", "hang"]}
    run = fs.optimize(objective, space, out="run", set={"trial_timeout": 3}, quiet=True)
    trials = run.trials.set_index("param_fault")
    for fault, status, trace in [
        ("none", "ok", ""),
        ("assert", "failed", 'assert not params["fault"]'),
        ("segfault", "crashed", "in string_at"),
        ("hang", "timed_out", "in hang_here"),
    ]:
        text = run.logs(trials["trial"][fault])
        assert trials["status"][fault] == status
        assert "before the fall\nfrom C\n" in text
        assert trace in text


def test_a_population_that_is_too_small_for_the_workers_is_pointed_out(capsys):
    from faultsearch.tune import connect  # the engine is also tested without Ray

    with connect(cpus=3):
        for population, is_said in ((2, True), (3, False)):
            options = {"population": population, "trials": 6, "out": str(population), "quiet": True}
            fs.optimize(lambda p: p["x"], {"x": fs.Float(0, 1)}, set={"report": False}, **options)
            said = "room for 3. A 'population' of 12 or more" in capsys.readouterr().err
            assert said == is_said


def test_a_notebooks_traceback_has_its_lines():
    program = """
import linecache, faultsearch as fs
cell = "def objective(params):\\n    assert params['x'] > 1\\n"
linecache.cache["<cell 1>"] = len(cell), None, cell.splitlines(True), "<cell 1>"
exec(compile(cell, "<cell 1>", "exec"))
fs.optimize(objective, {"x": [0, 1]}, out="run", workers=1)
"""
    error = command("-c", program, program="python", cwd=".", status=1).stderr
    assert "AssertionError: assert params['x'] > 1 (<cell 1>, line 2)" in error
    assert "notebook" in command("run", "run/job.yaml", "--out", "run", cwd=".", status=2).stderr


def test_a_worker_has_the_scripts_cached_functions_and_settings(monkeypatch):
    Path("own_settings.py").write_text("DEPTH = 1\nSIZES = {'a': 1}\n")
    monkeypatch.syspath_prepend(Path.cwd())
    script = """
import functools, own_settings, sys
own_settings.DEPTH, own_settings.SIZES["a"] = 20, 300

@functools.cache
def load(n):
    return n and 1000 + load(n - 1)

def objective(params):
    return params["x"] + own_settings.DEPTH + own_settings.SIZES["a"] + load(4) or sys.exit()
"""
    exec(script, names := {"__name__": "__main__"})
    trials = fs.optimize(names["objective"], {"x": [5, -4320]}, out="run", workers=1).trials
    assert trials["loss"].dropna().tolist() == [4325]
    assert trials["error"].dropna().str.startswith("SystemExit").tolist() == [True]
