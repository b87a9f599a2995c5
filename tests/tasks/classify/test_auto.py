"""The default model: its blend, its probabilities, its warnings, its limits and its two bundles."""

from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss

import faultsearch as fs
from faultsearch.training.out_of_fold import OutOfFold

from support.workspace import blobs

pytestmark = pytest.mark.usefixtures("in_process")


def fit(table, trials=4, out="run", **changes):
    return fs.fit(table, out=out, trials=trials, set={"report": False} | changes, quiet=True)


def coin_flips(rows, seed=0):
    """Labels, and the true chance of each."""
    rng = np.random.default_rng(seed)
    chance = expit(rng.normal(0, 2, rows))
    return (rng.random(rows) < chance).astype(int), np.column_stack([1 - chance, chance])


@pytest.mark.parametrize("power", [0.6, 2.0])
def test_the_temperature_undoes_a_known_distortion(power):
    y, truth = coin_flips(20_000)
    out_of_fold = OutOfFold(y, np.arange(len(y)), np.ones(2), "log_loss")
    assert out_of_fold.calibration(truth**power).temperature == pytest.approx(power, 0.08)


def test_being_wrong_on_one_unit_in_five_shrinks_to_the_prior():
    y, units = np.arange(1000) % 2, np.arange(1000) // 100
    answers = np.eye(2)[np.where(units < 2, 1 - y, y)]
    found = OutOfFold(y, units, np.ones(2), "log_loss").calibrated(answers)
    assert_allclose(found.max(axis=1), 0.8, atol=0.01)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_shrinkage_changes_no_answer_even_of_a_rare_class(is_weighted):
    y, units = np.where(np.arange(1000) % 100, np.arange(1000) % 2, 2), np.arange(1000) // 100
    answers = np.eye(3)[np.where((units < 5) & (y < 2), 1 - y, y)]
    weights = len(y) / 3 / np.bincount(y)
    out_of_fold = OutOfFold(y, units, weights, "log_loss", is_weighted=is_weighted)
    calibration, adjustment = out_of_fold.for_serving(answers)
    assert calibration.shrinkage > 0.4
    rows = np.random.default_rng(0).dirichlet(np.full(3, 0.3), 500)
    expected = (rows ** (1 / calibration.temperature) * adjustment).argmax(1)
    assert set(expected) == {0, 1, 2}
    assert (calibration.apply(rows) * adjustment).argmax(1).tolist() == expected.tolist()


def test_a_perfect_score_on_eight_units_earns_no_certainty():
    y = np.arange(800) % 2
    out_of_fold = OutOfFold(y, np.arange(800) % 8, np.ones(2), "log_loss")
    # Of a shrinkage of 1 / (8 + 2), half falls on the right class.
    assert out_of_fold.calibrated(np.eye(2)[y]).max() == pytest.approx(0.95, abs=0.005)


def test_the_default_stays_unless_a_rival_is_better_on_many_groups():
    y, truth = coin_flips(1200)
    default = np.where(np.arange(1200)[:, None] < 400, 0.5, truth)
    predictions = [default, truth[:, ::-1], truth]

    def chosen(groups):
        return OutOfFold(y, groups, np.ones(2), "log_loss").ensembles(predictions, defaults=1)[0]

    assert chosen(np.arange(1200))[2] > 0.6
    # The same gain, all of it on two of six units.
    assert chosen(np.arange(1200) // 200).tolist() == [1, 0, 0]


def test_a_default_member_that_only_guesses_is_left_out():
    y = np.arange(300) % 2
    sure, guessing = 0.02 + 0.96 * np.eye(2)[y], coin_flips(300)[1]
    out_of_fold = OutOfFold(y, np.arange(300) // 100, np.ones(2), "log_loss")
    assert out_of_fold.ensembles([guessing, sure, sure], defaults=3)[0].tolist() == [0, 0.5, 0.5]


def test_no_fold_is_blended_or_calibrated_by_its_own_labels():
    (y, truth), rng = coin_flips(900), np.random.default_rng(0)
    predictions, folds = [truth**0.5, truth**3, truth[:, ::-1]], np.arange(900) // 300
    shuffled = np.r_[rng.permutation(y[:300]), y[300:]]
    (before, _), (after, _) = (
        OutOfFold(labels, np.arange(900), np.ones(2), "log_loss", folds).cross_fitted(predictions)
        for labels in (y, shuffled)
    )
    assert_allclose(before[:300], after[:300])
    assert np.abs(before[300:] - after[300:]).max() > 0.05


def test_its_loss_is_the_mean_of_its_folds_as_any_models_is():
    (y, truth), folds = coin_flips(500), np.arange(500) // 400
    weights = np.array([1.0, 1.0])
    expected = np.mean([log_loss(y[folds == n], truth[folds == n]) for n in (0, 1)])
    found = OutOfFold(y, np.arange(500), weights, "log_loss", folds).mean_loss(truth)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("leave_out", [[], ["outliers"]])
def test_the_final_fits_leave_out_what_the_job_does(leave_out):
    # Ten rows of class0 lie far beyond class2. Only a model that has seen them calls them class0.
    table = blobs(600)
    strays = table.index[:30:3]
    table.loc[strays, "a"] = 30 + np.arange(10)
    model = {"name": "auto", "space": {"family": "extra-trees", "leaf_rows": 1, "features": "all"}}
    run = fit(table, trials=2, models=[model], **{"split.leave_out": leave_out})
    for tested in (True, False):
        found = run.predict(table.loc[strays], tested=tested)
        assert (found["p_class0"].mean() < 0.5) == bool(leave_out)


@pytest.mark.slow
def test_its_probabilities_are_the_true_ones_and_it_knows_what_mattered_and_what_is_new():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(4000, 3)), columns=["load", "noise", "hum"])
    chance = expit(2 * table["load"])
    table["label"] = np.where(rng.random(4000) < chance, "worn", "ok")
    run = fit(table.head(2000))
    found = run.predict(table.tail(2000))
    assert np.abs(found["p_worn"] - chance.tail(2000)).mean() < 0.06
    importance = run.table("features").set_index("feature")["importance"]
    assert importance["load"] > 5 * importance[["noise", "hum"]].abs().max()

    assert found["unfamiliar"].mean() < 0.02
    strange = table.tail(50).assign(hum=lambda t: 40 + t["hum"])
    assert run.predict(strange)["unfamiliar"].all()
    run.export("out")
    both = pd.concat([strange, table.head(50)]).iloc[:, :3]
    outputs = onnxruntime.InferenceSession("out/model.onnx").run(None, {"numbers": both.to_numpy()})
    assert_allclose(outputs[0], run.predict(both).filter(regex="^p_"), atol=1e-4)
    assert outputs[1].tolist() == run.predict(both)["unfamiliar"].tolist()


@pytest.mark.slow
def test_the_deployed_model_has_learned_the_test_rows_and_no_score_is_of_it():
    table = blobs().assign(label=np.random.default_rng(0).choice(["x", "y"], 300))
    run = fit(table, models=[{"name": "auto", "space": {"family": "extra-trees", "leaf_rows": 1}}])
    tested, score = table.iloc[run.table("predictions")["row"].unique()], run.table()["accuracy"][0]
    assert run.evaluate(tested)["accuracy"][0] == 1
    assert score < 0.7
    for scores in (run.evaluate(), run.evaluate(tested, tested=True), run.export("out")):
        assert scores["accuracy"][0] == score
    winner = run.table("winners").iloc[0]
    assert Path("run", winner["bundle"]) != Path("run", winner["deployed_bundle"])

    own = fs.fit(table.head(240), test=table.tail(60), out="own", trials=2, quiet=True)
    assert own.evaluate(table.tail(60))["accuracy"][0] == own.table()["accuracy"][0]


def test_a_difference_of_two_columns_is_found_and_named():
    rng = np.random.default_rng(0)
    ambient, rise = rng.uniform(0, 400, 600), rng.uniform(0, 4, 600)
    table = pd.DataFrame({"air": ambient, "oil": ambient + rise, "label": (rise > 2).astype(str)})
    run = fit(table, trials=6)
    assert run.table()["accuracy"][0] > 0.97
    assert run.table("features")["feature"][0] == "(air) - (oil)"


@pytest.mark.slow
@pytest.mark.parametrize("model", ["auto", "forest"])
def test_the_exported_model_is_within_a_limit_on_its_size(model):
    limit = {"auto": 30, "forest": 100}[model]
    run = fit(blobs(600), trials=10, models=[model], limits={"size_kb": limit})
    assert {"ok", "over_limit"} == set(run.trials["status"])
    size, tradeoff = run.export("out")["size_bytes"][0], run.table("tradeoff")
    assert size == Path("out/model.onnx").stat().st_size == round(1000 * tradeoff["size_kb"][0])
    assert size <= 1000 * limit < 1000 * tradeoff["size_kb"].max()
    assert tradeoff["efficient"][tradeoff["size_kb"].idxmin()]


def test_a_limit_that_nothing_meets_is_named():
    with pytest.raises(fs.FaultsearchError, match=r"latency_ms of .* over the limit of 1e-06"):
        fit(blobs(), trials=2, limits={"latency_ms": 1e-6})
