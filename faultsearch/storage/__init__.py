"""The one door to local folders and S3."""

import io
import os
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from platformdirs import user_cache_dir

from faultsearch.errors import InputError
from faultsearch.storage.folder import Folder
from faultsearch.storage.local import LocalFolder

__all__ = [
    "Folder",
    "LocalFolder",
    "Location",
    "cache_folder",
    "open_folder",
    "parquet_bytes",
    "parquet_table",
]

Location = str | os.PathLike[str]


def open_folder(location: Location) -> Folder:
    text = os.fspath(location)
    scheme, is_url, _ = text.partition("://")
    if not is_url:
        return LocalFolder(text)
    if scheme != "s3":
        raise InputError(f"'{scheme}://' is not supported. Give a local folder or an s3:// URL.")
    from faultsearch.storage.s3 import S3Folder  # slow to import

    return S3Folder(text)


def cache_folder() -> LocalFolder:
    """Where this machine keeps downloads and its copies of remote shards. Safe to delete."""
    return LocalFolder(os.environ.get("FAULTSEARCH_CACHE") or user_cache_dir("faultsearch"))


def parquet_bytes(table: pa.Table, **options: Any) -> bytes:
    buffer = io.BytesIO()
    # fastparquet reads list columns only from version 1 pages.
    pq.write_table(table, buffer, data_page_version="1.0", **options)
    return buffer.getvalue()


def parquet_table(content: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(content)).read()
