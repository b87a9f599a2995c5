"""`predict` says `unknown`, and why, where a model cannot know. All data here is simulated."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import faultsearch as fs
from faultsearch.data.checks import clipped_shares, window_checks

from support.workspace import REPOSITORY, blobs, command

pytestmark = pytest.mark.usefixtures("in_process")
RATE = 4000
RNG = np.random.default_rng(0)


def fit(data, model="forest", out="run", kind=None, **options):
    entry = {"name": model, "optimizers": []} | ({"input": kind} if kind else {})
    changes = {"models": [entry], "report": False, "training.final_epochs": 30}
    if model == "auto":
        changes = {"trials": 4, "report": False}
    return fs.fit(data, out=out, set=changes, quiet=True, **options)


def noise(seconds=2, level=1.0):
    return RNG.normal(0, level, round(seconds * RATE))


def whine(seconds=2):
    """The fault: a tone, at the level and with about the kurtosis of the healthy noise."""
    tone = np.sin(np.arange(round(seconds * RATE)) * 2)
    return 0.8 * noise(seconds) + 0.6 * np.sqrt(2) * tone


def write_motor(folder="motor", healthy="normal"):
    for label, signal in ((healthy, noise), ("worn", whine)):
        Path(folder, label).mkdir(parents=True)
        for take in range(8):
            np.save(f"{folder}/{label}/{take}.npy", signal())
    return folder


NEW_RECORDINGS = {
    "sound": (noise(), "normal", "^$"),
    "a little louder": (noise(level=1.3), "normal", "^$"),
    "worn": (whine(), "worn", "^$"),
    "worn and loud": (30 * whine(), "worn", "^$"),
    "loud": (noise(level=30), "unknown", r"^The level is (29|30)\S* times the highest"),
    "quiet": (noise(level=0.1), "unknown", "times the lowest"),
    "dead": (noise(level=1e-6), "unknown", "^The sensor is dead"),
    "flat": (np.full(2 * RATE, 2.5), "unknown", "is dead"),
    "drops out": (np.r_[noise(1), np.zeros(RATE // 4), noise(1)], "unknown", "At 1.02 s: .* dead"),
    "clipped": (whine().clip(-2, 2), "unknown", "is clipped"),
    "clipped before noise": (whine().clip(-1.5, 1.5) + noise(level=0.01), "unknown", "is clipped"),
    "gaps": (np.r_[noise(), np.nan], "unknown", "missing"),
    "knocks": (noise() + 14 * (np.arange(2 * RATE) % 500 == 0), "unknown", "impulsiveness"),
    "loud late": (np.r_[noise(4), noise(1, 5)], "unknown", r"At 3\.\d+ s: The level"),
    "loud at the very end": (np.r_[noise(1.024), noise(0.1, 9)], "unknown", "At its end"),
    "worn late": (np.r_[noise(4), whine(1.5)], "unknown", r"The part from (3\.8|4\.)"),
}


def write_new():
    Path("new").mkdir()
    for name, (signal, *_) in NEW_RECORDINGS.items():
        np.save(f"new/{name}.npy", signal)


def test_recordings_that_cannot_be_vouched_for_here_and_in_the_exported_example(tmp_path):
    run = fit(write_motor(), rate=RATE)
    write_new()
    found = run.predict("new")
    for file, label, reason in found[["file", "label", "reason"]].to_numpy():
        _, expected, pattern = NEW_RECORDINGS[file.removesuffix(".npy")]
        assert label == expected, (file, reason)
        assert re.search(pattern, reason), (file, reason)
    windows = run.predict("new/loud late.npy", per="window")
    assert list(windows["label"] == "unknown") == list(windows["start_seconds"] > 3.8)

    run.export("out")
    printed = command("out/example.py", "new", cwd=tmp_path, program="python").stdout
    example = pd.read_csv(io.StringIO(printed), keep_default_na=False)
    assert_frame_equal(example, found, atol=1e-4)


@pytest.mark.parametrize(("model", "kind"), [("auto", None), ("mlp", None), ("wdcnn", "signal")])
def test_no_model_calls_a_loud_or_dead_recording_healthy(model, kind):
    run = fit(write_motor(), model, kind=kind, rate=RATE)
    write_new()
    for tested in (True, False):
        found = run.predict("new", tested=tested).set_index("file")["label"]
        assert (found[["dead.npy", "flat.npy", "clipped.npy", "gaps.npy"]] == "unknown").all()
        assert "normal" not in list(found[["loud.npy", "knocks.npy", "loud late.npy"]])


def test_clipping_shows_through_resampling():
    run = fit(write_motor(), rate=RATE)
    np.save("fast.npy", RNG.normal(0, 2, 8 * RATE).clip(-4, 4))
    # A normal signal is beyond two deviations 4.6% of the time.
    assert run.predict("fast.npy", rate=4 * RATE)["reason"].str.contains(r"clipped: [345]\.").all()


def test_a_speed_in_hertz_gets_no_answer():
    run = fit(write_motor(), rate=RATE, rpm=1800)
    assert run.predict("motor/worn/0.npy", rpm=1500)["label"][0] == "worn"
    assert "30 Hz is 1800 rpm" in run.predict("motor/worn/0.npy", rpm=30)["reason"][0]


def test_evaluate_counts_an_unknown_answer_as_neither_right_nor_an_alarm():
    run = fit(write_motor(), rate=RATE)
    for number in range(4):
        np.save(f"motor/normal/{number}.npy", noise(level=30))
    scores = run.evaluate("motor").iloc[0]
    assert scores[["unknown", "accuracy", "forced_accuracy"]].tolist() == [0.25, 0.75, 1]
    assert scores[["missed_faults", "false_alarms"]].tolist() == [0, 0]
    assert scores["macro_f1"] == pytest.approx((2 / 3 + 1) / 2)


@pytest.mark.parametrize("signal", [noise(), RNG.uniform(size=8000), np.sin(np.arange(8000) / 7)])
def test_a_signal_that_is_merely_bounded_is_not_clipped(signal):
    assert clipped_shares(signal[None], np.array([0]), 8000) == 0


def test_the_checks_are_the_usual_statistics():
    windows = RNG.standard_t(5, (3, 2, 512)) + 7
    found = window_checks(windows)
    assert list(found["level_2"]) == pytest.approx(windows[:, 1].std(axis=1))
    assert list(found["kurtosis_1"]) == pytest.approx(
        stats.kurtosis(windows[:, 0], 1, fisher=False)
    )
    assert found["quietest_1"][0] == pytest.approx(windows[0, 0].reshape(8, 64).std(axis=1).min())


def pump(rows=600, seed=0):
    """A fault that shows only together with the load."""
    rng = np.random.default_rng(seed)
    is_faulty, loaded = rng.random((2, rows)) < 0.5
    return pd.DataFrame(
        {
            "loaded": loaded,
            "vib": 2 + 2 * loaded + 2 * is_faulty + rng.normal(0, 0.3, rows),
            "temp": rng.normal(60, 2, rows),
            "flow": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(9, 1, rows)),
            "label": np.where(is_faulty, "fault", "ok"),
        }
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"vib": np.nan}, "'vib' is missing, and never was in training."),
        ({"loaded": ""}, "'loaded' is missing, and never was in training."),
        ({"loaded": "Half"}, "'loaded' is 'Half', which training never had."),
        ({"temp": 0}, "The sensor 'temp' is dead: it reads 0, outside all training data."),
        ({"temp": 61.5}, "The sensor 'temp' is stuck or clipped: it reads 61.5 again and again."),
        ({"vib": -999}, "The sensor 'vib' is dead: it reads -999, outside all training data."),
        ({"flow": np.nan}, ""),
        ({}, ""),
    ],
)
def test_rows_that_cannot_be_vouched_for(change, reason):
    found = fit(pump()).predict(pump(100, seed=1).assign(**change))
    assert set(found["reason"]) == {reason}
    assert set(found["label"]) == ({"unknown"} if reason else {"ok", "fault"})


def test_a_logger_that_hangs_is_noticed_from_then_on():
    run, new = fit(pump()), pump(500, seed=1).assign(flow=np.nan)
    new.iloc[480:] = new.iloc[480]
    assert list(run.predict(new)["label"] == "unknown") == list(new.index >= 480)


def test_evaluate_takes_labels_however_they_are_written():
    table = pump().assign(label=lambda t: t["label"] == "fault")
    table.to_csv("t.csv", index=False)
    run = fit("t.csv")
    for same in (table, table.astype({"label": int})):
        assert_frame_equal(run.evaluate(same), run.evaluate("t.csv"))


def test_only_an_all_clear_is_withheld_for_a_value_beyond_the_healthy_ones():
    run, new = fit(pump()), pump(100, seed=1)
    found, usual = run.predict(new.assign(temp=new["temp"] + 30)), run.predict(new)
    assert list(found["label"]) == list(usual["label"].replace("ok", "unknown"))
    assert found["reason"][found["label"] == "unknown"].str.match("'temp' is .*healthy").all()


@pytest.mark.parametrize("file", ["new.csv", "new.xlsx", "new.parquet"])
def test_no_row_is_dropped(file):
    run, new = fit(pump()), pump(50, seed=1).drop(columns="label").astype({"loaded": float})
    is_empty = np.arange(50) % 10 == 0
    write = {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}[file.partition(".")[2]]
    getattr(new.mask(pd.Series(is_empty), axis=0), write)(file, index=False)
    found = run.predict(file)
    assert list(found["reason"] == "The row is empty.") == list(is_empty)
    assert list(found["label"][~is_empty]) == list(run.predict(new)["label"][~is_empty])


def test_the_empty_rows_that_a_spreadsheet_leaves_at_the_end_are_none():
    run, text = fit(pump()), pump(5, seed=1).to_csv(index=False)
    header, rows = text.split("\n", 1)
    Path("padded.csv").write_text(text + ",,,,\n" * 2)
    Path("gaps.csv").write_text(f"{header}\n,,,,\n{rows},,,,\n")
    assert [len(run.predict(file)) for file in ("padded.csv", "gaps.csv")] == [5, 7]


def test_truth_values_read_alike_however_they_are_written():
    new = pump(100, seed=1)
    spellings = [new, new.astype({"loaded": int}), new.astype({"loaded": float})]
    for number, table in enumerate((pump(), pump().astype({"loaded": int}))):
        run = fit(table, out=f"run{number}")
        for spelled in spellings:
            spelled.to_csv("new.csv", index=False)
            assert_frame_equal(run.predict("new.csv"), run.predict(new))


def test_a_new_value_among_many_rare_ones_is_named_and_answered(capsys):
    notes = [f"note {n}" for n in np.random.default_rng(1).zipf(1.5, 600)]
    table = pump().assign(note=notes)
    found = fit(table).predict(pump(20, seed=1).assign(note="fresh"))
    assert set(found["reason"]) == {""}
    assert "'fresh' in 'note'" in capsys.readouterr().err


@pytest.mark.parametrize("classes", [(0, 7), (False, True), (0.0, 1.5), (0.0, 1.0), ("0", "1")])
def test_a_dataframes_labels_keep_their_type(classes):
    table = pump().assign(label=lambda t: np.array(classes)[(t["label"] == "fault").astype(int)])
    run = fit(table)
    found = run.predict(table)["label"]
    assert found.dtype == table["label"].dtype
    assert (found == table["label"]).mean() > 0.95
    mixed = run.predict(table.assign(vib=table["vib"].mask(table.index == 0)))["label"]
    assert mixed.tolist() == ["unknown", *found[1:]]


def test_labels_from_a_text_file_come_back_as_pandas_reads_them():
    pump().assign(label=lambda t: (t["label"] == "ok") * 1).to_csv("t.csv", index=False)
    table = pd.read_csv("t.csv")
    assert (fit("t.csv").predict(table)["label"] == table["label"]).mean() > 0.95


@pytest.mark.parametrize(
    ("column", "classes", "given", "healthy"),
    [
        ("label", ["Normal_1", "IR_007", "OR_007"], None, "Normal_1"),
        ("label", ["No Failure", "Power Failure"], None, "No Failure"),
        ("label", ["not ok", "OK"], None, "OK"),
        ("label", ["abnormal", "unhealthy"], None, None),
        ("label", ["normal", "good", "bad"], None, None),
        ("label", ["normal", "new"], "new", "new"),
        ("Machine failure", [0, 1], None, "0"),
        ("passed", [0, 1], None, None),
        ("passed", [False, True], True, "true"),
    ],
)
def test_the_run_says_which_class_is_healthy(capsys, column, classes, given, healthy):
    table = blobs(90, len(classes)).drop(columns="label")
    table[column] = np.array(classes)[np.arange(90) % len(classes)]
    changes = {"models": [{"name": "forest", "optimizers": []}]}
    run = fs.fit(table, label=column, healthy=given, out="run", set=changes)
    said = (
        f"The healthy class is '{healthy}'." if healthy else "No class is known to be the healthy"
    )
    assert said in capsys.readouterr().err
    assert said.replace("'", "&#39;") in Path("run/report.html").read_text()
    assert ("missed_faults" in run.table()) == bool(healthy)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("cwru-features/feature_time_48k_2048_load_1.csv", {"label": "fault"}),
        ("ai4i2020/ai4i2020.csv", {"label": "Machine failure"}),
        ("tennessee-eastman/train.parquet", {"test": "tennessee-eastman/test.parquet"}),
        ("cwru", {}),
        ("paderborn/catalog.csv", {}),
        ("adi/catalog.csv", {}),
    ],
)
def test_on_public_data_hardly_any_right_answer_is_withheld(public_data, file, options):
    data = public_data / file
    if data.is_dir():
        catalog = pd.read_csv(REPOSITORY / "datasets/cwru.csv")
        catalog["file"] = [data / name for name in catalog["file"]]
        catalog[catalog["file"].map(Path.exists)].to_csv(data := "cwru.csv", index=False)
    if "test" in options:
        options = {"test": public_data / options["test"]}
    scores = fit(data, "auto", **options).evaluate().iloc[0]
    assert scores["accuracy"] > 0.98 * scores["forced_accuracy"] > 0.2
