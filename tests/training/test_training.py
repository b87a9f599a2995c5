import copy
from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from faultsearch import InputError
from faultsearch.models import Shape, load_model
from faultsearch.models.adam import Adam
from faultsearch.models.mlp import MlpStack
from faultsearch.search.packs import candidate_seed
from faultsearch.search.records import SearchId
from faultsearch.serving.bundle import Bundle
from faultsearch.serving.metrics import classification_metrics
from faultsearch.serving.preprocessing import Scaler
from faultsearch.training.step import Learner

from support.workers import DEVICES, at, evaluate, evaluate_pack, scored_of, worker_for
from support.workspace import blobs, table_recipe

MLP = SearchId("mlp", "fox", 0)
PARAMS = {"units": 16, "dropout": 0.0, "lr": 0.01}


@pytest.mark.parametrize("decay", [0.0, 0.7])
def test_adam_steps_as_torchs_adamw(decay):
    ours = torch.nn.Sequential(torch.nn.Conv1d(3, 4, 3), torch.nn.Linear(3, 2))
    theirs, x = copy.deepcopy(ours), torch.randn(8, 5, 3).mT
    adam = Adam(ours.parameters(), [0.05], [decay])
    peer = torch.optim.AdamW(theirs.parameters(), 0.05, weight_decay=decay)
    for _ in range(5):
        adam.descend(ours(x).square().mean())
        peer.zero_grad()
        theirs(x).square().mean().backward()
        peer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_fitness_and_saved_weights_are_the_best_epochs(tmp_path):
    table = blobs(200)[lambda t: (t["label"] != "class2") | (t.index % 4 > 0)]
    worker = worker_for("mlp", table_recipe(tmp_path, table), batch_size=8)
    outcome = evaluate(worker, MLP, PARAMS, final=True)
    (curve,) = outcome.curves
    assert min(curve.validation) < curve.validation[-1]
    assert outcome.epochs == np.argmin(curve.validation) + 1 + 25

    bundle = Bundle.from_bytes(worker.run.read(scored_of(outcome).bundle), "bundle")
    fold, y = worker.split.folds[0], worker.dataset.labels()
    (member,), x = bundle.members, worker.dataset.inputs("features")[fold.validation]
    probabilities = member.model.probabilities(member.scaler.apply(x))
    weights = 1 / np.bincount(y[fold.train])[y[fold.validation]]
    expected = metrics.log_loss(y[fold.validation], probabilities, sample_weight=weights)
    assert min(curve.validation) == pytest.approx(expected, rel=1e-5)


def test_the_learning_rate_halves_on_a_plateau(tmp_path, monkeypatch):
    rates = []
    monkeypatch.setattr(Learner, "epoch", lambda self, *_: rates.extend(self.rates) or [1])
    monkeypatch.setattr(Learner, "validate", lambda *_: [1])
    evaluate(worker_for("mlp", table_recipe(tmp_path), epochs=9), MLP, PARAMS)
    assert rates == [0.01] * 4 + [0.005] * 3 + [0.0025] * 2


PACK = [
    {"units": 3, "dropout": 0.4, "lr": 0.01},
    {"units": 16, "dropout": 0.1, "lr": 0.003},
    {"units": 9, "dropout": 0.0, "lr": 0.03},
    {"units": 12, "dropout": 0.25, "lr": 1e-5},
]


def losses_of(outcomes):
    return [[curve.validation + curve.train for curve in each.curves] for each in outcomes]


@pytest.mark.parametrize("device", DEVICES)
def test_a_loss_in_a_pack_is_the_loss_alone_even_beside_one_that_diverges(tmp_path, device):
    worker = worker_for("mlp", table_recipe(tmp_path), device, batch_size=16)
    diverged, *others = evaluate_pack(worker, MLP, [PARAMS | {"lr": 1e30}, *PACK])
    assert (diverged.status, diverged.loss) == ("diverged", None)
    alone = [evaluate(worker, MLP, params) for params in PACK]
    assert_allclose(losses_of(others), losses_of(alone), rtol=1e-5 if device == "cpu" else 1e-2)


def test_a_stack_trains_as_plain_torch_does(tmp_path):
    worker, params = worker_for("mlp", table_recipe(tmp_path), batch_size=1000), PACK[2]
    ((data, held),) = worker.trainers["mlp"].rows
    torch.manual_seed(candidate_seed(0, params))
    network = load_model("mlp")(params, Shape(4, 1, 3))
    adam, loss = torch.optim.Adam(network.parameters(), 0.03), torch.nn.CrossEntropyLoss()
    loss.weight, expected = data.class_weights, []
    for _ in range(6):
        adam.zero_grad()
        loss(network(data.x), data.y).backward()
        adam.step()
        expected.append(loss(network(held.x), held.y).item())
    assert_allclose(evaluate_pack(worker, MLP, PACK)[2].curves[0].validation, expected, rtol=1e-5)


def test_a_pack_that_runs_out_of_memory_is_split(tmp_path, monkeypatch):
    worker, forward = worker_for("mlp", table_recipe(tmp_path)), MlpStack.forward
    whole = evaluate_pack(worker, MLP, PACK)

    def in_little_memory(stack, x):
        members, units, _ = stack.first.weight.shape
        return torch.empty(1 << 60) if members * units > 14 else forward(stack, x)

    monkeypatch.setattr(MlpStack, "forward", in_little_memory)
    split = evaluate_pack(worker, MLP, PACK)
    assert [each.status for each in split] == ["ok", "out_of_memory", "ok", "ok"]
    del whole[1], split[1]
    assert_allclose(losses_of(split), losses_of(whole), rtol=1e-5)


@pytest.mark.gpu
def test_a_card_that_has_run_out_of_memory_trains_on(tmp_path):
    worker = worker_for("mlp", table_recipe(tmp_path), "cuda")
    torch.cuda.set_per_process_memory_fraction(1e9 / torch.cuda.mem_get_info()[1])
    try:
        outcomes = evaluate_pack(worker, MLP, [PARAMS | {"units": 8000}, *PACK])
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert [each.status for each in outcomes] == ["out_of_memory"] + ["ok"] * 4


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["mlp", "lstm", "gru-tcn", "cnn-bilstm", "transformer-lstm"])
def test_a_replayed_step_trains_as_a_plain_one_does(tmp_path, monkeypatch, name):
    worker = worker_for(name, table_recipe(tmp_path), "cuda", batch_size=32, plateau=1)
    search, params = SearchId(name, "o", 0), at(worker.trainers[name].resolved, 0.7)
    replayed = evaluate(worker, search, params)
    monkeypatch.setattr(load_model(name), "static", False)
    assert_allclose(losses_of([replayed]), losses_of([evaluate(worker, search, params)]), 1e-2)


def test_a_candidate_stops_at_the_first_cut_off_that_it_misses(tmp_path):
    worker = worker_for("mlp", table_recipe(tmp_path), batch_size=16)
    whole = evaluate_pack(worker, MLP, PACK)
    curves = [each.curves[0].validation for each in whole]
    after_two = sorted(min(curve[:2]) for curve in curves)
    cut = evaluate_pack(worker, MLP, PACK, cutoffs=(np.inf, after_two[1]))
    for outcome, full, curve in zip(cut, whole, curves, strict=True):
        stops = min(curve[:2]) > after_two[1]
        expected = ("pruned", 2, min(curve[:2])) if stops else ("ok", 6, full.loss)
        assert (outcome.status, outcome.epochs, outcome.loss) == expected


@pytest.mark.parametrize("name", ["cnn-bilstm", "forest"])
def test_test_rows_change_no_weight(tmp_path, name):
    def final_fit(table):
        recipe = table_recipe(tmp_path, table, in_time_order=True)
        worker = worker_for(name, recipe, final_epochs=3)
        return worker.split.test, evaluate(worker, SearchId(name, "fox", 0), {}, final=True)

    table = blobs()
    test, before = final_fit(table)
    table.loc[test, ["a", "b"]] *= -50
    _, after = final_fit(table)
    assert (
        scored_of(before).bundle == scored_of(after).bundle
    )  # the name holds a hash of the content
    assert scored_of(before).metrics != scored_of(after).metrics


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
        worker.run.read(evaluate(worker, MLP, PARAMS, True).payload["bundle"]), "b"
    )
    rows = blobs(20).round()
    expected = bundle.probabilities(rows[list("abcd")].to_numpy())
    assert_allclose(bundle.probabilities(rows[list("abcd")].to_numpy(int)), expected)
    assert_allclose(bundle.probabilities(rows.iloc[:, ::-1]), expected)
    with pytest.raises(InputError, match="needs the columns c"):
        bundle.probabilities(rows.drop(columns="c"))


@pytest.mark.parametrize("name", ["mlp", "lstm", "forest"])
@pytest.mark.parametrize(
    ("metric", "peer"),
    [
        ("accuracy", metrics.accuracy_score),
        ("macro_f1", partial(metrics.f1_score, average="macro")),
    ],
)
def test_under_a_metric_the_loss_is_one_less_it_with_the_bundles_adjustment(
    tmp_path, name, metric, peer
):
    table = blobs(900)[lambda t: (t["label"] == "class0") | (t.index % 4 == 0)]
    worker = worker_for(name, table_recipe(tmp_path, table), metric=metric, final_epochs=8)
    outcome = evaluate(worker, SearchId(name, "o", 0), {"lr": 0.02}, final=True)
    bundle = Bundle.from_bytes(worker.run.read(scored_of(outcome).bundle), "bundle")
    rows = worker.split.folds[0].validation
    predicted = bundle.probabilities(worker.dataset.inputs("features")[rows]).argmax(1)
    assert outcome.loss == pytest.approx(1 - peer(worker.dataset.labels()[rows], predicted))


def test_missed_faults_and_false_alarms_by_hand():
    y, called = np.array([1, 1, 1, 1, 0, 0, 2, 2, 2]), [1, 1, 1, 2, 1, 2, 1, 2, 2]
    found = classification_metrics(y, np.eye(3)[called], healthy=1)
    assert (found["missed_faults"], found["false_alarms"]) == (2 / 5, 1 / 4)


def test_a_file_that_is_no_bundle_is_refused():
    with pytest.raises(InputError, match=r"model\.bin is damaged"):
        Bundle.from_bytes(b"\x80\x04K\x01.", "model.bin")
