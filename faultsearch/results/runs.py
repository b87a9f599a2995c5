"""Several runs, taken together."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from faultsearch.results.queries import table_of
from faultsearch.results.run import Run
from faultsearch.results.snapshot import Snapshot
from faultsearch.storage import Location


class Runs:
    """Several runs. Their tables have a `run` column, and are averaged only on request."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs = list(runs)

    def __iter__(self) -> Iterator[Run]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)

    def __repr__(self) -> str:
        return f"Runs({self._runs!r})"

    def _repr_html_(self) -> str:
        from faultsearch.results.report.page import card

        return card(self._snapshots())

    @property
    def trials(self) -> pd.DataFrame:
        return self.table("trials")

    def table(self, name: str = "comparison", **options: Any) -> pd.DataFrame:
        """As `Run.table`. With `pool=True`, a comparison joins runs on different data or splits."""
        return table_of(self._snapshots(), name, **options)

    def report(
        self,
        out: Location | None = None,
        *,
        figures: Location | None = None,
        figure_format: str | Sequence[str] = "png",
    ) -> str:
        """As `Run.report`: one page for all, by default `report.html` in the working folder."""
        from faultsearch.results.report.files import write_report

        return write_report(self._snapshots(), out, figures, figure_format)

    def _snapshots(self) -> list[Snapshot]:
        runs = {run.folder.url: run for run in self}  # one that is named twice counts once
        names_differ = len({run.name for run in runs.values()}) == len(runs)
        return [run.snapshot(None if names_differ else url) for url, run in runs.items()]
