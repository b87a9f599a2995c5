"""Opens a run for reading, also while it is going on."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from faultsearch.data.splits import SPLIT, Split
from faultsearch.errors import FaultsearchError, InputError, suggest
from faultsearch.manifests import read_manifest
from faultsearch.messages import messages
from faultsearch.results.analysis import table_of
from faultsearch.results.analysis.snapshot import Snapshot
from faultsearch.results.manifest import RunManifest
from faultsearch.results.tables import Tables
from faultsearch.search.history import History
from faultsearch.search.journal import Journal
from faultsearch.storage import Folder, LocalFolder, Location, cache_folder, open_folder

# What serves, reads or draws is imported where it is used, so that a table comes at once.
if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from faultsearch.data.options import Data
    from faultsearch.serving.bundle import Bundle
    from faultsearch.serving.samples import Samples

log = logging.getLogger(__name__)


class Run:
    """Each call sees all that the run has finished by then."""

    def __init__(self, folder: Folder) -> None:
        manifest = read_manifest(folder, RunManifest)
        if manifest is None:
            raise InputError(f"There is no run at {folder}.")
        self.folder = folder
        self.manifest = manifest
        self.name = folder.name
        self._journal = Journal(folder)

    def __repr__(self) -> str:
        return f"Run({self.folder.url!r})"

    def _repr_html_(self) -> str:
        from faultsearch.results.report.page import card

        return card([self.snapshot()])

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

    def bundle(self, row: int = 0, tested: bool = False) -> "Bundle":
        """The model in that row of the comparison: by default the chosen one.

        `auto` is deployed after learning from all rows. `tested` gives the one that was scored.
        """
        from faultsearch.serving.bundle import Bundle

        finals = self._tables().finals()
        if not 0 <= row < len(finals):
            raise InputError(f"{self.folder} has {len(finals)} finished models, so no row {row}.")
        scored = finals[row][1]
        file = scored.bundle if tested else scored.deployed or scored.bundle
        bundle = Bundle.from_bytes(self.folder.read(file) or b"", f"{self.folder}/{file}")
        if bundle.manifest.ranges:
            return bundle
        return self._with_ranges(bundle, file, is_deployed=file != scored.bundle)

    def _with_ranges(self, bundle: "Bundle", file: str, is_deployed: bool) -> "Bundle":
        """A model of format version 1 has none of its own, so they are taken from its dataset."""
        from faultsearch.serving.ranges import TrainingRanges

        # That reads every signal, so it is done once on each machine.
        about = f"{self.manifest.dataset.fingerprint} {self.manifest.healthy} {file}"
        cache, name = cache_folder(), f"ranges/{hashlib.sha256(about.encode()).hexdigest()}.json"
        if stored := cache.read(name):
            return bundle.with_ranges(TrainingRanges.model_validate_json(stored))
        try:
            dataset = self.manifest.open_dataset(self.folder)
            rows = np.arange(dataset.manifest.rows) if is_deployed else self._split().seen
            ranges = TrainingRanges.of(
                dataset, bundle.manifest.columns, rows, self.manifest.healthy
            )
        except FaultsearchError as error:
            log.warning("Without its dataset, this model cannot check its input. %s", error)
            return bundle
        with suppress(FaultsearchError, OSError):
            cache.write(name, ranges.model_dump_json().encode())
        return bundle.with_ranges(ranges)

    def predict(
        self,
        data: "Data",
        *,
        per: str = "recording",
        model: str | None = None,
        tested: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """A label and each class's probability, for each row of a table or each recording.

        Where the model cannot know, the label is "unknown", and `reason` says why.
        `model` names another than the chosen one. `options` are those of `fit` for reading data.
        """
        parts = self.predict_in_parts(data, per=per, model=model, tested=tested, **options)
        answers = pd.concat(parts, ignore_index=True)
        if isinstance(data, pd.DataFrame) and "file" not in answers:
            return answers.set_axis(data.index)
        return answers

    def predict_in_parts(
        self,
        data: "Data",
        *,
        per: str = "recording",
        model: str | None = None,
        tested: bool = False,
        **options: Any,
    ) -> Iterator[pd.DataFrame]:
        """`predict`, for data that need not fit in memory."""
        from faultsearch.data.options import DataOptions
        from faultsearch.serving.predict import predict

        with messages():
            given, bundle = DataOptions.of(**options), self.bundle(self._row_of(model), tested)
            yield from predict(bundle.manifest, bundle.outputs, data, given, per)

    def evaluate(
        self,
        data: "Data | None" = None,
        *,
        snr: float | Sequence[float] = (),
        model: str | None = None,
        tested: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """Scores on labelled data, or else on the test set: as it is, and at each `snr` in dB."""
        from faultsearch.data.options import DataOptions, as_list
        from faultsearch.serving.evaluate import evaluate
        from faultsearch.serving.samples import read_samples

        with messages():
            given, row = DataOptions.of(**options), self._row_of(model)
            bundle = self.bundle(row, tested or data is None)
            if data is not None:
                if not tested and self._tables().finals()[row][1].deployed:
                    log.info(
                        "The model has learned from all the run's rows: only new ones test it."
                    )
                samples = read_samples(bundle.manifest, data, given, labelled=True)
                return evaluate(bundle, samples, as_list(snr))
            if given != DataOptions():
                raise InputError(
                    "The test set is read already. Give data, or leave those options out."
                )
            return self._tables().with_level(evaluate(bundle, self._test_set(), as_list(snr)))

    def explain(
        self, recording: "Data", *, model: str | None = None, tested: bool = False, **options: Any
    ) -> "Figure":
        """The envelope spectrum with the defect lines marked. `options` are those of `predict`."""
        from faultsearch.data.options import DataOptions
        from faultsearch.results.evidence import explain  # imports matplotlib

        with messages():
            bundle = self.bundle(self._row_of(model), tested)
            return explain(bundle, recording, DataOptions.of(**options))

    def export(
        self, out: Location, *, model: str | None = None, tested: bool = False
    ) -> pd.DataFrame:
        """Writes ONNX files and an example. Gives each file's size, latency and test accuracy."""
        from faultsearch.serving.export import export  # imports onnx

        if not isinstance(folder := open_folder(out), LocalFolder):
            raise InputError("Export to a folder on this machine.")
        with messages():
            row, tables = self._row_of(model), self._tables()
            scored = self.bundle(row, tested=True)
            bundle = self.bundle(row) if tables.finals()[row][1].deployed and not tested else scored
            return tables.with_level(export(bundle, scored, folder, self._test_set()))

    def _row_of(self, model: str | None) -> int:
        names = [final.search.model for final, _ in self._tables().finals()]
        if not names:
            raise InputError(f"{self.folder} has no finished model yet. Resume the run.")
        if model and model not in names:
            raise InputError(f"{self.folder} has no model '{model}'. {suggest(model, names)}")
        if not model and self.state != "finished":
            log.warning("The run has not finished, so this is only its best model so far.")
        return names.index(model) if model else 0

    def _test_set(self) -> Iterator["Samples"]:
        from faultsearch.serving.samples import stored_samples

        dataset = self.manifest.open_dataset(self.folder)
        return stored_samples(dataset, self._split().test)

    def _split(self) -> Split:
        if (split := Split.read(self.folder)) is None:
            raise InputError(f"{self.folder}/{SPLIT} is missing.")
        return split

    def _tables(self) -> Tables:
        return Tables(self.folder, self.manifest, self.history)

    def snapshot(self, name: str | None = None) -> Snapshot:
        """The run as it is now, for the tables and figures that are worked out from it."""
        return Snapshot(name or self.name, self._tables())


def open_run(location: Location) -> Run:
    """The run in a local folder or at an `s3://` URL."""
    return Run(open_folder(location))
