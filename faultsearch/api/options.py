"""Arguments that several calls take."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from faultsearch.results.run import Run
from faultsearch.storage import Folder, Location, open_folder

DEFAULT_STORE = "store"
STORE_VARIABLE, OUT_VARIABLE = "FAULTSEARCH_STORE", "FAULTSEARCH_OUT"
Start = Mapping[str, Any] | Sequence[Mapping[str, Any]] | Run | Location | None


def start_value(start: Start) -> Any:
    """`start` as a job has it."""
    if isinstance(start, Run):
        return start.folder.url
    return open_folder(start).url if isinstance(start, str | os.PathLike) else start


def open_store(store: Location | None) -> Folder:
    return open_folder(store or os.environ.get(STORE_VARIABLE) or DEFAULT_STORE)


def places(name: str, store: Location | None, out: Location | None) -> tuple[Folder, Folder]:
    """Where the datasets go, and where the run does."""
    datasets = open_store(store)
    out = out or os.environ.get(OUT_VARIABLE)
    folder = open_folder(out) if out else datasets / f"runs/{name}"
    # Workers that are given a run on S3 may see nothing else.
    return (folder if folder.is_remote and not (store or datasets.is_remote) else datasets), folder


def local_path(location: Location | None) -> Path | None:
    return None if location is None else Path(location).expanduser()
