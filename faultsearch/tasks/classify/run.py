"""A classification run, with its models to predict, evaluate, explain, export and fine-tune."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from faultsearch.data.splits import SPLIT, Split
from faultsearch.errors import FaultsearchError, InputError, suggest
from faultsearch.messages import messages
from faultsearch.results.run import Run
from faultsearch.storage import LocalFolder, Location, cache_folder, open_folder
from faultsearch.tasks.classify.contents import CONTENTS
from faultsearch.tasks.classify.manifest import ClassifyManifest
from faultsearch.tasks.classify.records import Scored
from faultsearch.tasks.classify.snapshot import ClassifySnapshot

# What serves, reads or draws is imported where it is used, so that a table comes at once.
if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from faultsearch.data.options import Data
    from faultsearch.serving.bundle import Bundle
    from faultsearch.serving.samples import Samples
    from faultsearch.training.module import TrainedModel

log = logging.getLogger(__name__)


class ClassifyRun(Run):
    manifest_type, snapshot_type, contents = ClassifyManifest, ClassifySnapshot, CONTENTS
    manifest: ClassifyManifest

    def snapshot(self, name: str | None = None) -> ClassifySnapshot:
        return cast(ClassifySnapshot, super().snapshot(name))

    def bundle(self, row: int | str = 0, tested: bool = False) -> "Bundle":
        """The model in that row of the comparison, or the best of that name.

        It has learned from all rows. `tested` gives the one that was scored.
        """
        if isinstance(row, str):
            return self._bundle(self._scored(row), tested)
        if not 0 <= row < len(winners := self.snapshot().winners):
            raise InputError(f"{self.folder} has {len(winners)} finished models, so no row {row}.")
        return self._bundle(winners[row].scored, tested)

    def model(self, name: str | None = None, *, tested: bool = False) -> "TrainedModel":
        """The best network of that name, or the chosen one, as a torch module to fine-tune."""
        from faultsearch.training.module import TrainedModel  # imports torch

        with messages():
            return TrainedModel(self._bundle(self._scored(name), tested))

    def _bundle(self, scored: Scored, tested: bool) -> "Bundle":
        from faultsearch.serving.bundle import Bundle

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
            given, bundle = DataOptions.of(**options), self._bundle(self._scored(model), tested)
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
            given, scored = DataOptions.of(**options), self._scored(model)
            bundle = self._bundle(scored, tested or data is None)
            if data is not None:
                if not tested and scored.deployed:
                    log.info(
                        "The model has learned from all the run's rows: only new ones test it."
                    )
                samples = read_samples(bundle.manifest, data, given, labelled=True)
                return evaluate(bundle, samples, as_list(snr))
            if given != DataOptions():
                raise InputError(
                    "The test set is read already. Give data, or leave those options out."
                )
            return self.snapshot().with_level(evaluate(bundle, self._test_set(), as_list(snr)))

    def explain(
        self, recording: "Data", *, model: str | None = None, tested: bool = False, **options: Any
    ) -> "Figure":
        """The envelope spectrum with the defect lines marked. `options` are those of `predict`."""
        from faultsearch.data.options import DataOptions
        from faultsearch.serving.explain import explain  # imports matplotlib

        with messages():
            bundle = self._bundle(self._scored(model), tested)
            return explain(bundle, recording, DataOptions.of(**options))

    def export(
        self, out: Location, *, model: str | None = None, tested: bool = False
    ) -> pd.DataFrame:
        """Writes ONNX files and an example. Gives each file's size, latency and test accuracy."""
        from faultsearch.serving.export import export  # imports onnx

        if not isinstance(folder := open_folder(out), LocalFolder):
            raise InputError("Export to a folder on this machine.")
        with messages():
            scored = self._scored(model)
            measured = self._bundle(scored, tested=True)
            bundle = self._bundle(scored, tested) if scored.deployed and not tested else measured
            return self.snapshot().with_level(export(bundle, measured, folder, self._test_set()))

    def _scored(self, model: str | None) -> Scored:
        snapshot = self.snapshot()
        names, history = [each.search.model for each in snapshot.winners], snapshot.history
        if not names:
            raise InputError(f"{self.folder} has no finished model yet. Resume the run.")
        if model not in names and any(search.model == model for search in snapshot.searches):
            raise InputError(f"'{model}' has no finished final fit in {self.folder}.")
        if model and model not in names:
            raise InputError(f"{self.folder} has no model '{model}'. {suggest(model, names)}")
        if not model and not history.is_complete:
            log.warning(
                "The run is being extended, so this is the model from when it last finished."
                if history.finished_finals
                else "The run has not finished, so this is only its best model so far."
            )
        winner = snapshot.winners[names.index(model) if model else 0]
        for each in winner.shortcomings:
            log.warning("%s", each)
        return winner.scored

    def _test_set(self) -> Iterator["Samples"]:
        from faultsearch.serving.samples import stored_samples

        dataset = self.manifest.open_dataset(self.folder)
        return stored_samples(dataset, self._split().test)

    def _split(self) -> Split:
        if (split := Split.read(self.folder)) is None:
            raise InputError(f"{self.folder}/{SPLIT} is missing.")
        return split


RUN = ClassifyRun
