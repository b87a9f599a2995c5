"""Networks with their own loss, optimizer, schedule and augmentation, and what a job can search."""

from typing import ClassVar

import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.optim import lr_scheduler

import faultsearch as fs
from faultsearch import models
from faultsearch.models import Shape
from faultsearch.models.mlp import Mlp
from faultsearch.search.packs import candidate_seed
from faultsearch.search.records import SearchId

from support.workers import evaluate, evaluate_pack, worker_for
from support.workspace import blobs, table_recipe

PARAMS = {"units": 8, "dropout": 0.0, "lr": 0.05}
SCHEDULES = {
    "epoch": lambda optimizer, steps: lr_scheduler.CosineAnnealingLR(optimizer, steps),
    "batch": lambda optimizer, steps: lr_scheduler.OneCycleLR(optimizer, 0.3, total_steps=steps),
    "plateau": lambda optimizer, _: lr_scheduler.ReduceLROnPlateau(optimizer, "max", patience=0),
}


class Own(Mlp):
    kind: ClassVar = "epoch"

    def augment_batch(self, x, y):
        return 0.9 * x + 0.1 * x.flip(0), 0.9 * nn.functional.one_hot(y, 3) + 0.1 / 3

    def training_loss(self, x, y, class_weights):
        return nn.functional.mse_loss(self(x).softmax(1), y)

    def make_optimizer(self):
        return torch.optim.SGD(self.parameters(), 10 * self.params["lr"], momentum=0.5)

    def make_schedule(self, optimizer, steps):
        return SCHEDULES[self.kind](optimizer, steps)


class Deaf(Mlp):
    def make_optimizer(self):
        return torch.optim.LBFGS(self.parameters(), 0.1, max_iter=2)


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    for model in (Own, Deaf):
        monkeypatch.setitem(models.MODELS, model.__name__, f"{__name__}:{model.__name__}")


@pytest.mark.parametrize("kind", SCHEDULES)
def test_the_hooks_train_as_a_plain_torch_loop_does(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(Own, "kind", kind)
    monkeypatch.setattr(Own, "schedule_interval", "batch" if kind == "batch" else "epoch")
    worker = worker_for("Own", table_recipe(tmp_path), batch_size=64)
    ((train, held),), seed = worker.trainers["Own"].rows, candidate_seed(0, PARAMS)
    torch.manual_seed(seed)
    network, shuffler = Own(PARAMS, Shape(4, 1, 3)), torch.Generator().manual_seed(seed)
    optimizer, expected = network.make_optimizer(), []
    schedule = SCHEDULES[kind](optimizer, 18 if kind == "batch" else 6)
    for _ in range(6):
        for rows in torch.randperm(192, generator=shuffler).split(64):
            optimizer.zero_grad()
            network.training_loss(
                *network.augment_batch(train.x[rows], train.y[rows]), 0
            ).backward()
            optimizer.step()
            if kind == "batch":
                schedule.step()
        expected.append(nn.functional.cross_entropy(network(held.x), held.y).item())
        if kind != "batch":
            schedule.step(*expected[-1:] * (kind == "plateau"))
    (curve,) = evaluate(worker, SearchId("Own", "o", 0), PARAMS).curves
    assert_allclose(curve.validation, expected, rtol=1e-5)
    assert expected[-1] < expected[0]


def test_such_a_network_is_pruned_fitted_deployed_and_exported(in_process):
    changes = {"training": {"batch_size": 32, "final_epochs": 30}, "report": False}
    run = fs.fit(
        blobs(), model="Own", optimizer="random", population=6, trials=18, out="run", set=changes
    )
    assert "pruned" in set(run.trials["status"])
    assert run.table("curves")["final"].any()
    assert run.table("winners")["deployed_bundle"].notna()[0]
    assert run.export("out")["largest_difference"][0] < 1e-5


def test_a_learning_rate_that_its_optimizer_ignores_is_an_error(in_process):
    with pytest.raises(fs.InputError, match="Deaf searches 'lr', which none"):
        fs.fit(blobs(), model="Deaf", trials=2, out="run", set={"training.epochs": 1})


@pytest.mark.parametrize("name", ["mlp", "lstm"])
def test_a_searched_batch_size_is_the_jobs_own_and_each_candidate_has_its_own(tmp_path, name):
    search, recipe = SearchId(name, "o", 0), table_recipe(tmp_path)
    group = [PARAMS | {"batch_size": b, "weight_decay": d} for b in (16, 500) for d in (0, 5.0)]
    together = evaluate_pack(worker_for(name, recipe), search, group)
    for params, outcome in zip(group, together, strict=True):
        alone = evaluate(worker_for(name, recipe, batch_size=7), search, params)
        assert_allclose(outcome.curves[0].validation, alone.curves[0].validation, rtol=1e-4)
        assert outcome.unread is None
    small, small_decayed, whole, whole_decayed = (each.curves[0].validation for each in together)
    # Twelve steps learn more than one does, unless each takes a quarter of the weights away.
    assert small[0] < whole[0]
    assert small[-1] < small_decayed[-1]
    assert whole[-1] < whole_decayed[-1]
