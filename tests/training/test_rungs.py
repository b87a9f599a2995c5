"""Networks that pause at rungs, and the training that a search with rungs can choose."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from torch import nn

import faultsearch as fs
from faultsearch.models import MODELS, load_model
from faultsearch.models.mlp import Mlp
from faultsearch.process import borrowed_process
from faultsearch.search.packs import Candidate, Pack
from faultsearch.search.records import SearchId
from faultsearch.specs.space import plain
from faultsearch.tasks.classify.job import ClassifyJob
from faultsearch.tasks.classify.problems import problem_of
from faultsearch.tasks.classify.resolution import resolve_models
from faultsearch.training.step import Learner

from support.workers import evaluate, worker_for
from support.workspace import blobs, results, table_recipe, write_yaml

NETWORKS = [name for name in MODELS if name != "resnet-svm" and load_model(name).training_space]
PARAMS = {"units": 8, "dropout": 0.0, "lr": 0.01, "weight_decay": 0.1}


def rig_recipe(folder):
    rig = {"bearings_per_class": 4, "recordings_per_bearing": 1, "seconds": 0.3}
    return write_yaml(folder / "rig.yaml", rig=rig | {"features": ["general"]})


def climb(worker, search, params, rungs):
    outcomes = [None]
    with borrowed_process(1):
        for steps in rungs:
            candidate = Candidate(0, 0, params, 0, steps, outcomes[-1])
            outcomes += worker.evaluate(Pack(search, (candidate,), rungs=rungs))
    return outcomes[1:]


@pytest.mark.parametrize("schedule", ["plateau", "cosine"])
def test_pausing_changes_nothing_in_a_network_that_draws_nothing(tmp_path, schedule):
    training = {"epochs": 2, "final_epochs": 40, "final_plateau": 1, "batch_size": 16}
    worker, search = (
        worker_for("lstm", table_recipe(tmp_path), folds=2, **training),
        SearchId("lstm", "o", 0),
    )
    params = PARAMS | {"schedule": schedule, "lr": 0.1}
    first, second, last = climb(worker, search, params, (2, 5, 40))
    assert [(o.status, o.checkpoint_steps) for o in (first, second)] == [
        ("paused", 2),
        ("paused", 5),
    ]
    assert last.status == "ok"
    assert last.curves == evaluate(worker, search, params, final=True).curves


def test_a_cosine_schedule_falls_to_nothing_over_a_fifth_of_the_most_epochs(tmp_path, monkeypatch):
    rates, epoch = [], Learner.epoch
    monkeypatch.setattr(Learner, "epoch", lambda me, s: rates.append(me.rates[0]) or epoch(me, s))
    worker = worker_for("lstm", table_recipe(tmp_path), folds=1, epochs=2, final_epochs=20)
    climb(worker, SearchId("lstm", "o", 0), PARAMS | {"schedule": "cosine"}, (2, 20))
    assert_allclose(rates, [0.01, 0.005 * (1 + 0.5**0.5), 0.005, 0.005 * (1 - 0.5**0.5)])


@pytest.mark.parametrize("name", NETWORKS)
def test_a_networks_search_begins_with_its_untuned_values_and_covers_its_training(name, tmp_path):
    worker = worker_for(name, rig_recipe(tmp_path), batch_size=48, rungs=True)
    resolved = worker.trainers[name].resolved
    (first,) = problem_of(name, resolved, worker.job, worker.split).first
    assert first.items() >= {n: v for n, v in resolved.model.untuned.items() if n in first}.items()
    assert first.items() >= {"schedule": "plateau", "weight_decay": 0, "batch_size": 48}.items()
    assert ("augmentation" in first) == (resolved.input.kind == "signal")


@pytest.mark.parametrize("name", [n for n in MODELS if n not in (*NETWORKS, "resnet-svm")])
def test_any_other_models_search_begins_with_its_untuned_values(name, tmp_path):
    job = ClassifyJob(name="j", dataset="d", models=[name])
    resolved = resolve_models(job, fs.prepare(rig_recipe(tmp_path)).manifest)[name]
    first, *_ = problem_of(name, resolved, job, SimpleNamespace(folds=[])).first
    assert plain(first).items() <= resolved.untuned.items()


@pytest.mark.parametrize(("sizes", "expected"), [(32, [(32, 1e-3)]), ([16, 32], [])])
def test_the_untuned_candidate_takes_a_value_that_the_job_fixes(sizes, expected, tmp_path):
    models = [{"name": "gru-tcn", "space": {"batch_size": sizes}}]
    job = ClassifyJob(name="j", dataset="d", models=models)
    resolved = resolve_models(job, fs.prepare(table_recipe(tmp_path)).manifest)["gru-tcn"]
    first = problem_of("gru-tcn", resolved, job, SimpleNamespace(folds=[])).first
    assert [(each["batch_size"], each["lr"]) for each in first] == expected


def test_augmentation_changes_the_rows_that_are_trained_on_and_no_others(tmp_path):
    worker = worker_for("mlp", rig_recipe(tmp_path), kind="signal", folds=1, epochs=1)
    frozen = PARAMS | {"lr": 1e-12, "augmentation": 1.0}
    seen = []
    with nn.modules.module.register_module_forward_pre_hook(
        lambda module, x: seen.append((module.training, x[0])) if hasattr(module, "head") else None
    ):
        evaluate(worker, SearchId("mlp", "o", 0), frozen)
    ((rows, validation),) = worker.trainers["mlp"].rows
    assert not any((x[0] == rows.x).flatten(1).all(1).any() for training, x in seen if training)
    assert [x.equal(validation.x) for training, x in seen if not training] == [True]


class Own(Mlp):
    space = Mlp.space | {"schedule": fs.Choice(["a", "b"]), "augmentation": fs.Int(5, 9)}

    def __init__(self, params, shape):
        super().__init__(params, shape)
        self.own = params["schedule"], params["augmentation"]


def test_a_network_keeps_its_own_space_and_its_own_meaning_of_a_name(in_process):
    trials = fit(model=f"{__name__}:Own", trials=4).trials
    assert set(trials["status"]) <= {"ok", "paused"}
    assert set(trials.filter(like="param_")) == {f"param_{name}" for name in Own.space}


def fit(out="run", changes=None, **options):
    changes = {"report": False, "refit": False, "training": {"final_epochs": 40}} | (changes or {})
    return fs.fit(blobs(), out=out, set=changes, quiet=True, **options)


def test_the_winner_is_not_trained_again_and_lost_checkpoints_change_nothing(
    in_process, monkeypatch
):
    epochs, epoch, limit = [], Learner.epoch, np.inf

    def counted(learner, shuffler):
        if len(epochs) == limit:
            raise KeyboardInterrupt
        epochs.append(1)
        return epoch(learner, shuffler)

    monkeypatch.setattr(Learner, "epoch", counted)
    options = {"model": "lstm", "trials": 8, "changes": {"split.folds": 1}}
    run = fit("unbroken", **options)
    assert len(epochs) == run.trials["epochs"].sum()
    curves = run.table("curves").query(f"trial == {run.trials['loss'].idxmin()}")
    final, searched = (list(curves.query(each)["validation_loss"]) for each in ("final", "~final"))
    assert final == searched

    limit = 2 * len(epochs) - 3
    with pytest.raises(KeyboardInterrupt):
        fit(**options)
    shutil.rmtree(Path("run/checkpoints"))
    limit = np.inf
    assert_frame_equal(fit(**options).table(), run.table())
    assert_frame_equal(results("run"), results("unbroken"), check_exact=True)


@pytest.mark.parametrize(
    "changes",
    [{"training.rungs": False}, {"training.early_stopping": False}, {"protocol": "paper"}],
)
def test_without_rungs_each_candidate_has_six_epochs_in_the_papers_space(in_process, changes):
    trials = fit(model="mlp", trials=4, changes=changes).trials
    assert set(trials["epochs"]) == {6}
    assert list(trials.filter(like="param_")) == ["param_units", "param_dropout", "param_lr"]


def test_a_run_that_began_without_rungs_goes_on_without_them(in_process):
    fit(model="mlp", trials=2, changes={"training.rungs": False})
    assert list(fit(model="mlp", trials=4).trials["epochs"]) == [6] * 4
    with pytest.raises(fs.InputError, match=r"'training\.rungs' is"):
        fit(model="mlp", trials=4, changes={"training.rungs": True})


class Scheduled(Mlp):
    def make_schedule(self, optimizer, steps):
        return torch.optim.lr_scheduler.OneCycleLR(optimizer, self.params["lr"], steps)


def test_a_network_with_its_own_schedule_runs_all_of_it_for_each_candidate(in_process):
    assert set(fit(model=f"{__name__}:Scheduled", trials=2).trials["status"]) == {"ok"}
    assert set(fs.open_run("run").trials["epochs"]) == {6}
