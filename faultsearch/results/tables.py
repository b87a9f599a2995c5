"""A run's tables, each derived from its journal."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from faultsearch.data.dataset import Finding
from faultsearch.errors import InputError
from faultsearch.models import BASELINE
from faultsearch.results.manifest import RunManifest
from faultsearch.results.tradeoff import tradeoff_table
from faultsearch.search.history import History
from faultsearch.search.records import UNTUNED, Scored, SearchId, Trial
from faultsearch.search.search import best_of
from faultsearch.serving.metrics import ALARM_METRICS, HEADLINE_METRICS
from faultsearch.storage import Folder, parquet_table

SEARCH_COLUMNS = {"model": "str", "optimizer": "str", "seed": "int64"}


@dataclass(frozen=True)
class Tables:
    folder: Folder
    manifest: RunManifest
    history: History

    def trials(self) -> pd.DataFrame:
        """A row per candidate."""
        trials = self._trials()
        rows = (
            (*t.search, t.number, t.generation, o.status, o.loss, o.epochs, o.seconds)
            + (o.started, o.device, o.worker, o.error)
            for t in trials
            for o in [t.outcome]
        )
        table = _frame(
            rows,
            trial="int64",
            generation="int64",
            status="str",
            loss="float64",
            epochs="int64",
            seconds="float64",
            started="float64",
            device="str",
            worker="str",
            error="str",
        )
        return table.assign(**_parameters(trials))

    def curves(self) -> pd.DataFrame:
        """A row per epoch and fold, of every candidate and every final fit."""
        rows = (
            (*trial.search, trial.number, trial.final, fold, epoch, *losses)
            for trial in self._trials() + [final for final, _ in self.finals()]
            for fold, curve in enumerate(trial.outcome.curves)
            for epoch, losses in enumerate(zip(curve.train, curve.validation, strict=True), 1)
        )
        counts = {"trial": "int64", "final": "bool", "fold": "int64", "epoch": "int64"}
        return _frame(rows, **counts, train_loss="float64", validation_loss="float64")

    def comparison(self) -> pd.DataFrame:
        """A row per search and baseline. The first is the chosen model."""
        rows = (
            (*final.search, len(self._of(final.search)), final.outcome.loss)
            + tuple(scored.metrics[name] for name in self._headlines)
            + (self.manifest.split.test_rows, self.manifest.split.test_units or None)
            for final, scored in self.finals()
        )
        scores = dict.fromkeys(("validation_loss", *self._headlines), "float64")
        return self.with_level(
            _frame(rows, trials="int64", **scores, test_rows="int64", test_units="Int64")
        )

    def summary(self) -> pd.DataFrame:
        """The comparison's scores over seeds: their mean and their standard deviation."""
        groups = self.comparison().groupby(["model", "optimizer"], sort=False)
        table = groups[self._headlines].agg(["mean", "std"])
        table = table.set_axis(["_".join(pair) for pair in table.columns], axis=1)
        return self.with_level(groups.size().to_frame("seeds").join(table).reset_index())

    def audit(self) -> pd.DataFrame:
        """What the leakage audit found before the search, and what it did."""
        return audit_table(self.manifest.audit)

    def winners(self) -> pd.DataFrame:
        """The hyperparameters and the bundle behind each row of the comparison."""
        leads = [(_lead(final, scored), scored) for final, scored in self.finals()]
        rows = ((*lead.search, lead.number, s.bundle, s.deployed) for lead, s in leads)
        table = _frame(rows, trial="int64", bundle="str", deployed_bundle="str")
        return table.assign(**_parameters([lead for lead, _ in leads]))

    def tradeoff(self) -> pd.DataFrame:
        return tradeoff_table(self.finals())

    def features(self) -> pd.DataFrame:
        """What shuffling each feature costs a winner on validation rows, from the most down."""
        rows = (
            (*final.search, *pair)
            for final, scored in self.finals()
            for pair in sorted(scored.importance.items(), key=lambda pair: -pair[1])
        )
        return _frame(rows, feature="str", importance="float64")

    def metrics(self) -> pd.DataFrame:
        """Every test metric of every winner."""
        rows = (
            (*f.search, *metric) for f, scored in self.finals() for metric in scored.metrics.items()
        )
        return self.with_level(_frame(rows, metric="str", value="float64"))

    def confusion(self) -> pd.DataFrame:
        """How many test rows of each label were given each prediction."""
        classes = self.manifest.dataset.classes
        rows = (
            (*final.search, classes[label], classes[predicted], count)
            for final, scored in self.finals()
            for (label, predicted), count in np.ndenumerate(scored.confusion)
        )
        return _frame(rows, label="str", predicted="str", rows="int64")

    def costs(self) -> pd.DataFrame:
        """What each winner took to find, to train, to store and to use."""
        rows = (
            (*final.search, sum(trial.outcome.seconds for trial in self._of(final.search)))
            + (final.outcome.seconds, final.outcome.epochs)
            + (scored.bundle_bytes, 1000 * scored.predict_seconds_per_row)
            for final, scored in self.finals()
        )
        return _frame(
            rows,
            search_seconds="float64",
            final_seconds="float64",
            final_epochs="int64",
            bundle_bytes="int64",
            predict_ms_per_row="float64",
        )

    def predictions(self) -> pd.DataFrame:
        """Each winner's answer for each test row."""
        probabilities = {f"p_{name}": "float64" for name in self.manifest.dataset.classes}
        about = {"row": "int64", "recording": "str", "position": "Int64", "label": "str"}
        empty = _frame((), **about, predicted="str", **probabilities)
        parts = []
        for final, scored in self.finals():
            content = self.folder.read(scored.predictions)
            if content is None:
                raise InputError(f"{self.folder}/{scored.predictions} is missing.")
            part = parquet_table(content).to_pandas()
            parts.append(part.assign(**final.search._asdict())[empty.columns])
        return pd.concat(parts, ignore_index=True) if parts else empty

    def progress(self) -> pd.DataFrame:
        """A row per search and baseline, finished or not."""
        rows = []
        for search, planned in self.history.planned.items():
            trials, final = self._of(search), self.history.final(search)
            best = best_of(trials)
            failed = sum(trial.outcome.loss is None for trial in trials)
            outcome = final.outcome.status if final else "pending"
            rows.append(
                (*search, len(trials), planned, failed, best and best.outcome.loss, outcome)
            )
        counts = dict.fromkeys(("trials", "budget", "failed"), "int64")
        return _frame(rows, **counts, best_loss="float64", final_fit="str")

    def finals(self) -> list[tuple[Trial, Scored]]:
        """Each winner's final fit, from the best validation loss down. Test scores play no part."""
        fits = (self.history.final(search) for search in self.history.planned)
        scored = [(fit, fit.outcome.scored) for fit in fits if fit and fit.outcome.scored]
        last = None if self.manifest.job["baseline_competes"] else (BASELINE, UNTUNED)
        return sorted(
            scored,
            key=lambda s: (s[1].is_over_limit, s[0].search[:2] == last, s[0].outcome.loss or 0.0),
        )

    @property
    def _headlines(self) -> list[str]:
        return [*HEADLINE_METRICS, *(() if self.manifest.job["healthy"] is None else ALARM_METRICS)]

    def _of(self, search: SearchId) -> list[Trial]:
        return self.history.trials.get(search, [])

    def _trials(self) -> list[Trial]:
        by_search = (sorted(self._of(s), key=lambda t: t.number) for s in self.history.planned)
        return [trial for trials in by_search for trial in trials]

    def with_level(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(
            level=self.manifest.split.level, simulated=self.manifest.dataset.simulated
        )


TABLES: dict[str, Callable[[Tables], pd.DataFrame]] = {
    table.__name__: table
    for table in (
        Tables.comparison,
        Tables.summary,
        Tables.audit,
        Tables.trials,
        Tables.winners,
        Tables.curves,
        Tables.metrics,
        Tables.confusion,
        Tables.predictions,
        Tables.costs,
        Tables.tradeoff,
        Tables.features,
        Tables.progress,
    )
}


def audit_table(findings: Sequence[Finding]) -> pd.DataFrame:
    return pd.DataFrame(map(dict, findings), columns=list(Finding.model_fields), dtype="str")


def _lead(final: Trial, scored: Scored) -> Trial:
    """Of a blend, the member with the largest share."""
    if lead := max(scored.finalists[1:], key=lambda each: each.share, default=None):
        return final.model_copy(update={"number": lead.number, "params": lead.params})
    return final


def _frame(rows: Iterable[tuple[Any, ...]], /, **columns: str) -> pd.DataFrame:
    """Rows that start with a search's identity. An empty table has the same types."""
    types = SEARCH_COLUMNS | columns
    return pd.DataFrame(list(rows), columns=list(types)).astype(types)


def _parameters(trials: Sequence[Trial]) -> dict[str, "pd.Series[Any]"]:
    """A column per hyperparameter, of one type that every Parquet reader knows."""
    columns = {}
    for name in dict.fromkeys(name for trial in trials for name in trial.params):
        values = [trial.params.get(name) for trial in trials]
        kinds = {type(value) for value in values} - {type(None)}
        if kinds == {bool}:
            dtype = "boolean"
        elif kinds <= {int, float}:
            dtype = "Int64" if kinds == {int} else "float64"
        else:
            dtype = "str"
            values = [v if v is None or isinstance(v, str) else json.dumps(v) for v in values]
        columns[f"param_{name}"] = pd.Series(values, dtype=dtype)
    return columns
