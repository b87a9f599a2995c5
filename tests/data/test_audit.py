"""The leakage audit and `inspect`."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile
from scipy.signal import resample_poly
from scipy.stats import mannwhitneyu

import faultsearch as fs
from faultsearch.data.splitter import Splitter
from faultsearch.specs.split import SplitSpec

from support.workspace import blobs, command, findings, write_hums, write_yaml

RNG = np.random.default_rng(0)
ROW = np.arange(300)


@pytest.mark.parametrize(
    ("name", "values", "check"),
    [
        ("Sample_ID", RNG.integers(10**6, size=300), "id column"),
        ("k", RNG.permutation(300) + 1000, "id column"),
        ("k", ROW / 4, "id column"),
        ("k", [f"AB{n}" for n in RNG.permutation(300)], "id column"),
        ("Timestamp", 1.7e9 + RNG.random(300).cumsum(), "order column"),
        ("k", np.array(["x", "y", "z"])[ROW % 3], "give-away column"),
        ("Time [min]", RNG.random(300).cumsum(), "order column"),
        ("k", 7 * (ROW % 3 == 2), "give-away column"),
        ("k", ROW % 3 > 0, "give-away column"),
        ("k", np.where(ROW % 3 == 0, np.nan, RNG.random(300)), "give-away column"),
    ],
)
def test_a_column_that_would_leak_is_named_and_not_trained_on(name, values, check):
    table = blobs().assign(**{name: values})
    found = fs.inspect(table)
    assert list(found.statistics["feature"]) == list("abcd")
    assert f"'{name}'" in findings(found, check)
    assert name in list(fs.inspect(table, feature=name).statistics["feature"])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Id", RNG.normal(size=300)),
        ("health index", RNG.integers(100, size=300)),
        ("Ts", RNG.normal(60, 5, 300)),
        ("fan", RNG.integers(60, 90, 300)),
        ("k", (4 * (ROW % 3) + RNG.normal(0, 0.5, 300)).round(1)),
        ("k", RNG.choice(["6205", "6308", "NU210"], 300)),
        ("k", RNG.choice(["1.2.10", "2.0.14"], 300)),
        ("motor", RNG.integers(2, size=300)),
        ("k", np.sort(RNG.normal(size=300))),
        ("k", np.where(RNG.random(300) < 0.8, ROW % 3, 0).astype(str).astype(object) + "th"),
        ("k", ROW % 3 + RNG.random(300) / 2),
    ],
)
def test_an_honest_column_is_kept(name, values):
    assert name in list(fs.inspect(blobs().assign(**{name: values})).statistics["feature"])


@pytest.mark.parametrize("bearing", [np.array(["DE", "NDE"])[ROW % 2], ROW // 5])
def test_the_column_that_names_the_machine_groups_the_split(bearing):
    found = fs.inspect(blobs().assign(bearing=bearing, pump_id=ROW // 10).set_index("pump_id"))
    assert "on unseen units" in found.summary
    assert "'pump_id' names 30 units. Not trained on. The rows of" in findings(found, "id column")


def test_ai4i_has_two_ids_and_five_columns_that_give_the_label_away(public_data):
    found = fs.inspect(public_data / "ai4i2020/ai4i2020.csv", label="Machine failure")
    assert "'TWF', 'HDF', 'PWF', 'OSF', 'RNF' together" in findings(found, "give-away column")
    assert all(name in findings(found, "id column") for name in ("UDI", "Product ID"))
    assert len(found.statistics) == 6


def test_duplicates_rare_classes_and_imbalance_are_counted():
    table = blobs()
    found = fs.inspect(pd.concat([table, table[:7], table[7:9].assign(label="odd")]))
    assert findings(found, "duplicate rows").startswith(
        "9 rows are duplicates of earlier ones. 2 of"
    )
    assert "rows of odd" in findings(found, "rare class")
    assert "'odd' 2" in findings(found, "imbalance")


def test_what_a_catalog_shows(tmp_path):
    write_hums(tmp_path)
    rows = [("ok/0.wav", "ok", "a", 4000, 1800, 0)]
    rows += [(f"worn/{n}.wav", "worn", "bc"[n % 2], "", 1500, n // 2) for n in range(6)]
    catalog = pd.DataFrame(rows, columns=["file", "label", "unit", "rate", "rpm", "load"])
    catalog.to_csv("c.csv", index=False)
    recipe = write_yaml(tmp_path / "r.yaml", recordings={"catalog": "c.csv", "overlap": 0.5})
    found = fs.inspect(recipe, hold_out="load=2")
    assert "50%" in findings(found, "overlapping windows")
    assert "of ok" in findings(found, "one unit")
    assert "of ok" in findings(found, "one recording")
    assert "units b, c" in findings(found, "unit on both sides")
    assert "follows the class: ok, worn. All are resampled to 1600 Hz" in findings(
        found, "sampling rate"
    )
    assert "follows the class: ok, worn" in findings(found, "speed")


def test_no_feature_tells_a_class_by_its_rate(tmp_path):
    rng = np.random.default_rng(0)
    for label, step in (("fast", 1), ("slow", 4)):
        (tmp_path / "data" / label).mkdir(parents=True)
        for number in range(6):
            noise = resample_poly(rng.normal(size=48_000), 1, step)
            wavfile.write(f"data/{label}/{number}.wav", 48_000 // step, noise)
    dataset = fs.prepare(
        write_yaml(tmp_path / "r.yaml", folder="data", recordings={"window": 1024})
    )
    x, y = dataset.inputs("features"), dataset.labels()
    assert mannwhitneyu(x[y == 0], x[y == 1]).pvalue.min() > 1e-3


def test_copies_of_a_recording_stay_on_one_side(tmp_path):
    data = write_hums(tmp_path / "data")
    for file in list(data.glob("*/*.wav")):
        (home := file.parent / f"{file.parent.name}{file.stem}").mkdir()
        shutil.copytree(home, again := f"{home}-again")
        shutil.copy(file.rename(home / "take.wav"), again)
    dataset = fs.prepare(write_yaml(tmp_path / "r.yaml", folder="data", recordings={}))
    split = Splitter.of(dataset).split(SplitSpec())
    bearings = dataset.index()["unit"].str.removesuffix("-again")
    assert not set(bearings[split.test]) & set(bearings[split.seen])
    assert len(split.test) + len(split.seen) == len(bearings)


def test_the_command_prints_and_plots_whatever_the_names(tmp_path):
    data = write_hums(tmp_path / "data")
    (data / "ok").rename(data / "$\\bad{$")
    out = command("inspect", data, "--plots", "p.svg", cwd=tmp_path).stdout
    assert all(part in out for part in ("$\\bad{$", "spectral_centroid", "Leakage audit"))
    assert "$\\bad{$" in (tmp_path / "p.svg").read_text()


def test_inspect_gives_each_features_quartiles_by_class():
    # The test set is given, so that all of these rows are looked at.
    table = blobs()
    found = fs.inspect(table, test=blobs(seed=1)).by_class.set_index(["feature", "label"])
    values = table.query("label == 'class2'")["b"].to_numpy()
    expected = [values.mean(), values.std(ddof=1), *np.quantile(values, [0.25, 0.5, 0.75])]
    assert list(found.loc["b", "class2"]) == pytest.approx(expected)
