"""Files are parsed once, however many steps need them."""

import os
from collections import Counter
from pathlib import Path
from unittest.mock import Mock, patch

import numpy as np
import pandas as pd
import pytest

import faultsearch as fs
from faultsearch.data import batches, catalog, readers, recording_cache
from faultsearch.data.readers import excel, read_table, read_table_in_parts
from faultsearch.data.readers.sheet import Sheet
from faultsearch.data.splitter import Splitter

from support.workspace import blobs, hum, write_hums, write_yaml


@pytest.fixture
def spy(monkeypatch):
    """Replaces an attribute with a mock that records the calls and passes them on."""

    def on(owner, name):
        monkeypatch.setattr(owner, name, mock := Mock(wraps=getattr(owner, name)))
        return mock

    return on


def test_a_workbook_and_its_test_set_are_each_parsed_once(spy):
    blobs().to_excel("train.xlsx", index=False)
    blobs(seed=1).to_excel("test.xlsx", index=False)
    workbook = spy(excel, "CalamineWorkbook")
    fs.inspect("train.xlsx", test="test.xlsx")
    opened = [call.args[0].name for call in workbook.from_path.call_args_list]
    assert opened == ["train.xlsx", "test.xlsx"]


def test_a_changed_workbook_is_parsed_again_even_if_it_keeps_its_date():
    path = Path("t.xlsx")
    for seed in range(2):
        blobs(seed=seed).to_excel(path, index=False)
        os.utime(path, (0, 0))
        assert list(read_table(path, ["label"]).numbers("a")) == list(blobs(seed=seed)["a"])


@pytest.mark.parametrize(
    ("cells", "usual", "expected"),
    [
        (["1.234", "0.5", "1.234"], ",", [1234, 0.5, 1.234]),
        (["1,234", "0,5", "1,234"], ".", [1234, 0.5, 1.234]),
        (["1.234", "0,5", "7", "1.234"], None, [1.234, 0.5, 7, 1234]),
    ],
)
def test_each_part_is_one_sheet_and_passes_its_decimal_mark_on(
    spy, monkeypatch, cells, usual, expected
):
    Path("t.csv").write_text("a;label\n" + "".join(f"{cell};ok\n" for cell in cells))
    monkeypatch.setattr(readers, "CELLS_AT_ONCE", 2)
    sheets = spy(readers, "Sheet")
    parts = read_table_in_parts(Path("t.csv"), ["a"], None, usual, keeps_empty_rows=False)
    assert [part.numbers("a").item() for part in parts] == expected
    assert sheets.call_count == len(cells)


def test_each_column_of_numbers_is_parsed_once():
    table = blobs().assign(time=range(300))
    with patch.object(
        Sheet, "_parse_numbers", autospec=True, side_effect=Sheet._parse_numbers
    ) as parse:
        fs.inspect(table)
    assert sorted(call.args[1] for call in parse.call_args_list) == [*"abcd", "time"]


def test_a_catalog_is_read_once_for_its_units_and_its_entries(spy):
    rows = [
        {"file": path, "label": path.parent.name, "machine": path.stem}
        for path in sorted(write_hums(Path("data")).rglob("*.wav"))
    ]
    pd.DataFrame(rows).to_csv("catalog.csv", index=False)
    read = spy(catalog, "read_table")
    dataset = fs.prepare(write_yaml(Path("r.yaml"), recordings={"catalog": "catalog.csv"}))
    assert dataset.index()["unit"].nunique() == 6
    assert read.call_count == 1


@pytest.mark.parametrize("settings", [{}, {"rate": 2000, "window": 256}])
def test_each_recording_is_read_once(spy, settings):
    """With a rate and a window, the first pass looks only for the speed that a file states."""
    for label, hertz in (("ok", 100), ("worn", 400)):
        Path("data", label).mkdir(parents=True)
        for seed in range(3):
            np.savez(f"data/{label}/{seed}.npz", acc=hum(hertz, seed), fs=2000, rpm=1500)
    read = spy(batches, "read_recording")
    fs.prepare(write_yaml(Path("r.yaml"), folder="data", recordings=settings))
    assert read.call_count == 6


def test_recordings_that_do_not_fit_in_the_cache_are_read_again(spy, monkeypatch):
    write_hums(Path("data"))
    recipe = write_yaml(Path("r.yaml"), folder="data", recordings={"first_seconds": 0.5})
    cached = fs.prepare(recipe)
    monkeypatch.setattr(recording_cache, "CACHE_BYTES", 5 * np.zeros(1000, np.float32).nbytes)
    read = spy(batches, "read_recording")
    assert fs.prepare(recipe, store="other").manifest == cached.manifest
    reads = Counter(call.args[0] for call in read.call_args_list)
    assert Counter(reads.values()) == {1: 5, 2: 7}


def test_the_channels_of_one_file_are_cached_apart():
    np.savez("both.npz", left=hum(100, 0), right=hum(400, 0), fs=2000)
    Path("c.csv").write_text("file,label,channels\nboth.npz,ok,left\nboth.npz,worn,right\n")
    dataset = fs.prepare(write_yaml(Path("r.yaml"), recordings={"catalog": "c.csv"}))
    centroids = dataset.features()["spectral_centroid"].groupby(dataset.index()["label"]).mean()
    assert centroids["ok"] < 250 < centroids["worn"]


def test_a_warning_about_the_rate_is_given_once_in_each_call(capsys):
    write_hums(Path("data"))
    for _ in range(2):
        fs.inspect("data", rate=999)
        assert capsys.readouterr().err.count("stated to be at 2000 Hz") == 1


def test_a_dataset_reads_each_shard_of_rows_once(spy):
    write_hums(Path("data"))
    dataset = fs.prepare(write_yaml(Path("r.yaml"), folder="data", recordings={}))
    read = spy(dataset, "_read")
    Splitter.of(dataset)
    dataset.index(), dataset.labels(), dataset.inputs("features"), dataset.checks
    assert [call.args[0] for call in read.call_args_list] == dataset.manifest.shards["rows"]
