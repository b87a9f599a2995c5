"""Simulated data whose label cannot be learned must score as chance, and honest data as it is."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import faultsearch as fs
from faultsearch.data.splits import Split

from support import plants
from support.workspace import blobs, findings

pytestmark = pytest.mark.usefixtures("in_process")
# A forest finds any leak that there is.
FOREST = {"models": [{"name": "forest", "optimizers": []}], "report": False}
MACHINE, ROW = np.tile(np.arange(60), 12), np.arange(3000)
SITES = np.char.add("S", MACHINE.astype(str))


def fit(data, out="run", report=False, **options):
    return fs.fit(data, out=out, set=FOREST | {"report": report}, quiet=True, **options)


def holds_chance(run):
    """Chance is what the same answers would score if they were dealt to the rows at random."""
    answers, scores = run.table("predictions"), run.table("intervals").iloc[0]
    shares = [answers[name].value_counts(normalize=True) for name in ("label", "predicted")]
    assert scores["low"] < scores["high"]
    return scores["low"] <= (shares[0] * shares[1]).sum() <= scores["high"]


def sides(run, values):
    split = Split.read(run.folder)
    return set(np.asarray(values)[split.seen]), set(np.asarray(values)[split.test])


def fleet():
    """Each of 60 machines has its own offsets and one class."""
    rng = np.random.default_rng(0)
    sensors = rng.normal(0, 2, (60, 4))[MACHINE] + rng.normal(0, 0.4, (len(MACHINE), 4))
    classes = np.array(["ok", "worn", "bent"])[MACHINE % 3]
    return pd.DataFrame(sensors, columns=list("abcd")).assign(label=classes)


def walk():
    """Random walks, and a class that changes every 50 rows."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 4)).cumsum(0))
    return table.set_axis(list("abcd"), axis=1).assign(label=np.where(ROW // 50 % 2, "ok", "worn"))


@pytest.mark.slow
def test_drawn_plants_with_hidden_leaks_score_as_chance():
    missed = []
    for seed in range(30):
        table, leaks = plants.LEAKY[seed % 3](np.random.default_rng(seed))
        run = fit(table, f"run{seed}")
        assert set(table) - set(run.manifest.columns.names) == {"label", *leaks}, seed
        assert all(repr(name) in " ".join(run.table("audit")["found"]) for name in leaks), seed
        missed += [seed] * (not holds_chance(run))
    # Of 30 intervals at 95%, more than four miss in one draw of 64.
    assert len(missed) <= 4, missed


@pytest.mark.parametrize("seed", range(60))
def test_a_drawn_honest_table_keeps_its_features_and_its_split(seed):
    table = plants.honest(np.random.default_rng(seed)).table
    found = fs.inspect(table)
    assert set(found.statistics["feature"]) == set(table) - {"label"}
    assert found.summary.endswith("on unseen rows.")


def test_sorting_by_the_label_changes_no_score():
    table = blobs(600).assign(load=np.arange(600) // 150)
    ordered = fit(table.sort_values("label", kind="stable"), "sorted").table()
    assert ordered["level"][0] == "on unseen rows"
    # Three classes, three deviations apart: 1 - 4/3 x P(z > 1.5) is the most that can be had.
    assert ordered["accuracy"][0] == pytest.approx(0.911, abs=0.06)


@pytest.mark.parametrize(
    ("columns", "unit"),
    [
        ({"motor": 1000 + MACHINE * 37 % 61}, "motor"),
        ({"k": np.argsort(np.argsort(np.arange(60) % 3, kind="stable"))[MACHINE]}, "k"),
        ({"site": SITES, "bearing_no": np.arange(720) // 60 % 4}, "site"),
        ({"site": SITES, "unit": np.where(np.arange(720) // 60 % 2, "mm/s", "in/s")}, "site"),
        ({"site": SITES, "logged": pd.date_range("2024", periods=720, freq="h")}, "site"),
    ],
)
def test_the_column_that_fixes_the_label_is_the_unit(columns, unit):
    run = fit(fleet().assign(**columns))
    assert run.table()["level"][0] == "on unseen units"
    assert f"'{unit}' names 60 units" in findings(run, "id column")
    assert not set.intersection(*sides(run, MACHINE))
    assert unit not in run.manifest.columns.names
    assert ("unit" in columns) == ("unit" in run.manifest.columns.names)
    assert "last are held out" not in findings(run, "order column")
    assert holds_chance(run)


def test_nested_units_are_all_kept_apart_and_of_crossed_ones_the_stricter():
    hall = np.char.add("H", (MACHINE % 12).astype(str))
    run = fit(fleet().assign(site=SITES, hall=hall), "nested")
    assert not set.intersection(*sides(run, hall))
    # More lots than machines, but a lot's rows have nothing else in common.
    lot = np.char.add(
        "L", (MACHINE % 3 + 3 * np.random.default_rng(0).integers(30, size=720)).astype(str)
    )
    run = fit(fleet().assign(lot=lot, site=SITES), "crossed")
    assert not set.intersection(*sides(run, SITES))
    assert re.search(
        "'lot' names 90 .* share its values .* goes by 'site'", findings(run, "id column")
    )


def test_unit_and_feature_settle_it_by_hand():
    table = fleet().assign(site=SITES, row=np.arange(720) // 60 % 4)
    found = fs.inspect(table, feature="site")
    assert "site" in list(found.statistics["feature"])
    assert "on unseen rows" in found.summary
    run = fit(table, unit="row")
    assert not set.intersection(*sides(run, table["row"]))
    assert "'site' names 60" in findings(run, "id column")
    assert "--unit" in findings(fs.inspect(table, drop="site"), "dropped unit")


def test_machines_that_take_turns_in_a_log_are_units_though_each_has_every_class():
    machine, turn = ROW % 10, ROW // 10
    sensors = np.random.default_rng(0).normal(size=(300, 10, 4)).cumsum(0).reshape(-1, 4)
    label = np.where(turn > 100 + 10 * machine, "worn", "ok")
    run = fit(pd.DataFrame(sensors).assign(k=machine * 7 % 10, label=label))
    assert not set.intersection(*sides(run, machine))


def test_a_reading_that_is_held_between_samples_is_no_unit():
    table = blobs(600).sort_values("label").assign(k=np.random.default_rng(0).random(200).repeat(3))
    found = fs.inspect(table)
    assert "k" in list(found.statistics["feature"])
    assert "units" not in found.summary


def test_one_healthy_machine_is_a_unit_and_a_code_for_no_fault_is_none():
    table = fleet().assign(site=SITES)[np.isin(MACHINE, [0, 1, 4, 7, 2, 5, 8])]
    assert "on unseen units (ok: on unseen rows" in fs.inspect(table).summary
    coded = fs.inspect(table.replace({"site": {"S0": "none"}}))
    assert "'site' gives the label away" in findings(coded, "give-away column")


@pytest.mark.parametrize(("none", "other"), [(0, 1.5), ("-", "order ")])
def test_a_column_that_says_none_for_healthy_rows_is_left_out(none, other):
    table = blobs(600).assign(k=[other * (1 + n % 7) + other * (n % 149) for n in range(600)])
    found = fs.inspect(table.assign(k=table["k"].mask(table["label"] == "class0", none)))
    assert list(found.statistics["feature"]) == list("abcd")


@pytest.mark.parametrize("name", ["rpm", "spindle"])
def test_a_speed_that_resonates_is_no_unit(name):
    speeds = 300 * np.random.default_rng(0).integers(2, 10, 600)
    label = np.where(np.isin(speeds, [900, 1800, 2400]), "chatter", "ok")
    found = fs.inspect(blobs(600).assign(label=label, **{name: speeds}))
    assert "on unseen rows." in found.summary
    assert not findings(found, "id column")


def test_a_sensor_along_which_the_classes_take_turns_is_no_clock():
    angle = np.random.default_rng(0).uniform(0, 360, 900)
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(900, 3)))
    found = fs.inspect(table.assign(angle=angle, label=angle // 30 % 2))
    assert "angle" in list(found.statistics["feature"])
    assert "on unseen rows." in found.summary


@pytest.mark.slow
def test_no_sensor_of_a_real_pump_is_taken_for_a_unit(public_data):
    for file in sorted(public_data.glob("skab/valve*/*.csv")):
        found = fs.inspect(file, label="anomaly", drop="changepoint")
        assert found.summary.endswith("8 features. Scores would be on later rows."), file


MINUTES = pd.date_range("2024", periods=3000, freq="min")


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ({}, "they are a series. The last rows are"),
        ({"hours": np.random.default_rng(0).uniform(1, 2, 3000).cumsum()}, "'hours' counts time"),
        ({"load_cycles": ROW + ROW % 2 / 3}, "'load_cycles' counts time"),
        (
            {"installed": np.random.default_rng(0).choice(MINUTES[:40], 3000)},
            "they are a series. The last rows are",
        ),
        ({"timestamp": MINUTES}, "The last rows are held out"),
        ({"timestamp": MINUTES, "run": ROW // 10}, "The last recordings are held out"),
        ({"time_ms": ROW % 50 * 10}, "starts again, and so marks 60 recordings"),
    ],
)
def test_a_series_is_tested_on_its_last_whole_stretches(columns, said):
    run = fit(walk().assign(**columns), report=True)
    assert said in " ".join(run.table("audit")[["found", "action"]].agg(" ".join, axis=1))
    assert run.manifest.columns.names == list("abcd")
    assert sides(run, ROW // 50) == (set(range(48)), set(range(48, 60)))
    assert "resample the test set&#39;s 12 stretches" in Path("run/report.html").read_text()
    assert holds_chance(run)


def test_slow_flags_are_a_series_too():
    flags = lfilter([1], [1, -0.99], np.random.default_rng(0).normal(size=(12, 3000))).T > 0
    table = pd.DataFrame(np.where(flags, "high", "low")).assign(label=walk()["label"])
    assert "on later rows" in fs.inspect(table).summary


def test_files_that_were_joined_out_of_order_are_one_clock():
    table = walk().assign(timestamp=MINUTES).iloc[np.roll(ROW, 1000)]
    assert sides(fit(table), table.index)[1] == set(range(2400, 3000))


def test_a_table_in_time_order_gets_its_report_with_an_interval():
    run = fit(blobs().assign(timestamp=MINUTES[:300]), report=True)
    assert run.table("intervals")["resampled"][0] == "blocks of rows"
    assert "95% interval" in Path("run/report.html").read_text()


@pytest.mark.parametrize("label", ["other", "dent"])
def test_a_labels_sibling_flags_are_left_out(label):
    kinds = np.random.default_rng(0).choice(
        ["dent", "other", "rust", "scab"], 400, p=[0.2, 0.4, 0.2, 0.2]
    )
    table = blobs(400).drop(columns="label").join(pd.get_dummies(kinds, dtype=int))
    found = fs.inspect(table, label=label)
    assert list(found.statistics["feature"]) == list("abcd")
    assert "together give the label away" in findings(found, "give-away column")


@pytest.fixture
def catalog():
    """Each of 36 machines has its own resonance and one class."""
    rng, rows = np.random.default_rng(0), []
    for machine, angle in enumerate(rng.uniform(0.3, 2.8, 36)):
        for take in range(4):
            signal = lfilter([1], [1, -1.9 * np.cos(angle), 0.9025], rng.normal(size=1024))
            np.save(file := f"{machine}_{take}.npy", signal * rng.uniform(0.9, 1.1))
            rows.append((file, "ab"[machine % 2], 2000, f"daq{take}", f"M{machine}"))
    return pd.DataFrame(rows, columns=["file", "label", "rate", "device", "machine"])


@pytest.mark.parametrize("name", ["machine", "specimen"])
def test_a_catalogs_unit_is_not_the_first_likely_name(catalog, name):
    catalog.rename(columns={"machine": name}).to_csv("c.csv", index=False)
    run = fit("c.csv")
    assert run.table()["level"][0] == "on unseen units"
    assert f"'{name}' names 36 units" in findings(run, "id column")
    assert not set.intersection(*sides(run, catalog["machine"].repeat(2)))
    assert holds_chance(run)
    assert name not in findings(fs.inspect("c.csv", feature=name), "id column")


@pytest.mark.parametrize("kept", [[], ["device"]])
def test_a_test_set_without_units_has_an_unknown_level(catalog, kept):
    catalog.query("device != 'daq0'").drop(columns="device").to_csv("c.csv", index=False)
    catalog.query("device == 'daq0'")[["file", "label", "rate", *kept]].to_csv("t.csv", index=False)
    table = fleet().assign(site=SITES)
    for run in (
        fit("c.csv", test="t.csv"),
        fit(table[:600], "table", test=table[600:].drop(columns="site")),
    ):
        level = run.table()["level"][0]
        assert "at an unknown level" in level
        assert not re.search("(unseen|known) units", level)


def test_a_catalog_of_one_life_is_a_series():
    rng = np.random.default_rng(0)
    for number, level in enumerate(np.exp(rng.normal(0, 0.2, 80).cumsum())):
        np.save(f"{number}.npy", rng.normal(0, level, 1024))
    labels = np.where(np.arange(80) // 8 % 2, "a", "b")
    pd.DataFrame({"file": [f"{n}.npy" for n in range(80)], "label": labels}).to_csv("c.csv")
    run = fit("c.csv", rate=2000)
    assert "The last recordings are held out" in findings(run, "series")
    assert sides(run, np.arange(80).repeat(2))[1] == set(range(64, 80))


@pytest.mark.parametrize(("gain", "is_said"), [(0.6, True), (1, False)])
def test_a_level_that_alone_parts_the_classes_is_pointed_out(gain, is_said):
    rng = np.random.default_rng(0)
    for label, level in (("ok", 1), ("broken", gain)):
        Path("data", label).mkdir(parents=True)
        for take in range(6):
            np.save(f"data/{label}/{take}.npy", rng.normal(0, level, 4000))
    assert ("The level alone, 'rms'" in findings(fs.inspect("data", rate=2000), "level")) == is_said


def test_a_speed_in_hertz_is_questioned(catalog):
    catalog.to_csv("c.csv", index=False)
    assert "24.7 Hz is 1482 rpm" in findings(fs.inspect("c.csv", rpm=24.7), "few turns")
    assert not findings(fs.inspect("c.csv", rpm=1482), "few turns")


@pytest.mark.parametrize(
    "labels",
    [
        np.linspace(0, 1, 1100),
        np.linspace(0, 1, 1100).round(2),
        np.tile(np.arange(40, 0, -1), 10),
        np.arange(1000) % 41 / 10,
        np.random.default_rng(0).normal(300, 15, 11_000).round(),
    ],
)
def test_a_label_that_looks_continuous_is_refused_before_anything_is_read(labels):
    files = [f"absent/{n}.npy" for n in range(len(labels))]
    pd.DataFrame({"file": files, "label": labels}).to_csv("c.csv", index=False)
    for data in ("c.csv", blobs(len(labels)).assign(label=labels)):
        with pytest.raises(fs.InputError, match="looks continuous"):
            fs.inspect(data)


def test_many_numbered_classes_are_classes():
    labels = np.random.default_rng(0).integers(100, size=3000)
    assert len(fs.inspect(blobs(3000).assign(label=labels)).classes) == 100
