import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fastparquet
import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import csv
from scipy.io import loadmat, savemat
from scipy.signal import resample_poly

import faultsearch as fs
from faultsearch.data import batches
from faultsearch.data import prepare as preparing
from faultsearch.specs.recipe import load_recipe

from support.workspace import REPOSITORY, blobs, command, table_recipe, write_hums, write_yaml


def tone(hertz, rate, seconds=1.0):
    return np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)


@pytest.fixture
def sources(tmp_path):
    folder = tmp_path / "sources"
    folder.mkdir()
    savemat(folder / "a.mat", {"de": tone(100, 4000) + tone(1500, 4000), "fe": tone(7, 4000)})
    savemat(folder / "b.mat", {"de": tone(200, 1000), "rpm": 1800})
    savemat(folder / "c.mat", {"de": tone(300, 1000)})
    (tmp_path / "catalog.csv").write_text(
        "file,label,unit,rate,channels,load\na.mat,ok,u1,4000,de,0\n"
        "b.mat,worn,u2,1000,,1\nc.mat,worn,u3,1000,de,2\n"
    )
    return folder


def recipe(tmp_path, overlap=0.0, **values):
    recordings = {"catalog": "catalog.csv", "rate": 1000, "window": 200, "overlap": overlap}
    return write_yaml(tmp_path / "r.yaml", recordings=recordings, **values)


def test_recordings_are_resampled_without_aliasing_and_cut(tmp_path, sources):
    dataset = fs.prepare(recipe(tmp_path, overlap=0.5), source=sources)
    index, signals = dataset.index(), dataset.inputs("signal")
    assert signals.shape == (27, 1, 200)
    assert list(index["position"][:9]) == list(range(0, 801, 100))
    assert list(index.iloc[9][["label", "unit", "recording", "kept_load"]]) == [
        "worn",
        "u2",
        "b.mat",
        "1",
    ]
    # The 1500 Hz tone is above the new Nyquist frequency, and must vanish.
    assert_allclose(signals[4, 0], tone(100, 1000)[400:600], atol=5e-3)
    assert_allclose(signals[10, 0], tone(200, 1000)[100:300], atol=1e-6)


def test_shards_are_bounded_and_fastparquet_reads_them(tmp_path, sources, monkeypatch):
    whole = fs.prepare(recipe(tmp_path), source=sources, store="whole")
    monkeypatch.setattr(preparing, "SHARD_BYTES", 4000)
    dataset = fs.prepare(recipe(tmp_path), source=sources)
    assert len(dataset.manifest.shards["signals"]) > 3
    assert_array_equal(dataset.inputs("features"), whole.inputs("features"))

    def read(part, column):
        files = [f"{dataset.folder}/{shard.file}" for shard in dataset.manifest.shards[part]]
        return [v for file in files for v in fastparquet.ParquetFile(file).to_pandas()[column]]

    assert_array_equal(read("signals", "signal"), whole.inputs("signal")[:, 0])
    assert read("rows", "label") == list(whole.index()["label"])


def test_the_fingerprint_follows_content_and_not_place(tmp_path, sources):
    first = fs.prepare(recipe(tmp_path), source=sources)
    written = (first.folder.path / "rows/part-00000-0000.parquet").stat().st_mtime_ns
    moved = shutil.copytree(sources, tmp_path / "moved")
    assert fs.prepare(recipe(tmp_path), source=moved).folder.url == first.folder.url
    assert (first.folder.path / "rows/part-00000-0000.parquet").stat().st_mtime_ns == written

    seen = {first.folder.url, fs.prepare(recipe(tmp_path, overlap=0.5), source=moved).folder.url}
    savemat(moved / "c.mat", {"de": tone(301, 1000)})
    seen.add(fs.prepare(recipe(tmp_path), source=moved).folder.url)
    catalog = tmp_path / "catalog.csv"
    catalog.write_text(catalog.read_text().replace("u3", "u2"))
    seen.add(fs.prepare(recipe(tmp_path), source=moved).folder.url)
    assert len(seen) == 4


def test_missing_files_are_listed_and_left_out_only_where_allowed(tmp_path, sources, capsys):
    (sources / "c.mat").unlink()
    (sources / "b.mat").rename(sources / "B.MAT")
    with pytest.raises(fs.InputError, match=r"Missing from .*: c.mat\. .*allow_missing"):
        fs.prepare(recipe(tmp_path), source=sources)
    dataset = fs.prepare(recipe(tmp_path, allow_missing=True), source=sources)
    assert dataset.manifest.missing_files == ["c.mat"]
    assert "c.mat" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"de": np.ones(1000)}, "flat"),
        ({"de": np.r_[tone(5, 1000), np.nan]}, "not finite"),
        ({"de": tone(5, 1000, 0.1)}, "less than one window"),
        ({"fe": tone(5, 1000)}, "holds the signals fe, not de"),
        (b"", "is empty"),
        (slice(0, 3000), "not a whole MAT file"),
    ],
)
def test_a_bad_recording_is_named_and_leaves_no_dataset(tmp_path, sources, variables, message):
    path = sources / "c.mat"
    if isinstance(variables, dict):
        savemat(path, variables)
    else:
        path.write_bytes(variables and path.read_bytes()[variables])
    with pytest.raises(fs.InputError, match=f"c.mat.*{message}"):
        fs.prepare(recipe(tmp_path), source=sources)
    assert not list(tmp_path.rglob("manifest.json"))


def test_a_rate_in_kilohertz_is_refused(tmp_path, sources):
    catalog = tmp_path / "catalog.csv"
    catalog.write_text(catalog.read_text().replace("4000", "4.000"))
    with pytest.raises(fs.InputError, match=r"a\.mat: its rate of 4 Hz.*hertz"):
        fs.prepare(recipe(tmp_path), source=sources)


@pytest.fixture
def server(sources):
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        cut_short = 0

        def copyfile(self, source, target):
            Handler.cut_short -= 1
            target.write(source.read(100 if Handler.cut_short >= 0 else None))

        def log_request(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=sources)) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        http.url, http.requests, http.handler = (
            f"http://127.0.0.1:{http.server_port}",
            requests,
            Handler,
        )
        yield http
        http.shutdown()


def test_sources_are_downloaded_once_and_not_at_all_with_a_folder(tmp_path, sources, server):
    local = fs.prepare(recipe(tmp_path, url=server.url), source=sources)
    assert server.requests == []
    for _ in range(2):
        assert fs.prepare(recipe(tmp_path, url=server.url)).folder.url == local.folder.url
    assert server.requests == ["/a.mat", "/b.mat", "/c.mat"]


def test_a_download_that_breaks_off_is_tried_again_and_never_kept(tmp_path, sources, server):
    server.handler.cut_short = 4
    with pytest.raises(fs.InputError, match=r"Cannot download .*a\.mat.*--source"):
        fs.prepare(recipe(tmp_path, url=server.url))
    assert fs.prepare(recipe(tmp_path, url=server.url)).manifest.rows == 15


def test_a_corrupt_shard_is_named_and_can_be_rebuilt(tmp_path):
    dataset = fs.prepare(table_recipe(tmp_path))
    shard = dataset.folder.path / "rows/part-00000-0000.parquet"
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 1
    shard.write_bytes(content)
    with pytest.raises(fs.InputError, match=r"part-00000-0000\.parquet is corrupt.*--rebuild"):
        dataset.inputs("features")
    assert fs.prepare(table_recipe(tmp_path), rebuild=True).inputs("features").shape == (300, 4)


def test_a_dataset_of_a_later_format_is_refused(tmp_path):
    path = Path(fs.prepare(table_recipe(tmp_path)).folder.url, "manifest.json")
    path.write_text(json.dumps({"kind": "dataset", "format_version": 99}))
    with pytest.raises(fs.InputError, match="Upgrade faultsearch"):
        fs.prepare(table_recipe(tmp_path))


def test_cwru_with_its_quirks(public_data):
    dataset = fs.prepare(REPOSITORY / "datasets/cwru.yaml", source=public_data / "cwru")
    index = dataset.index()
    assert dataset.manifest.classes == ["ball", "healthy", "inner", "outer"]
    windows = index["recording"].value_counts()
    # 243,938 and 63,788 samples at 48 kHz, and 121,265 at 12 kHz, in windows of a second.
    assert list(windows[["97.mat", "174.mat", "105.mat", "3001.mat"]]) == [5, 1, 10, 10]
    assert index.groupby("label")["unit"].nunique().tolist() == [7, 1, 7, 6]
    fan_end = loadmat(public_data / "cwru/270.mat")["X270_FE_time"][:, 0]
    stored = dataset.inputs("signal")[index["recording"] == "270.mat"][1, 0]
    assert np.corrcoef(stored, resample_poly(fan_end, 4, 5)[9600:19200])[0, 1] > 0.97


def test_mfpt_states_its_own_rate(public_data):
    dataset = fs.prepare(REPOSITORY / "datasets/mfpt.yaml", source=public_data / "mfpt")
    assert dataset.manifest.windows.rate == 48828
    assert dataset.index().groupby("label")["recording"].nunique().to_dict() == {
        "inner": 4,
        "outer": 4,
    }


@pytest.mark.parametrize("copy", ["", "excel_edited"])
def test_ai4i_keeps_its_six_sensors(public_data, copy):
    found = fs.inspect(REPOSITORY / "datasets/ai4i.yaml", source=public_data / "ai4i2020" / copy)
    assert len(found.statistics) == 6
    assert found.classes["rows"].tolist() == [9661, 339]


def test_the_mafaulda_recipe_reads_the_archives_layout(tmp_path):
    recipe = REPOSITORY / "datasets/mafaulda.yaml"
    rng = np.random.default_rng(0)
    for home in load_recipe(recipe).recordings.classes.values():
        folder = tmp_path / "raw" / home / ("" if home == "normal" else "6g")
        folder.mkdir(parents=True)
        columns = pa.table(list(rng.integers(-9, 9, (8, 50_000))), names=list("abcdefgh"))
        csv.write_csv(columns, folder / "12.288.csv", csv.WriteOptions(include_header=False))
    dataset = fs.prepare(recipe, source=tmp_path / "raw")
    assert (dataset.manifest.rows, dataset.manifest.windows.channels) == (10, 6)
    assert set(dataset.index()["kept_rpm"]) == {"737.28"}
    assert_array_equal(dataset.inputs("signal")[-1, 0], columns["b"])


def test_the_tmfd_recipe_leaves_out_the_second_label(tmp_path):
    table = blobs().rename(columns={"label": "fault_type"})
    table.assign(fault=table["fault_type"] != "class0").to_csv("tmfd.csv", index=False)
    dataset = fs.prepare(REPOSITORY / "datasets/tmfd.yaml", source=tmp_path)
    assert dataset.manifest.features == list("abcd")


def test_a_killed_preparation_shows_no_dataset_and_goes_on_where_it_was(tmp_path, monkeypatch):
    write_hums(tmp_path / "data", count=30)
    recipe = write_yaml(
        tmp_path / "r.yaml", folder="data", recordings={"rate": 2000, "window": 256}
    )
    # The last file to be read is the one at which the process dies.
    code = """
import os, faultsearch as fs
from faultsearch.data import batches
read, batches.SOURCE_BYTES_IN_A_BATCH = batches.read_recording, 1
batches.read_recording = lambda p, *r: os.kill(os.getpid(), 9) if p.match("w*/9*") else read(p, *r)
fs.prepare("r.yaml")
"""
    command("-c", code, program="python", cwd=tmp_path, status=-9)
    assert not list(tmp_path.rglob("manifest.json"))
    again, read = [], batches.read_recording
    monkeypatch.setattr(batches, "SOURCE_BYTES_IN_A_BATCH", 1)
    monkeypatch.setattr(batches, "read_recording", lambda *a: again.append(a) or read(*a))
    resumed = fs.prepare(recipe)
    assert 1 <= len(again) <= batches.MOST_THREADS
    assert resumed.manifest == fs.prepare(recipe, store="unbroken").manifest
