"""Opens runs for reading, also while they are going on."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from faultsearch.errors import InputError, suggest
from faultsearch.manifests import MANIFEST, read_manifest
from faultsearch.results.manifest import RunManifest
from faultsearch.results.tables import TABLES, Tables
from faultsearch.search.history import History
from faultsearch.search.journal import Journal
from faultsearch.storage import Folder, Location, open_folder

if TYPE_CHECKING:
    from faultsearch.serving.bundle import Bundle


class Run:
    """Each call sees all that the run has finished by then."""

    def __init__(self, folder: Folder) -> None:
        manifest = read_manifest(folder, RunManifest)
        if manifest is None:
            raise InputError(f"There is no run at {folder}.")
        self.folder = folder
        self.manifest = manifest
        self.name = folder.url.rpartition("/")[2]
        self._journal = Journal(folder)

    def __repr__(self) -> str:
        return f"Run({self.folder.url!r})"

    @property
    def history(self) -> History:
        self._journal.catch_up()
        return History(self._journal.records)

    @property
    def state(self) -> str:
        """`finished`, `stopped`, `failed`, or `unfinished` if it is running or was killed."""
        end = self.history.end
        return end.state if end else "unfinished"

    @property
    def trials(self) -> pd.DataFrame:
        return self.table("trials")

    def table(self, name: str = "comparison") -> pd.DataFrame:
        if name not in TABLES:
            raise InputError(f"There is no table '{name}'. {suggest(name, TABLES)}")
        return TABLES[name](self._tables())

    def bundle(self, row: int = 0) -> "Bundle":
        """The model in that row of the comparison: by default the chosen one."""
        from faultsearch.serving.bundle import Bundle

        finals = self._tables().finals()
        if not 0 <= row < len(finals):
            raise InputError(f"{self.folder} has {len(finals)} finished models, so no row {row}.")
        file = finals[row][1].bundle
        return Bundle.from_bytes(self.folder.read(file) or b"", f"{self.folder}/{file}")

    def _tables(self) -> Tables:
        return Tables(self.folder, self.manifest, self.history)


class Runs:
    """Several runs. Their tables are stacked, with a `run` column, and never averaged."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs = list(runs)

    def __iter__(self) -> Iterator[Run]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)

    @property
    def trials(self) -> pd.DataFrame:
        return self.table("trials")

    def table(self, name: str = "comparison") -> pd.DataFrame:
        names_differ = len({run.name for run in self}) == len(self)
        parts = {run.name if names_differ else run.folder.url: run.table(name) for run in self}
        return pd.concat(parts, names=["run"]).reset_index("run").reset_index(drop=True)


def open_run(location: Location) -> Run:
    """The run in a local folder or at an `s3://` URL."""
    return Run(open_folder(location))


def open_runs(*locations: Location) -> Runs:
    """The runs at these locations, each of which is a run or a folder of runs."""
    runs = []
    for folder in map(open_folder, locations):
        places = [folder] if folder.read(MANIFEST) else [folder / name for name in folder.names()]
        found = [Run(place) for place in places if place.read(MANIFEST)]
        if not found:
            raise InputError(f"There is no run at or directly under {folder}.")
        runs += found
    return Runs(runs)
