"""One conformance suite, which every registered model has to pass, and checks of single models."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier

import faultsearch as fs
from faultsearch.models import MODELS, Shape, load_model
from faultsearch.models.layers import CausalConvolution, Dropout, Noise
from faultsearch.models.recurrent import LastGru, LastLstm
from faultsearch.models.transformer_lstm import SelfAttention
from faultsearch.search.records import SearchId
from faultsearch.serving.bundle import Bundle

from support.workers import DEVICES, at, evaluate, scored_of, worker_for
from support.workspace import SMALL_MODELS, blobs, table_recipe, write_hums, write_yaml


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


def easy_recipe(name, folder):
    """Classes that the model can tell apart: a table, or tones if it reads only signals."""
    if "features" in load_model(name).inputs:
        return table_recipe(folder)
    write_hums(folder / "data", 5)
    return write_yaml(folder / "hums.yaml", folder="data", recordings={"window": 256})


def small_worker(name, folder, device="cpu", **training):
    model = {"name": name, "untuned": SMALL_MODELS.get(name, {})}
    return worker_for(model, easy_recipe(name, folder), device, folds=1, **training)


@pytest.mark.parametrize("params", [0.0, 1.0, None], ids=["lowest", "highest", "untuned"])
def test_trains_at_the_ends_of_its_space_and_repeats_itself(name, params, tmp_path):
    worker = small_worker(name, tmp_path, epochs=1)
    resolved = worker.trainers[name].resolved
    is_untuned, params = (
        params is None,
        resolved.untuned if params is None else at(resolved, params),
    )
    first, again = (evaluate(worker, SearchId(name, "o", 0), params) for _ in range(2))
    assert first.status == "ok", first.error
    assert first.loss == again.loss
    if is_untuned and name not in ("knn", "resnet-svm"):  # these draw nothing
        assert evaluate(worker, SearchId(name, "o", 1), params).loss != first.loss


@pytest.mark.parametrize("device", DEVICES)
def test_learns_and_its_bundle_gives_the_scored_predictions(name, device, tmp_path):
    worker = small_worker(name, tmp_path, device, final_epochs=15, batch_size=16)
    resolved = worker.trainers[name].resolved
    params = at(resolved, 0.15) | {"lr": 0.01} if "lr" in resolved.model.space else resolved.untuned
    outcome = evaluate(worker, SearchId(name, "o", 0), params, final=True)
    # Classes three deviations apart can be told apart 91% of the time.
    assert scored_of(outcome).metrics["accuracy"] > 0.75
    bundle = Bundle.from_bytes(worker.run.read(scored_of(outcome).bundle), "bundle")
    found = bundle.probabilities(worker.dataset.inputs(resolved.input.kind)[worker.split.test])
    stored = pd.read_parquet(f"run/{scored_of(outcome).predictions}").filter(regex="^p_")
    assert_allclose(found, stored, atol=1e-6 if device == "cpu" else 1e-2)
    assert_allclose(found.sum(axis=1), 1)


def test_takes_a_raw_signal_or_says_that_it_does_not(name, tmp_path):
    rig = {"bearings_per_class": 4, "recordings_per_bearing": 1, "seconds": 0.1, "window": 250}
    recipe = write_yaml(tmp_path / "rig.yaml", rig=rig)
    if "signal" not in load_model(name).inputs:
        with pytest.raises(fs.InputError, match="does not take"):
            worker_for(name, recipe, kind="signal")
    elif load_model(name).reads_waveform:
        assert worker_for(name, recipe).trainers[name].resolved.shape == (250, 1, 4, 12_000)
        with pytest.raises(fs.InputError, match="is to read signals"):
            worker_for(name, table_recipe(tmp_path))
    else:
        worker = worker_for(name, recipe, kind="signal", final_epochs=2)
        outcome = evaluate(
            worker, SearchId(name, "o", 0), at(worker.trainers[name].resolved, 0), final=True
        )
        assert outcome.status == "ok", outcome.error
        bundle = Bundle.from_bytes(worker.run.read(scored_of(outcome).bundle), "bundle")
        assert (bundle.manifest.shape[:3], len(bundle.members)) == ((32, 8, 4), 3)


def test_the_forest_predicts_as_scikit_learns_does():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 5, 1)).round(1).astype(np.float32), rng.integers(3, size=200)
    forest = load_model("forest")(load_model("forest").untuned, Shape(5, 1, 3))
    forest.fit(x[:150], y[:150], np.array([1.0, 2.0, 3.0]), seed=4)
    peer = RandomForestClassifier(random_state=4)
    votes = 100 * peer.fit(x[:150, :, 0], y[:150]).predict_proba(x[150:, :, 0])
    assert_allclose(
        forest.probabilities(x[150:]), (votes + np.bincount(y[:150]) / 150) / 101, atol=1e-6
    )


def test_the_forests_loss_is_comparable_where_a_class_is_rare(tmp_path):
    table = blobs(4000, classes=2).assign(a=lambda t: t["a"] - 1.5 * (t.index % 2))
    table = table[(table["label"] == "class0") | (table.index % 20 == 1)]
    worker = worker_for("forest", table_recipe(tmp_path, table))
    # Under even class weights, knowing nothing gives log 2.
    assert evaluate(worker, SearchId("forest", "o", 0), {}).loss < 0.9 * np.log(2)


def test_attention_equals_torchs_own_where_that_applies():
    ours, peer = SelfAttention(4, 16), torch.nn.MultiheadAttention(64, 4, batch_first=True)
    projections = (ours.query, ours.key, ours.value)
    peer.in_proj_weight.data = torch.cat([each.weight for each in projections])
    peer.in_proj_bias.data = torch.cat([each.bias for each in projections])
    peer.out_proj.load_state_dict(ours.output.state_dict())
    x = torch.randn(3, 9, 64)
    torch.testing.assert_close(ours(x), peer(x, x, x)[0])


def test_the_convolution_never_looks_ahead():
    layer, x = CausalConvolution(1, 8).eval(), torch.randn(2, 9, 1)
    changed = torch.cat([x[:, :5], x[:, 5:] + 9], dim=1)
    torch.testing.assert_close(layer(x)[:, :5], layer(changed)[:, :5])
    assert not torch.equal(layer(x)[:, 5], layer(changed)[:, 5])


def test_the_convolution_equals_torchs_own():
    layer, x = CausalConvolution(3, 8), torch.randn(4, 9, 3)
    expected = layer.norm(layer.convolution(torch.nn.functional.pad(x.mT, (2, 0)))).relu().mT
    torch.testing.assert_close(layer(x), expected)


@pytest.mark.parametrize("steps", [1, 7])
@pytest.mark.parametrize("from_data", [True, False])
@pytest.mark.parametrize(
    "build", [LastLstm, LastGru, lambda *sizes: LastLstm(*sizes, bidirectional=True)]
)
def test_the_recurrent_passes_and_their_gradients_equal_torchs_own(build, from_data, steps):
    layer = build(3, 5, Shape(steps, 3, 2)).double()
    x = torch.randn(4, steps, 3, dtype=torch.double, requires_grad=not from_data)
    wanted = [*layer.parameters()] + [x] * (not from_data)
    ours, torchs = layer.train()(x), layer.eval()(x)
    torch.testing.assert_close(ours, torchs)
    slopes = torch.randn_like(ours)
    torch.testing.assert_close(*(torch.autograd.grad(y, wanted, slopes) for y in (ours, torchs)))


def test_dropout_and_noise_differ_from_step_to_step():
    dropout, noise, ones = Dropout(0.5), Noise(0.1), torch.ones(64, 16)
    drops = torch.stack([dropout(ones) == 0 for _ in range(400)]).float()
    assert ((drops.mean(0) - 0.5).abs() < 0.15).all()  # six deviations
    assert (noise(ones) - noise(ones)).std() == pytest.approx(0.1 * 2**0.5, rel=0.15)


def test_a_subclass_with_other_layers_is_neither_stacked_nor_replayed():
    class Wider(load_model("mlp")):
        untuned = load_model("mlp").untuned | {"units": 256}

    class Other(Wider):
        def forward(self, x):
            return super().forward(x.abs())

    assert (bool(Wider.stack), Wider.static) == (True, True)
    assert (Other.stack, Other.static) == (None, False)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.25)(torch.ones(100_000))
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    assert Dropout(0.25).eval()(torch.ones(9)).tolist() == [1] * 9
