import copy

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from faultsearch import InputError
from faultsearch.search.records import SearchId
from faultsearch.serving.bundle import Bundle
from faultsearch.serving.preprocessing import Scaler
from faultsearch.training import loop
from faultsearch.training.adam import Adam
from faultsearch.training.scoring import classification_metrics

from test_models import worker_for
from workspace import blobs, table_recipe

MLP = SearchId("mlp", "fox", 0)
PARAMS = {"units": 16, "dropout": 0.0, "lr": 0.01}


def test_adam_steps_as_torchs_own():
    ours = torch.nn.Sequential(torch.nn.Conv1d(3, 4, 3), torch.nn.Linear(3, 2))
    theirs, x = copy.deepcopy(ours), torch.randn(8, 5, 3).mT
    adam, peer = Adam(ours.parameters(), 0.05), torch.optim.Adam(theirs.parameters(), 0.05)
    for _ in range(5):
        adam.descend(ours(x).square().mean())
        peer.zero_grad()
        theirs(x).square().mean().backward()
        peer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_fitness_and_saved_weights_are_the_best_epochs(tmp_path):
    table = blobs(200)[lambda t: (t["label"] != "class2") | (t.index % 2 == 0)]
    worker = worker_for("mlp", table_recipe(tmp_path, table), batch_size=8)
    outcome = worker.evaluate(MLP, PARAMS, final=True)
    (curve,) = outcome.curves
    assert outcome.loss == min(curve.validation) < curve.validation[-1]
    assert outcome.epochs == np.argmin(curve.validation) + 1 + 25

    bundle = Bundle.from_bytes(worker.run.read(outcome.scored.bundle), "bundle")
    fold, y = worker.split.folds[0], worker.dataset.labels()
    probabilities = bundle.probabilities(worker.dataset.inputs("features")[fold.validation])
    weights = 1 / np.bincount(y[fold.train])[y[fold.validation]]
    expected = metrics.log_loss(y[fold.validation], probabilities, sample_weight=weights)
    assert outcome.loss == pytest.approx(expected, rel=1e-5)


def test_the_learning_rate_halves_on_a_plateau(tmp_path, monkeypatch):
    rates = []
    monkeypatch.setattr(loop, "_epoch", lambda network, adam, *_: rates.append(adam.lr) or 1.0)
    worker_for("mlp", table_recipe(tmp_path), epochs=9).evaluate(MLP, PARAMS)
    assert rates == [0.01] * 4 + [0.005] * 3 + [0.0025] * 2


def test_divergence_is_recorded(tmp_path):
    outcome = worker_for("mlp", table_recipe(tmp_path)).evaluate(MLP, PARAMS | {"lr": 1e30})
    assert (outcome.status, outcome.loss) == ("diverged", None)


@pytest.mark.parametrize("name", ["cnn-bilstm", "forest"])
def test_test_rows_change_no_weight(tmp_path, name):
    def final_fit(table):
        recipe = table_recipe(tmp_path, table, in_time_order=True)
        worker = worker_for(name, recipe, final_epochs=3)
        return worker.split.test, worker.evaluate(SearchId(name, "fox", 0), {}, final=True)

    table = blobs()
    test, before = final_fit(table)
    table.loc[test, ["a", "b"]] *= -50
    _, after = final_fit(table)
    assert before.scored.bundle == after.scored.bundle  # the name holds a hash of the content
    assert before.scored.metrics != after.scored.metrics


@pytest.mark.parametrize(
    ("method", "peer"), [("standard", StandardScaler), ("minmax", MinMaxScaler)]
)
def test_scaling_agrees_with_scikit_learn(method, peer):
    train, new = np.random.default_rng(0).normal(1e6, 3, (2, 50, 4))
    train[:, 0] = 7
    assert_allclose(
        Scaler.fit(method, train).apply(new)[..., 0], peer().fit(train).transform(new), 1e-5
    )


def test_robust_scaling_by_hand_with_missing_values():
    scaler = Scaler.fit("robust", np.array([[0, 2, 4, 6, 1000, np.nan], [np.nan] * 6]).T)
    found = scaler.apply(np.array([[8, np.nan], [np.nan, 0]]))
    assert_allclose(found[..., 0], [[np.arcsinh((8 - 4) / 2), 0], [0, 0]], 1e-6)


def test_metrics_agree_with_scikit_learns_multiclass_ones():
    rng = np.random.default_rng(0)
    y, probabilities = rng.choice(3, 200, p=[0.6, 0.3, 0.1]), rng.dirichlet([1, 1, 1], 200)
    found, predicted = classification_metrics(y, probabilities), probabilities.argmax(1)
    assert found["auroc"] == pytest.approx(
        metrics.roc_auc_score(y, probabilities, multi_class="ovr")
    )
    assert found["macro_f1"] == pytest.approx(metrics.f1_score(y, predicted, average="macro"))
    assert found["weighted_f1"] == pytest.approx(metrics.f1_score(y, predicted, average="weighted"))
    precision = metrics.precision_score(y, predicted, average="weighted")
    assert found["weighted_precision"] == pytest.approx(precision)
    assert found["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(y, predicted)
    )
    assert found["accuracy"] == metrics.accuracy_score(y, predicted)
    tied = probabilities.round(1)
    areas = [metrics.roc_auc_score(y == label, tied[:, label]) for label in range(3)]
    assert classification_metrics(y, tied)["auroc"] == pytest.approx(np.mean(areas))
    assert classification_metrics(y * 0, probabilities)["auroc"] is None


def test_a_bundle_takes_integers_and_columns_in_any_order(tmp_path):
    worker = worker_for("mlp", table_recipe(tmp_path), final_epochs=3)
    bundle = Bundle.from_bytes(
        worker.run.read(worker.evaluate(MLP, PARAMS, True).scored.bundle), "b"
    )
    rows = blobs(20).round()
    expected = bundle.probabilities(rows[list("abcd")].to_numpy())
    assert_allclose(bundle.probabilities(rows[list("abcd")].to_numpy(int)), expected)
    assert_allclose(bundle.probabilities(rows.iloc[:, ::-1]), expected)
    with pytest.raises(InputError, match="needs the columns c"):
        bundle.probabilities(rows.drop(columns="c"))


def test_a_file_that_is_no_bundle_is_refused():
    with pytest.raises(InputError, match=r"model\.bin is damaged"):
        Bundle.from_bytes(b"\x80\x04K\x01.", "model.bin")
