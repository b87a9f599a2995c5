"""Parquet, and any other table that Arrow holds."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from faultsearch.data.readers.contents import Contents
from faultsearch.errors import InputError


def read_cells(path: Path, known: Collection[str], at_once: int) -> Iterator[pd.DataFrame]:
    with pq.ParquetFile(path) as file:
        if not file.metadata.num_rows:
            raise InputError(f"{path} has a header and no rows.")
        names, line = _own_columns(file.schema_arrow), 1
        for batch in file.iter_batches(max(1, at_once // len(names)), columns=names):
            columns = [_text(path, name, batch[name]) for name in names]
            cells = pa.table(columns, [name.strip() for name in names]).to_pandas()
            yield cells.set_axis(range(line, line := line + len(batch)))


def read_contents(path: Path, channels: Sequence[str]) -> Contents:
    table = pq.ParquetFile(path).read()
    return Contents.of_variables({n: table[n].to_numpy() for n in _own_columns(table.schema)})


def _own_columns(schema: pa.Schema) -> list[str]:
    return [name for name in schema.names if not name.startswith("__index_level_")]


def _text(path: Path, name: str, column: pa.Array) -> pa.Array:
    if pa.types.is_nested(column.type):
        raise InputError(f"{path}: the column '{name}' holds lists. Each cell must be one value.")
    return column.cast(pa.string()).fill_null("")
