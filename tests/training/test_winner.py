"""What holds for the winner of any model: calibration, novelty, refitting, and its torch module."""

import io

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import expit

import faultsearch as fs

from support.workspace import blobs, hum, write_hums

pytestmark = pytest.mark.usefixtures("in_process")


def fit(data, name, changes=None, untuned=None, **options):
    model = {"name": name, "optimizers": [], "untuned": untuned or {}}
    changes = {"models": [model], "report": False} | (changes or {})
    return fs.fit(data, out="run", set=changes, quiet=True, **options)


@pytest.mark.parametrize(("name", "untuned"), [("tree", {}), ("knn", {"neighbours": 1})])
def test_a_model_that_is_always_sure_is_calibrated_to_how_often_it_is_right(name, untuned):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"load": rng.normal(size=8000)})
    table["label"] = np.where(rng.random(8000) < expit(2 * table["load"]), "worn", "ok")
    found, new = (
        fit(table.head(4000), name, untuned=untuned).predict(table.tail(4000)),
        table.tail(4000),
    )
    sureness, right = found.filter(regex="^p_").max(axis=1), found["label"] == new["label"]
    assert sureness.mean() == pytest.approx(right.mean(), abs=0.04)


@pytest.mark.parametrize("name", ["mlp", "tree"])
def test_any_model_flags_strange_rows_ranks_its_features_and_learns_from_all_rows(name):
    run = fit(blobs(900), name, untuned={"lr": 0.01} if name == "mlp" else {})
    assert run.predict(blobs(seed=1))["unfamiliar"].mean() < 0.03
    assert run.predict(blobs(seed=1).assign(c=40.0))["unfamiliar"].all()
    assert run.table("features")["feature"][0] == "a"
    assert not run.predict(blobs()).equals(run.predict(blobs(), tested=True))
    assert run.evaluate(blobs(3000, seed=1))["accuracy"][0] > 0.83


def test_a_networks_refit_learns_what_only_the_test_rows_show():
    table = blobs(600, classes=2).assign(part=lambda t: (t.index >= 400).astype(int))
    table.loc[400:, "b"] += 8 * (table["label"][400:] == "class0")
    table.loc[400:, "a"] = 3.0
    changes = {"training.batch_size": 16}
    run = fit(table, "mlp", changes, {"lr": 0.01}, hold_out="part=1")
    assert run.evaluate(table[400:], tested=True)["forced_accuracy"][0] < 0.8
    assert run.evaluate(table[400:])["forced_accuracy"][0] > 0.9
    assert (
        fit(table, "mlp", changes | {"refit": False}, {"lr": 0.01}, hold_out="part=1")
        .table("winners")["deployed_bundle"]
        .isna()
        .all()
    )


def test_a_deployed_model_over_a_limit_gives_way_to_the_tested_one():
    table = blobs(2000)
    sizes = [1000 * fit(table, "knn").table("tradeoff")["size_kb"][0]]
    sizes.append(fs.open_run("run").export("out", tested=True)["size_bytes"][0])
    changes = {
        "models": [{"name": "knn", "optimizers": []}],
        "limits.size_kb": np.mean(sizes) / 1000,
    }
    run = fs.fit(table, out="limited", set=changes, quiet=True)
    assert run.export("out")["size_bytes"][0] == sizes[1] < sizes[0]


@pytest.mark.parametrize(
    ("name", "kind"), [("wdcnn", "signal"), ("lstm", "signal"), ("mlp", "features")]
)
def test_a_network_of_recordings_as_a_module_and_its_novelty(tmp_path, name, kind):
    model = {"name": name, "input": kind, "optimizers": []}
    changes = {"models": [model], "training.final_epochs": 3, "split.folds": 2}
    run = fit(write_hums(tmp_path / "data"), name, changes, window=0.125)
    module, found = run.model(name), run.predict(write_hums(tmp_path / "new", 3, 1), per="window")
    x, y = module.labelled("new")
    assert_allclose(module(x).softmax(1).detach(), found.filter(regex="^p_"), atol=1e-4)
    assert [module.classes[each] for each in y] == found["file"].str.split("/").str[0].tolist()
    assert found["unfamiliar"].mean() < 0.1
    np.save("whistle.npy", hum(100, 0) + hum(800, 1))
    assert run.predict("whistle.npy", rate=2000)["unfamiliar"][0]
    if kind == "signal":
        run.export("out")
        outputs = onnxruntime.InferenceSession("out/model.onnx").run(None, {"signal": x.numpy()})
        assert outputs[1].tolist() == found["unfamiliar"].tolist()


def test_a_module_takes_categories_and_gaps_fine_tunes_and_can_be_saved():
    table = blobs(400).assign(kind=["x", "y"] * 200, b=lambda t: t["b"].mask(t.index % 9 == 0))
    run = fit(
        table[(table["label"] == "class0") | (table.index % 4 == 0)], "mlp", untuned={"lr": 0.01}
    )
    module = run.model()
    expected = run.predict(table).filter(regex="^p_")
    assert_allclose(module(module.inputs(table)).softmax(1).detach(), expected, atol=1e-5)

    x, y = module.labelled(table.assign(a=table["a"] + 3))  # another machine, which runs hotter
    before, optimizer = (
        (module(x).argmax(1) == y).float().mean(),
        torch.optim.Adam(module.parameters(), 0.01),
    )
    for _ in range(100):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(module.train()(x), y).backward()
        optimizer.step()
    assert before < 0.6 < 0.8 < (module.eval()(x).argmax(1) == y).float().mean()
    torch.save(module, buffer := io.BytesIO())
    assert torch.load(io.BytesIO(buffer.getvalue()), weights_only=False)(x).equal(module(x))
    with pytest.raises(fs.InputError, match="'forest' is no torch network"):
        run.model("forest")
