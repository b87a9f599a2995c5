"""Whole classification runs that grow."""

import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import faultsearch as fs
from faultsearch.training.step import Learner

from support.workspace import blobs, toy

pytestmark = pytest.mark.usefixtures("in_process")
KEYS = ["model", "optimizer", "seed", "trial"]


def fit(changes=None, **options):
    changes = {"report": False, "training": {"final_epochs": 20, "rungs": False}} | (changes or {})
    return fs.fit(blobs(), out="run", set=changes, quiet=True, **options)


def test_a_population_of_8_grows_to_32_with_another_optimizer_model_and_seed(monkeypatch):
    monkeypatch.setenv("TOY_LOG", "fits")
    before = fit(
        {"models": [toy()], "refit": False}, optimizer="fox", population=8, trials=24
    ).trials
    more = {"optimizer": ["fox", "rbso-mrfo"], "population": 32, "trials": 96, "repeats": 2}
    run = fit({"models": [toy(), "mlp"], "refit": False, "report": True}, **more)
    assert_frame_equal(before[KEYS].merge(run.trials)[before.columns], before)
    assert run.trials.groupby(KEYS[:3]).size().tolist() == [96] * 8
    assert run.trials.groupby([*KEYS[:3], "generation"]).size().max() == 32
    assert len(run.table()) == 8 + 2
    # Each candidate once for each seed that has it, and each distinct winner once more.
    own = run.trials.dropna(subset="param_x").drop_duplicates(["seed", "param_x"])
    winners = run.table("winners").dropna(subset="param_x")[["seed", "param_x"]]
    first = (0, before["param_x"][before["loss"].idxmin()])
    finals = [x for _, x in {first, *winners.itertuples(index=False, name=None)}]
    fits = Counter(float(line.split()[0]) for line in Path("fits").read_text().splitlines())
    assert fits == Counter([*own["param_x"], *finals])
    # A stack that two searches share is trained once too.
    shared = run.trials.query("model == 'mlp' and generation == 0")["shared_from"]
    assert shared.notna().sum() == 2 * 32
    assert "Optimizers ranked" in Path("run/report.html").read_text()


def test_predict_keeps_its_model_until_the_extension_has_finished(monkeypatch, capsys):
    run = fit(model="mlp", trials=2)
    before, table = run.predict(blobs()), run.table()
    epoch = Learner.epoch

    def stopped_in_the_final_fit(learner, shuffler):
        if isinstance(learner.module, fs.models.Model):
            raise KeyboardInterrupt
        return epoch(learner, shuffler)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Learner, "epoch", stopped_in_the_final_fit) or fit(model="mlp", trials=40)
    assert len(run.trials) == 40
    assert_frame_equal(run.predict(blobs()), before)
    assert "being extended" in capsys.readouterr().err
    assert run.table("progress")["final_fit"].tolist() == ["pending", "ok"]
    assert fit(model="mlp", trials=40).table()["validation_loss"][0] < table["validation_loss"][0]
    assert not run.predict(blobs()).equals(before)


def test_a_final_fit_that_the_clock_cut_short_is_done_again_with_more_time(monkeypatch):
    now, epoch = [time.time()], Learner.epoch
    monkeypatch.setattr(time, "time", lambda: now[0])
    monkeypatch.setattr(
        Learner, "epoch", lambda *given: now.append(now.pop() + 50) or epoch(*given)
    )
    model = {"models": [{"name": "mlp", "optimizers": [], "untuned": {"lr": 0.003}}]}
    found = [
        fit(model, time=seconds).table("costs")["final_epochs"][0] for seconds in (40, 40, None)
    ]
    assert found == [1, 1, 20]
    assert fs.open_run("run").table("winners")["deployed_bundle"].notna()[0]


def test_a_changed_helper_module_refuses_the_run_and_a_fix_reruns_what_failed(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("guarded.py").write_text(
        "from support.toy_models import Toy\nimport guarded_helper\n"
        "class Mine(Toy):\n    def fit(self, *given):\n"
        "        guarded_helper.check(self.params['x'])\n        super().fit(*given)"
    )
    Path("guarded_helper.py").write_text("def check(x):\n    assert x < 0.5")
    options = {"model": "guarded:Mine", "optimizer": "random", "trials": 8}
    run = fit(**options)
    assert "AssertionError: assert x < 0.5 (guarded_helper.py, line 2)" in set(run.trials["error"])
    Path("guarded_helper.py").write_text("def check(x):\n    pass")
    del sys.modules["guarded"], sys.modules["guarded_helper"]
    with pytest.raises(fs.InputError, match="'guarded_helper' has changed"):
        fit(**options)
    assert set(fit(**options, retry=True).trials["status"]) == {"ok"}


def test_start_fills_in_a_models_untuned_values_and_goes_before_its_own_first_candidates():
    start = [{"units": 5}, {"family": "linear", "penalty": 7}]
    trials = fit(model=["mlp", "auto"], trials=2, population=1, start=start).trials
    assert trials.loc[0, ["param_units", "param_dropout", "param_lr"]].tolist() == [5, 0.1, 1e-4]
    assert trials.query("model == 'auto'")["param_family"].tolist() == ["linear", "extra-trees"]


def test_a_model_that_fails_does_not_hold_back_the_others_and_can_be_dropped():
    fit(model="knn", trials=2)
    broken = {"name": "mlp", "space": {"dropout": [1.5]}}
    with pytest.raises(fs.FaultsearchError, match="dropout must be"):
        fit({"models": ["tree", "knn", broken]}, trials=2)
    table = fs.open_run("run").table().query("model != 'forest'")
    assert table["model"].tolist() == ["tree", "knn"]
    assert table["validation_loss"].is_monotonic_increasing
    with pytest.raises(fs.InputError, match="'mlp' has no finished final fit"):
        fs.open_run("run").model("mlp")
    assert fit(model=["tree", "knn"], trials=2).state == "finished"


def test_new_choices_must_hold_the_value_of_before_and_a_new_range_need_not():
    def with_space(**space):
        return fit({"models": [{"name": "mlp", "space": space}]}, trials=4 + 2 * len(space))

    with_space()
    with pytest.raises(fs.InputError, match="no longer holds its trial 0"):
        with_space(batch_size=[16, 32])
    run = with_space(batch_size=[16, 128], weight_decay={"low": 1e-6, "high": 0.1, "log": True})
    assert run.trials["param_weight_decay"].notna().tolist() == [False] * 4 + [True] * 4


def test_changed_code_is_refused_as_a_module_until_its_final_fit_is_done_again(monkeypatch):
    source = """
from torch import nn
import faultsearch as fs
from faultsearch.models.network import Network

class Net(Network):
    space = {"lr": fs.Float(0.01, 0.1)}

    def __init__(self, params, shape):
        super().__init__(params, shape)
        self.layers = nn.Sequential(nn.Linear(shape.steps, 8), nn.ReLU(), nn.Linear(8, 3))

    def forward(self, x):
        return self.layers(x.flatten(1))

    def training_loss(self, x, y, class_weights):
        self.criterion = nn.CrossEntropyLoss(class_weights)
        return self.criterion(self(x), y)
"""
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("changing.py").write_text(source)
    run = fit(model="changing:Net", trials=2)
    run.model()
    Path("changing.py").write_text(source.replace("ReLU", "Sigmoid"))
    del sys.modules["changing"]
    with pytest.raises(fs.InputError, match="has changed since it was trained"):
        run.model()
    module = (run := fit(model="changing:Net", trials=2, retry=True)).model().double()
    expected = run.predict(blobs()).filter(regex="^p_")
    assert_allclose(module(module.inputs(blobs())).softmax(1).detach(), expected, atol=1e-5)
