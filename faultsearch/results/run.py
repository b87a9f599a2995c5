"""A run as Python users hold it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from faultsearch.errors import InputError
from faultsearch.manifests import read_manifest
from faultsearch.optimizers.space import Params
from faultsearch.results.contents import CONTENTS, Contents
from faultsearch.results.logs import driver_log, trial_logs
from faultsearch.results.queries import table_of
from faultsearch.results.snapshot import Snapshot
from faultsearch.search.history import History
from faultsearch.search.journal import Journal
from faultsearch.search.manifest import RunManifest
from faultsearch.storage import Folder, Location

# What draws is imported where it is used, so that a table comes at once.
if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Run:
    """Each call sees all that the run has finished by then. A task may subclass it."""

    manifest_type: ClassVar[type[RunManifest]] = RunManifest
    snapshot_type: ClassVar[type[Snapshot]] = Snapshot
    contents: ClassVar[Contents] = CONTENTS

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.name = folder.name
        self.manifest = self._read_manifest()
        self._journal = Journal(folder)

    def __repr__(self) -> str:
        return f"Run({self.folder.url!r})"

    def _repr_html_(self) -> str:
        from faultsearch.results.report.page import card

        return card([self.snapshot()])

    @property
    def history(self) -> History:
        seen = self._journal.segments
        self._journal.catch_up()
        if self._journal.segments > seen:  # another command may have extended the job
            self.manifest = self._read_manifest()
        return History(self._journal.records)

    @property
    def state(self) -> str:
        """`finished`, `stopped`, `failed`, or `unfinished` if it is running or was killed."""
        end = self.history.end
        return end.state if end else "unfinished"

    @property
    def best(self) -> Params:
        """The parameters behind the first row of the comparison."""
        if not (winners := self.snapshot().winners):
            raise InputError(f"{self.folder} has no result yet.")
        return dict(winners[0].members[0][1])

    @property
    def trials(self) -> pd.DataFrame:
        return self.table("trials")

    def table(self, name: str = "comparison", **options: Any) -> pd.DataFrame:
        """`scores`, `ranks` and `pairs` take the options `metric`, `by` and `test`."""
        return table_of([self.snapshot()], name, **options).drop(columns="run", errors="ignore")

    def plot(
        self, name: str, *, model: str | None = None, optimizer: str | None = None
    ) -> "Figure":
        """One of the report's figures, for all searches or only for those named."""
        from faultsearch.results.figures.drawing import plot

        return plot(self.snapshot().only(model, optimizer), name)

    def report(
        self,
        out: Location | None = None,
        *,
        figures: Location | None = None,
        figure_format: str | Sequence[str] = "png",
    ) -> str:
        """Writes the page, by default into the run, and says where. `figures` is a folder."""
        from faultsearch.results.report.files import write_report

        return write_report([self.snapshot()], out, figures, figure_format)

    def logs(
        self,
        trial: int | None = None,
        *,
        model: str | None = None,
        optimizer: str | None = None,
        seed: int | None = None,
        failed: bool = False,
        final: bool = False,
    ) -> str:
        """The driver's log or, with any argument, the output and tracebacks of those trials."""
        snapshot = self.snapshot().only(model, optimizer)
        if (trial, model, optimizer, seed, failed, final) == (None, None, None, None, False, False):
            return driver_log(snapshot)
        return trial_logs(snapshot, trial, seed, failed, final)

    def snapshot(self, name: str | None = None) -> Snapshot:
        """The run as it is now, for the tables and figures that are worked out from it."""
        history = self.history
        return self.snapshot_type(
            name or self.name, self.folder, self.manifest, history, self.contents
        )

    def _read_manifest(self) -> RunManifest:
        if (manifest := read_manifest(self.folder, self.manifest_type)) is None:
            raise InputError(f"There is no run at {self.folder}.")
        return manifest
