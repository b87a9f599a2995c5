"""`fs.optimize` in the calling process."""

import json
import random
import signal
import sys
import threading
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import FloatDistribution
from pandas.testing import assert_frame_equal
from ruamel.yaml import YAML

import faultsearch as fs
from faultsearch.driver.job_files import build_job
from faultsearch.specs.files import parse_yaml, to_yaml
from faultsearch.tasks.function.objective import space_as_job

from support.workspace import results, write_yaml

pytestmark = pytest.mark.usefixtures("in_process")
SPACE = {"x": fs.Float(-5, 5)}


def optimize(objective, space=SPACE, **options):
    usual = {"out": "run", "trials": 28, "quiet": True, "set": {"report": False}}
    return fs.optimize(objective, space, **usual | options)


def bowl(params):
    return (params["x"] - 2) ** 2


def test_it_proposes_what_ask_and_tell_does():
    optimizer, asked = fs.optimizers.create("fox", SPACE, budget=28, seed=3), []
    while candidates := optimizer.ask():
        asked += candidates
        optimizer.tell(candidates, list(map(bowl, candidates)))
    run = optimize(bowl, optimizer="fox", seed=3)
    assert run.trials["param_x"].tolist() == [each["x"] for each in asked]
    assert (run.best, run.table()["loss"][0]) == (optimizer.best, optimizer.best_loss)


def test_the_highest_of_a_function_is_the_lowest_of_its_negative():
    low, high = optimize(bowl), optimize(lambda p: -bowl(p), mode="max", out="high")
    assert low.best == high.best
    assert high.trials["score"].tolist() == (-low.trials["loss"]).tolist()


def test_draws_repeat_by_seed_and_the_callers_generators_are_left_alone():
    def noisy(params, trial):
        return {"loss": params["x"] + random.random() + np.random.rand(), "own": trial.seed}

    state = random.getstate(), np.random.get_state()[1].tolist()
    one, two = optimize(noisy, repeats=2, trials=4), optimize(noisy, repeats=2, trials=4, out="two")
    assert_frame_equal(results("run"), results("two"), check_exact=True)
    assert one.trials["own"].nunique() == two.trials["loss"].nunique() == 8
    assert (random.getstate(), np.random.get_state()[1].tolist()) == state


def test_a_librarys_own_loop_is_ended_by_its_callback_and_a_returned_value_counts():
    def boosting(params, trial):
        for step in range(6):
            try:
                trial.report(bowl(params) + 1 / (step + 1))
            except Exception:
                pytest.fail("a library would swallow this")
        return {"loss": 100 + bowl(params), "size": 7}

    run = optimize(boosting, optimizer="random")
    pruned = run.trials.query("status == 'pruned'")
    assert 0 < pruned["epochs"].max() < 6
    assert run.table()[["loss", "size"]].iloc[0].tolist() == [100 + bowl(run.best), 7]


def test_a_choice_may_be_any_object():
    seen, choices = [], [Fraction, (64, 32), np.arange(3), float("nan"), None, "nan!"]

    def objective(params):
        seen.append(params["it"])
        return 0 if params["it"] is Fraction else params["fixed"]

    run = optimize(objective, {"it": fs.Choice(choices), "fixed": 3})
    assert sorted(map(repr, seen)) == sorted(map(repr, choices))
    assert run.best == {"it": Fraction, "fixed": 3}
    assert fs.open_run("run").best["it"] == "Fraction"


STEPS = st.sampled_from([None, 1, 2, 5])
DIMENSIONS = st.one_of(
    st.builds(fs.Int, st.just(0), st.integers(0, 9), step=STEPS),
    st.builds(fs.Float, st.sampled_from([1e-7, 1]), st.integers(1, 9), st.booleans(), step=STEPS),
    st.builds(fs.Choice, st.lists(st.sampled_from([1, 1.0, True, None, "no", "1e3"]), min_size=1)),
)


@given(st.dictionaries(st.sampled_from(["a", "low", "x y"]), DIMENSIONS, min_size=1))
def test_a_space_comes_back_from_its_job_file_as_it_was(space):
    values = {"name": "j", "objective": "m:f", "space": space_as_job(space)[0]}
    job = build_job(parse_yaml(to_yaml(build_job(values, [], "")), ""), [], "")
    for name, found in job.search_space().dimensions.items():
        shares = np.linspace(0, 1, 23)
        assert [repr(found.decode(s)) for s in shares] == [
            repr(space[name].decode(s)) for s in shares
        ]


def test_a_run_of_eight_grows_to_thirty_two_with_no_call_repeated():
    calls = []

    def counted(params, trial):
        calls.append((trial.seed, params["x"]))
        return bowl(params)

    before = optimize(counted, population=8, trials=None).trials
    more = {"population": 32, "optimizer": ["scout", "fox"], "repeats": 2, "trials": None}
    after = optimize(counted, {"x": fs.Float(-9, 9)}, **more).trials
    assert_frame_equal(after.head(96), before)
    assert after.groupby(["optimizer", "seed"]).size().tolist() == [384] * 4
    assert len(calls) == len(set(calls)) == after["shared_from"].isna().sum()
    assert (
        len(optimize(counted, {"x": fs.Float(-9, 9)}, **more | {"population": 4}).trials) == 4 * 384
    )


def test_start_takes_parameters_or_an_earlier_run():
    def plane(params):
        return bowl(params) + params["n"]

    space = SPACE | {"n": fs.Int(0, 10)}
    first = optimize(plane, space, start=[{"x": 2, "n": 0}, {"x": -1}], optimizer="random")
    assert first.trials[["param_x", "param_n"]].head(2).to_numpy().tolist() == [[2, 0], [-1, 5]]
    narrow = SPACE | {"n": fs.Int(0, 5)}
    second = optimize(plane, narrow, start=first, out="second", population=6)
    best = first.trials.query("param_n <= 5").nsmallest(3, "loss")
    assert second.trials["param_x"].head(3).tolist() == best["param_x"].tolist()
    optimize(plane, space, start=[{"x": 2, "n": 0}, {"x": -1}], optimizer="random", trials=280)
    assert optimize(plane, narrow, start="run", out="second", population=6).history.starts[1:] == []


@pytest.mark.parametrize(
    ("objective", "space", "options", "message"),
    [
        (lambda trial: 0, SPACE, {}, "takes a dict of parameters first"),
        (lambda a, b, c: 0, SPACE, {}, r"must take \(params\) or"),
        (3, SPACE, {}, "must be a function"),
        ("no.such:thing", SPACE, {}, "Cannot import the objective"),
        (bowl, {"x": (0, 1)}, {}, "must be an fs.Float"),
        (bowl, {}, {}, "'space'"),
        (bowl, {"x": {"low": 0, "high": 1}}, {}, r"Write 0\.0 and 1\.0"),
        (bowl, {"x": [lambda: 1, lambda: 2]}, {}, "would have one name"),
        (bowl, SPACE, {"mode": "maximize"}, "'min' or 'max'"),
        (bowl, SPACE, {"start": {"x": 9}}, "'x': 9 is outside"),
        (bowl, SPACE, {"start": {"y": 0}}, "no parameter 'y'"),
        (bowl, SPACE, {"start": "nowhere"}, "There is no run"),
        (bowl, SPACE, {"gpus_per_trial": 1.5}, "whole number"),
    ],
)
def test_bad_input_is_refused_before_there_is_a_run(objective, space, options, message):
    with pytest.raises(fs.InputError, match=message):
        optimize(objective, space, **options)
    assert not Path("run").exists()


def test_a_mistyped_metric_is_named_at_once_and_can_be_put_right():
    def named(params):
        return {"rmse": bowl(params)}

    with pytest.raises(fs.InputError, match="gives rmse, and no 'loss'"):
        optimize(named)
    assert len(optimize(named, metric="rmse").trials) == 28
    with pytest.raises(fs.InputError, match="'mode' is max, but"):
        optimize(named, metric="rmse", mode="max")


def test_what_cannot_be_sent_to_a_worker_is_named():
    lock = threading.Lock()
    with pytest.raises(fs.InputError, match=r"cannot be sent to a worker.*lock"):
        optimize(lambda params: lock.locked() + params["x"], workers=1)


@pytest.mark.parametrize(
    "reading",
    [
        lambda p: sum(p.values()),
        lambda p: (lambda x, y: x + y)(**p),
        lambda p: {**p}["x"],
        lambda p: p.copy()["x"],
        lambda p: ({"z": 0} | p)["x"],
        lambda p: (p | {"z": 0})["x"],
        lambda p: len(json.dumps(p)),
        lambda p: p.pop("x") + p.get("y"),
    ],
)
def test_every_way_to_read_the_parameters_counts(reading):
    assert optimize(reading, SPACE | {"y": fs.Float(0, 1)}, trials=2).state == "finished"


def test_a_parameter_that_is_only_printed_is_not_read():
    with pytest.raises(fs.InputError, match="searches 'y', which none of its trials read"):
        optimize(lambda p: print(p) or p["x"], SPACE | {"y": fs.Float(0, 1)})


def test_a_job_file_names_a_function_beside_it_and_asks_kubernetes_for_its_gpus(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    Path("beside_a_job.py").write_text("def f(p):\n    import lazily\n    return lazily.g(p['n'])")
    Path("lazily.py").write_text("def g(n):\n    return abs(n - 6)")
    space = {"n": {"low": 0, "high": 10, "step": 2}}
    job = write_yaml(Path("job.yaml"), objective="beside_a_job:f", space=space)
    printed = fs.k8s(job, set={"gpus_per_trial": 4, "workers": 3})
    (group,) = YAML(typ="safe").load(printed)["spec"]["rayClusterSpec"]["workerGroupSpecs"]
    limits = group["template"]["spec"]["containers"][0]["resources"]["limits"]
    assert (group["maxReplicas"], limits["nvidia.com/gpu"]) == (3, 4)
    assert "return abs(n - 6)" in printed
    assert fs.run(job, quiet=True).best == {"n": 6}


def test_a_job_file_cannot_pass_the_names_of_objects_for_the_objects():
    run = optimize(bowl, SPACE | {"kind": int}, trials=4, set={})
    assert "job.yaml --out" not in Path("run/report.html").read_text()
    with pytest.raises(fs.InputError, match="choices of kind are Python objects"):
        fs.run("run/job.yaml", out="again")
    assert run.best["kind"] is int


def test_the_code_of_a_choice_counts_and_more_choices_do_not():
    def space(source, *more):
        exec(source, names := {"__name__": "__main__"})
        return {"f": [names["f"], np, *more]}

    def objective(params):
        return len(params["f"].__name__)

    optimize(objective, space("def f(): return 1"))
    assert len(optimize(objective, space("def f(): return 1", max)).trials) == 3
    with pytest.raises(fs.InputError, match="the choice \"f\" of 'f' has changed"):
        optimize(objective, space("def f(): return 2", max))


def test_a_branch_that_no_trial_takes_may_read_a_parameter(capsys):
    run = optimize(lambda p: p["y"] if p["x"] > 5 else p["x"], SPACE | {"y": fs.Float(0, 1)})
    assert len(run.trials) == 28
    assert "Only a branch that no trial took" in capsys.readouterr().err


def test_sys_exit_fails_only_its_trial():
    trials = optimize(lambda p: p["x"] if p["x"] < 0 else sys.exit("no")).trials
    assert set(trials["error"][trials["param_x"] >= 0]) == {"SystemExit: no"}
    assert set(trials["status"][trials["param_x"] < 0]) == {"ok"}


def test_sys_exit_in_a_signals_handler_stops_the_run():
    before = signal.signal(signal.SIGUSR1, lambda *_: sys.exit(3))
    with pytest.raises(SystemExit):
        optimize(lambda params: signal.raise_signal(signal.SIGUSR1))
    signal.signal(signal.SIGUSR1, before)
    assert fs.open_run("run").state == "stopped"


def test_a_mistyped_parameter_can_be_mended_in_place():
    with pytest.raises(fs.FaultsearchError, match="KeyError: 'x'"):
        optimize(bowl, {"z": SPACE["x"]})
    assert set(optimize(bowl).trials["status"]) == {"ok"}


def test_a_report_takes_the_metric_beside_other_numbers():
    run = optimize(lambda params, trial: trial.report(params["x"], hits=3), trials=2)
    assert run.table("curves")["hits"].tolist() == [3, 3]


@pytest.mark.parametrize(
    "given", [{1, 2}, FloatDistribution(0, 1), [fs.Int(1, 3)], {"inner": fs.Int(1, 3)}]
)
def test_what_was_meant_as_a_range_is_not_taken_for_a_constant(given):
    with pytest.raises(fs.InputError, match=r"'y' (must be an fs\.Float|holds ranges)"):
        optimize(bowl, SPACE | {"y": given})


def test_a_dict_is_a_constant():
    assert optimize(lambda p: p["x"] * p["y"]["a"], SPACE | {"y": {"a": 1}}).best["y"] == {"a": 1}
