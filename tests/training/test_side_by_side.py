"""Candidates that share a GPU. On a CPU the same packs train one candidate after another."""

from dataclasses import replace

import pytest
import torch
from numpy.testing import assert_allclose

import faultsearch as fs
from faultsearch.models import load_model
from faultsearch.models.layers import Augmentation
from faultsearch.search.packs import Candidate, Pack
from faultsearch.search.records import SearchId
from faultsearch.training import streams
from faultsearch.training.graphs import Captured

from support.workers import DEVICES, NETWORKS, at, evaluate, outcomes_of, worker_for
from support.workspace import blobs, rig_recipe, table_recipe

RUNGS = (2, 5, 40)


def curves_of(outcome):
    return [curve.validation + curve.train for curve in outcome.curves]


@pytest.mark.gpu
@pytest.mark.parametrize("name", NETWORKS)
def test_a_replayed_step_trains_as_a_plain_one_does(tmp_path, monkeypatch, name):
    worker = worker_for(name, rig_recipe(tmp_path), "cuda", "signal", folds=2, batch_size=16)
    search = SearchId(name, "o", 0)
    params = at(worker.trainers[name].resolved, 0.4) | {"augmentation": 0.5}
    replayed = evaluate(worker, search, params)
    assert (replayed.status, load_model(name).static) == ("ok", True), replayed.output
    monkeypatch.setattr(load_model(name), "static", False)
    assert_allclose(curves_of(replayed), curves_of(evaluate(worker, search, params)), 1e-2)


@pytest.mark.gpu
def test_a_replayed_augmentation_shifts_each_batch_anew():
    x, shifts = torch.arange(10.0, device="cuda").view(1, -1, 1), set()
    shifted, augment, run = x.clone(), Augmentation(0, 0, 0.2), Captured()

    def work():
        for _ in range(200):
            run(lambda: shifted.copy_(augment(x)))
            yield
            shifts.add(shift := int(shifted.argmin()))
            assert shifted.equal(x.roll(shift, 1))

    streams.complete([work()], "cuda")
    assert shifts == {8, 9, 0, 1, 2}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["mlp", "cnn-bilstm"])
def test_each_candidate_ends_as_it_would_alone(tmp_path, monkeypatch, name, device):
    """Whatever its rung and its batches, beside one that diverges, and with a checkpoint lost."""
    monkeypatch.setattr(streams, "MOST_STREAMS", 4)
    training = {"epochs": 2, "final_epochs": 40, "batch_size": 32, "rungs": True}
    worker = worker_for(name, table_recipe(tmp_path), device, folds=2, **training)
    pack = Pack(SearchId(name, "o", 0), (), rungs=RUNGS)
    shares = (0.1, 0.2, 0.3, 0.4, 0.5, 0.7)
    candidates = [Candidate(0, 0, at(worker.trainers[name].resolved, s), 0, 2) for s in shares]
    candidates[1] = replace(candidates[1], params=candidates[1].params | {"lr": 1e30})
    for place, outcome in enumerate(outcomes_of(worker, pack.only(candidates[4:])), 4):
        candidates[place] = replace(candidates[place], steps=5, earlier=outcome)
    alone = outcomes_of(worker, pack.only(candidates))
    candidates[4].earlier.checkpoint = None
    together = outcomes_of(worker, replace(pack.only(candidates), is_concurrent=True))
    assert [each.status for each in together] == ["paused", "diverged", *["paused"] * 4]
    for own, expected in zip(together, alone, strict=True):
        assert_allclose(curves_of(own), curves_of(expected), 0 if device == "cpu" else 1e-3)
    assert [each.epochs for each in together[2:]] == [2, 2, 5, 5]


@pytest.mark.parametrize("device", DEVICES)
def test_a_candidate_that_fails_takes_no_other_with_it(tmp_path, device):
    worker = worker_for("lstm", table_recipe(tmp_path), device, folds=1, epochs=2)
    group = [Candidate(0, 0, {"dropout": rate}, 0) for rate in (0.1, 0.2, 7, 0.3)]
    outcomes = outcomes_of(worker, Pack(SearchId("lstm", "o", 0), group, is_concurrent=True))
    assert [each.status for each in outcomes] == ["ok", "ok", "failed", "ok"]


@pytest.mark.gpu
def test_a_whole_job_trains_its_candidates_side_by_side(monkeypatch):
    running, free_stream = [], streams._free_stream
    monkeypatch.setattr(streams, "_free_stream", lambda r: running.append(len(r)) or free_stream(r))
    run = fs.fit(blobs(), out="run", model="gru-tcn", trials=28, workers=0, quiet=True)
    assert set(run.trials["device"]) == {"cuda"}
    assert max(running) > 2
    new = blobs(seed=1)
    assert (run.predict(new)["predicted"] == new["label"]).mean() > 0.9
