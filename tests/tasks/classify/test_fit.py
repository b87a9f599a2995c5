"""From a user's files to a deployed model."""

import io
import json
import shutil
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.io import wavfile
from sklearn import metrics

import faultsearch as fs
from faultsearch.data import readers
from faultsearch.formats import render, render_parts
from faultsearch.models import MODELS, load_model
from faultsearch.serving.evaluate import with_noise

from support.workspace import SMALL_MODELS, TESTS, blobs, command, hum, results, write_hums

pytestmark = pytest.mark.usefixtures("in_process")
QUICK = {"trials": 4, "set": {"report": False}, "quiet": True}
NO_RAY_OR_TORCH = "import sys; sys.modules.update(ray=None, torch=None)"


def messy(rows=400, seed=0):
    """With text, dates, an id, gaps, a rare class, and labels that look like other things."""
    table, rng = blobs(rows, seed=seed), np.random.default_rng(seed)
    table = table[(table["label"] != "class2") | (table.index % 4 == 0)].reset_index(drop=True)
    return table.assign(
        label=table["label"].map({"class0": "007", "class1": "NA", "class2": "None"}),
        b=table["b"].mask(rng.random(len(table)) < 0.1),
        Grade=rng.choice(["Low", "high", "", "NA"], len(table)),
        id=table.index,
        logged=pd.date_range("2024-01-01", periods=len(table), freq="h"),
    )


def read_csv(text):
    return pd.read_csv(io.StringIO(text), dtype={"label": str}, keep_default_na=False)


def probabilities(table):
    return table.filter(regex="^p_").to_numpy()


def chosen_predictions(run):
    return run.table("predictions").head(run.table()["test_rows"][0])


def without_ray_or_torch(*arguments, cwd, program="faultsearch"):
    (cwd / "blocked").mkdir(exist_ok=True)
    (cwd / "blocked/sitecustomize.py").write_text(NO_RAY_OR_TORCH)
    return command(*arguments, cwd=cwd, program=program, env={"PYTHONPATH": str(cwd / "blocked")})


@pytest.mark.ray
def test_the_commands_from_a_table_to_onnx(tmp_path):
    table = messy()
    table.to_csv("pump.csv", index=False, sep=";", decimal=",")
    options = ("--healthy", "007", "--model", "mlp", "--trials", 28, "--repeats", 2)
    options += ("--set", "training.final_epochs=30")
    done = command("fit", "pump.csv", "--out", "run", *options, cwd=tmp_path)
    assert all(part in done.stdout for part in ("false_alarms", "on later rows", "macro_f1_std"))
    assert "Audit, id column: 'id'" in done.stderr
    assert command("fit", "pump.csv", "--out", "run", *options, cwd=tmp_path).stdout == done.stdout
    run = fs.open_run(shutil.move("run", "moved"))
    best, tested = run.table().iloc[0], chosen_predictions(run)
    assert (best["model"], len(run.trials)) == ("mlp", 56)

    table.iloc[tested["row"], ::-1].rename(columns=str.upper).to_excel("new.xlsx", index=False)
    arguments = ("predict", "moved", "new.xlsx", "--tested", "--format", "csv")
    found = read_csv(without_ray_or_torch(*arguments, cwd=tmp_path).stdout)
    assert list(found) == ["label", "p_007", "p_NA", "p_None", "unfamiliar", "reason"]
    assert metrics.accuracy_score(tested["label"], found["label"]) == best["accuracy"] > 0.7
    assert np.mean(found["label"][tested["label"] == "007"] != "007") == best["false_alarms"]

    arguments = ("evaluate", "moved", "--snr", -20, "--format", "json")
    clean, noisy = json.loads(command(*arguments, cwd=tmp_path).stdout)
    assert clean["macro_f1"] == best["macro_f1"] > noisy["macro_f1"] + 0.2

    assert (
        "model.int8.onnx"
        in command("export", "moved", "--out", "out", "--tested", cwd=tmp_path).stdout
    )
    example = without_ray_or_torch("out/example.py", "new.xlsx", cwd=tmp_path, program="python")
    assert_frame_equal(read_csv(example.stdout), found, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "kind"), [(name, kind) for name in MODELS for kind in load_model(name).inputs]
)
def test_onnx_agrees_with_the_run_for_every_model(tmp_path, name, kind):
    changes = {"training.final_epochs": 2}
    model = {"name": name, "input": kind, "optimizers": [], "untuned": SMALL_MODELS.get(name, {})}
    changes |= {"models": [model], "report": False, "split.folds": 1 if name == "resnet-svm" else 2}
    data = write_hums(tmp_path / "data", 4) if kind == "signal" else messy(150)
    window = {"window": 0.125} if kind == "signal" else {}
    run = fs.fit(data, out="run", set=changes, quiet=True, **window)
    files = run.export("out", tested=True).set_index("file")
    assert files.loc["model.onnx", "largest_difference"] < 1e-5
    assert files.loc["model.onnx", "accuracy"] == run.table()["accuracy"][0]
    assert sorted(path.name for path in Path("out").glob("*.onnx")) == sorted(files.index)
    # In whole numbers, ResNet-50's weights give other answers, and so that file is left out.
    is_quantized = hasattr(load_model(name), "forward") and name != "resnet-svm"
    assert "model.int8.onnx" in files.index or not is_quantized
    assert files["largest_difference"].max() < 0.2
    if kind == "features":
        rows = data.iloc[chosen_predictions(run)["row"]]
        inputs = {
            "numbers": rows[list("abcd")].to_numpy(),
            "text": rows[["Grade"]].to_numpy(object),
        }
        found, *_ = onnxruntime.InferenceSession("out/model.onnx").run(None, inputs)
        assert_allclose(found, probabilities(chosen_predictions(run)), atol=1e-5)


def test_a_folder_of_recordings_and_its_example(tmp_path):
    run = fs.fit(write_hums(tmp_path / "data"), out="run", **QUICK)
    assert run.table()["level"][0] == "on unseen recordings"
    tested, windows = chosen_predictions(run), run.predict("data", per="window", tested=True)
    own = windows[windows["file"].isin(tested["recording"])]
    assert_allclose(probabilities(own), probabilities(tested), atol=1e-6)
    assert_allclose(own["start_seconds"] * 2000, tested["position"].to_numpy(float))
    means = windows.groupby("file").mean(numeric_only=True)
    assert_allclose(probabilities(run.predict("data", tested=True)), probabilities(means))

    np.save("new.npy", hum(400, 9, rate=5000))
    with pytest.raises(fs.InputError, match="--rate"):
        run.predict("new.npy")
    found = run.predict("new.npy", rate=5000)
    assert found[["file", "label"]].to_numpy().tolist() == [["new.npy", "worn"]]
    run.export("out")
    arguments = ("out/example.py", "new.npy", "--rate", 5000)
    example = without_ray_or_torch(*arguments, cwd=tmp_path, program="python")
    assert_frame_equal(read_csv(example.stdout), found, atol=1e-4)
    scores = run.evaluate(write_hums(tmp_path / "other", seed=1), snr=-40)["accuracy"]
    assert scores[0] > 0.95 > 0.75 > scores[1]


def test_a_catalog_with_mixed_rates_lengths_and_channel_counts(tmp_path):
    rows = []
    for number in range(16):
        label, rate, count = (
            ("ok", "worn")[number % 2],
            (2000, 3000, 8000)[number % 3],
            1 + number % 5 // 3,
        )
        signals = [
            hum(100 + 300 * (number % 2), [number, n], rate, 1 + number / 9) for n in range(count)
        ]
        np.save(f"{number}.npy", signals)
        rows.append(
            (f"{number}.npy", label, f"b{number % 8}", rate, "1 2"[: 2 * count], number // 8)
        )
    catalog = pd.DataFrame(rows, columns=["File", "State", "Unit", "Rate", "Channels", "Load"])
    catalog.to_csv("catalog.csv", index=False)
    run = fs.fit("catalog.csv", label="state", hold_out="load=1", out="run", **QUICK)
    assert set(chosen_predictions(run)["recording"]) == set(catalog["File"][8:])
    assert run.table()["level"][0] == "on unseen recordings of known units, holding out load = 1"
    catalog[::-1].drop(columns="State").to_csv("new.csv", index=False)
    found = run.predict("new.csv")[["file", "label"]]
    assert found.to_numpy().tolist() == catalog[::-1][["File", "State"]].to_numpy().tolist()


@pytest.mark.slow
def test_a_test_set_of_ones_own_is_all_that_is_scored(tmp_path):
    run = fs.fit(blobs(), test=blobs(50, seed=1).iloc[:, ::-1], out="table", **QUICK)
    assert chosen_predictions(run)["row"].tolist() == list(range(300, 350))
    data, test = write_hums(tmp_path / "data"), write_hums(tmp_path / "test", 2, seed=1)
    run = fs.fit(data, test=test, out="recordings", **QUICK)
    assert chosen_predictions(run)["recording"].nunique() == 4
    assert run.evaluate(test)["auroc"][0] == run.table()["auroc"][0]


@pytest.mark.slow
def test_labels_dealt_at_random_to_recordings_score_as_chance(tmp_path):
    rng = np.random.default_rng(0)
    for number, hertz in enumerate(rng.uniform(50, 950, 200)):
        (folder := tmp_path / "data" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        own_sound = np.convolve(hum(hertz, number), rng.lognormal(0, 2) * rng.normal(size=12))
        wavfile.write(folder / f"{number}.wav", 2000, own_sound)
    options = {"window": 0.125, "trials": 4, "quiet": True}
    strict = fs.fit("data", out="strict", set={"split.test": 0.5}, **options).table()
    leaky = fs.fit("data", out="leaky", set={"protocol": "paper"}, **options).table()
    # 100 test recordings: three deviations of a fair coin.
    assert strict["accuracy"].between(0.35, 0.65).all()
    assert leaky["accuracy"].max() > 0.8


@pytest.mark.slow
def test_the_test_rows_features_change_no_trial_and_no_weight():
    table = messy().drop(columns="logged").assign(hint=lambda t: t["label"] + "!")
    before = fs.fit(table, out="before", **QUICK)
    test = chosen_predictions(before)["row"]
    table.loc[test, list("abcd")] *= -50
    table.loc[test, ["Grade", "hint"]] = "never seen"
    after = fs.fit(table, out="after", **QUICK)
    assert_frame_equal(results("before"), results("after"), check_exact=True)
    assert_frame_equal(before.table("winners"), after.table("winners"))  # bundles by their hashes
    assert before.table()["accuracy"][0] > after.table()["accuracy"][0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "label", "macro_f1"),
    [
        ("cwru-features/feature_time_48k_2048_load_1.csv", "fault", (0.93, 0.99)),
        ("ai4i2020/ai4i2020.csv", "Machine_failure", (0.78, 0.95)),
        ("ai4i2020/excel_edited/ai4i2020.csv", "Machine failure", (0.78, 0.95)),
    ],
)
def test_public_tables(public_data, file, label, macro_f1):
    run = fs.fit(public_data / file, label=label, out="run", **QUICK)
    tested, found = chosen_predictions(run), run.predict(public_data / file, tested=True)
    score = metrics.f1_score(tested["label"], found["label"][tested["row"]], average="macro")
    assert score == pytest.approx(run.table()["macro_f1"][0])
    assert macro_f1[0] < score < macro_f1[1]


@pytest.mark.slow
def test_a_table_is_predicted_in_parts_that_add_up(monkeypatch):
    run = fs.fit(messy(), out="run", **QUICK)
    messy(seed=1).to_csv("new.csv", index=False, sep=";", decimal=",")
    whole = run.predict("new.csv")
    monkeypatch.setattr(readers, "CELLS_AT_ONCE", 500)
    parts = list(run.predict_in_parts("new.csv"))
    assert len(parts) == 5
    assert_frame_equal(pd.concat(parts, ignore_index=True), whole, atol=1e-6)
    for name in ("csv", "json", "text"):
        assert "".join(render_parts(parts, name)) == render(pd.concat(parts), name)
    with pytest.raises(fs.InputError, match="lacks the model's columns 'a', 'Grade'"):
        run.predict(messy().drop(columns=["Grade", "a"]))
    with pytest.raises(fs.InputError, match="labels class0, class1, class2, and the model knows"):
        run.evaluate(blobs().assign(Grade="low"))
    Path("out").mkdir()
    Path("out/requirements.txt").write_text("mine")
    with pytest.raises(fs.InputError, match=r"already has requirements\.txt"):
        run.export("out")
    with pytest.raises(fs.InputError, match=r"its 'table\.drop' is"):
        fs.fit(messy(), out="run", drop="a", **QUICK)


@pytest.mark.slow
def test_predict_reads_a_table_as_fit_did_and_answers_row_for_row():
    table = blobs().set_axis(["1", "2", "3", "4", "label"], axis=1)
    table["1"] = (5000 + 500 * table["1"]).round()
    table[["1", "label"]].assign(**{"1": table["1"] / 1000}).to_csv(
        "t.csv", index=False, float_format="%.3f"
    )
    run = fs.fit("t.csv", decimal=",", out="thousands", **QUICK)
    assert_frame_equal(run.predict("t.csv"), run.predict(table))

    run = fs.fit(table, out="numbered", **QUICK)
    rows = table.drop(columns="label")[::-7]
    rows.to_csv("new.csv", index=False)
    assert_allclose(probabilities(run.predict("new.csv")), probabilities(run.predict(rows)))
    rows.iloc[1] = np.nan
    assert run.predict(rows).index.equals(rows.index)
    assert run.export("out", model="forest")["largest_difference"][0] < 1e-5


def test_time_ends_the_search_and_more_time_extends_it(monkeypatch):
    # A clock that only trials move, so that the machine's speed plays no part.
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: now.append(now.pop() + seconds))
    changes = {"models": [{"name": "support.toy_models:Toy", "space": {"sleep": 1.0}}]}

    def trials_within(seconds):
        started = now[0]
        run = fs.fit(blobs(), out="run", time=seconds, set=changes, quiet=True)
        assert now[0] - started <= seconds
        assert (run.state, len(run.table())) == ("finished", 2)
        return len(run.trials)

    # Three quarters of the time, less three seconds; and the extension less a fit and a refit.
    assert [trials_within(seconds) for seconds in (40, 40, 400)] == [27, 27, 295]


def test_noise_has_the_stated_power():
    rng = np.random.default_rng(0)
    windows = 5 + rng.normal(size=(2, 1, 50_000)) * [[[1]], [[30]]]
    table = pd.DataFrame(windows[:, 0].T, columns=["a", "b"]).assign(text="x")
    assert_allclose((with_noise(windows, 6, rng) - windows).std(axis=2), [[0.5], [15]], 0.02)
    assert_allclose(
        (with_noise(table, -20, rng)[["a", "b"]] - table[["a", "b"]]).std(), [10, 300], 0.02
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "fault"}, "no column 'fault'.*--label"),
        ({"healthy": "class"}, "No class is named 'class'"),
        ({"metric": "f2"}, "'metric'.*macro_f1"),
        ({"model": "forrest"}, "Did you mean 'forest'"),
        ({"rate": 100}, "is a table.*leave out --rate"),
        ({"hold_out": "a"}, "COL=VALUE"),
        ({"hold_out": "a=99"}, "No row to hold out"),
        ({"test": blobs().drop(columns="c")}, "no column 'c'"),
        ({"time": "soon"}, "90s, 30m"),
        ({"lable": "x"}, "Did you mean 'label'"),
        ({"model": "support.toy_models:Unreachable"}, "'c'"),
        (
            {"set": {"models": [{"name": "lbfgs-mlp", "space": {"layers": 1, "units_3": [4, 8]}}]}},
            "'units_3' of 'lbfgs-mlp' counts only where 'layers' is 3",
        ),
        ({"out": TESTS}, "holds other files"),
    ],
)
def test_a_bad_option_is_refused_before_any_trial(options, message):
    with pytest.raises(fs.InputError, match=message):
        fs.fit(blobs(), **{"out": "run"} | options)
    assert not Path("run/manifest.json").exists()


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.ones(2000), "flat"),
        (np.r_[hum(9, 0), np.inf], "not finite"),
        (hum(9, 0)[:80], "less than"),
    ],
)
def test_a_bad_recording_in_a_folder_is_named(tmp_path, samples, message):
    wavfile.write(write_hums(tmp_path / "data") / "ok/bad.wav", 2000, samples)
    with pytest.raises(fs.InputError, match=rf"ok/bad\.wav.*{message}"):
        fs.fit("data", out="run")


def test_a_folder_of_one_class_or_around_the_run_is_refused(tmp_path):
    data = write_hums(tmp_path / "data")
    with pytest.raises(fs.InputError, match="outside"):
        fs.fit("data", out="data/run")
    write_hums(tmp_path / "split/train"), write_hums(tmp_path / "split/test")
    with pytest.raises(fs.InputError, match="are no classes"):
        fs.fit("split", out="run")
    shutil.rmtree(data / "ok")
    with pytest.raises(fs.InputError, match="data has only the class worn"):
        fs.fit("data", out="run")
