"""Checks on whole runs."""

import io
import json
from pathlib import Path

import duckdb
import fastparquet
import pandas as pd
from pandas.testing import assert_frame_equal

import faultsearch as fs
from faultsearch.formats import render

from support.workspace import results


def assert_same_run(one, other):
    assert_frame_equal(results(one), results(other), check_exact=True)
    assert_frame_equal(fs.open_run(one).table(), fs.open_run(other).table(), check_exact=True)


def assert_readers_agree(read_bytes, run):
    for name in run.contents.tables:
        content = read_bytes(f"{name}.parquet")
        Path("table.parquet").write_bytes(content)
        expected = json.loads(render(run.table(name), "json"))
        assert expected or name in ("audit", "features", "curves")
        for table in (
            pd.read_parquet(io.BytesIO(content)),
            fastparquet.ParquetFile(io.BytesIO(content)).to_pandas(),
            duckdb.read_parquet("table.parquet").df(),
        ):
            assert json.loads(render(table, "json")) == expected
