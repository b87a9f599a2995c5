"""The stored tables that a classification run adds to the engine's, or has in place of them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from faultsearch.data.dataset import Finding
from faultsearch.results import tables
from faultsearch.results.statistics import mean_and_spread
from faultsearch.results.tables import search_frame
from faultsearch.search.records import Trial
from faultsearch.serving.metrics import ALARM_METRICS, HEADLINE_METRICS
from faultsearch.tasks.classify.snapshot import ClassifySnapshot, Trained
from faultsearch.tasks.classify.tradeoff import tradeoff_table


def comparison(snapshot: ClassifySnapshot) -> pd.DataFrame:
    """A row per search and baseline. The first is the chosen model."""
    headlines, split = _headlines(snapshot), snapshot.manifest.split
    rows = (
        (*each.search, len(snapshot.trials_of(each.search)), each.fit.outcome.loss)
        + tuple(each.scored.metrics[name] for name in headlines)
        + (split.test_rows, split.test_units or None)
        for each in snapshot.winners
    )
    scores = dict.fromkeys(("validation_loss", *headlines), "float64")
    table = search_frame(rows, trials="int64", **scores, test_rows="int64", test_units="Int64")
    return snapshot.with_level(table)


def summary(snapshot: ClassifySnapshot) -> pd.DataFrame:
    """The comparison's scores over seeds: their mean and their standard deviation."""
    table = mean_and_spread(comparison(snapshot), ["model", "optimizer"], _headlines(snapshot))
    return snapshot.with_level(table)


def audit(snapshot: ClassifySnapshot) -> pd.DataFrame:
    """What the leakage audit found before the search, and what it did."""
    return audit_table(snapshot.manifest.audit)


def audit_table(findings: Sequence[Finding]) -> pd.DataFrame:
    return pd.DataFrame(map(dict, findings), columns=list(Finding.model_fields), dtype="str")


def winners(snapshot: ClassifySnapshot) -> pd.DataFrame:
    """The hyperparameters and the bundle behind each row of the comparison."""
    leads = [_lead(each) for each in snapshot.winners]
    rows = (
        (*lead.search, lead.number, each.scored.bundle, each.scored.deployed)
        for lead, each in zip(leads, snapshot.winners, strict=True)
    )
    table = search_frame(rows, trial="int64", bundle="str", deployed_bundle="str")
    return table.assign(**tables.parameters(leads))


def tradeoff(snapshot: ClassifySnapshot) -> pd.DataFrame:
    return tradeoff_table(snapshot.winners)


def features(snapshot: ClassifySnapshot) -> pd.DataFrame:
    """Each winner's permutation importance on validation rows, from the most down."""
    rows = (
        (*each.search, *pair)
        for each in snapshot.winners
        for pair in sorted(each.scored.importance.items(), key=lambda pair: -pair[1])
    )
    return search_frame(rows, feature="str", importance="float64")


def metrics(snapshot: ClassifySnapshot) -> pd.DataFrame:
    """Every test metric of every winner."""
    rows = ((*w.search, *metric) for w in snapshot.winners for metric in w.scored.metrics.items())
    return snapshot.with_level(search_frame(rows, metric="str", value="float64"))


def confusion(snapshot: ClassifySnapshot) -> pd.DataFrame:
    """How many test rows of each label were given each prediction."""
    classes = snapshot.manifest.dataset.classes
    rows = (
        (*each.search, classes[label], classes[predicted], count)
        for each in snapshot.winners
        for (label, predicted), count in np.ndenumerate(each.scored.confusion)
    )
    return search_frame(rows, label="str", predicted="str", rows="int64")


def costs(snapshot: ClassifySnapshot) -> pd.DataFrame:
    """What each winner took to find, to train, to store and to use."""
    rows = (
        (*each.search, tables.search_seconds(snapshot, each.fit))
        + (each.fit.outcome.seconds, each.fit.outcome.epochs)
        + (each.scored.bundle_bytes, 1000 * each.scored.predict_seconds_per_row)
        for each in snapshot.winners
    )
    return search_frame(
        rows,
        search_seconds="float64",
        final_seconds="float64",
        final_epochs="int64",
        bundle_bytes="int64",
        predict_ms_per_row="float64",
    )


def predictions(snapshot: ClassifySnapshot) -> pd.DataFrame:
    """Each winner's answer for each test row."""
    probabilities = {f"p_{name}": "float64" for name in snapshot.manifest.dataset.classes}
    about = {"row": "int64", "recording": "str", "position": "Int64", "label": "str"}
    empty = search_frame((), **about, predicted="str", **probabilities)
    columns = list(empty.columns)
    parts = [
        snapshot.read(each.scored.predictions, columns).assign(**each.search._asdict())[columns]
        for each in snapshot.winners
    ]
    return pd.concat(parts, ignore_index=True) if parts else empty


def progress(snapshot: ClassifySnapshot) -> pd.DataFrame:
    """The engine's, with the state of each final fit."""
    history = snapshot.history
    is_finished = history.end and history.end.state == "finished"
    fits = map(history.attempts.get if is_finished else history.current_attempt, snapshot.searches)
    states = pd.Series([fit.outcome.status if fit else "pending" for fit in fits], dtype="str")
    return tables.progress(snapshot).assign(final_fit=states)


def _headlines(snapshot: ClassifySnapshot) -> list[str]:
    has_healthy = snapshot.manifest.job["healthy"] is not None
    return [*HEADLINE_METRICS, *(ALARM_METRICS if has_healthy else ())]


def _lead(winner: Trained) -> Trial:
    """Of an ensemble, the member with the largest weight."""
    for lead in winner.ensemble[:1]:
        return winner.fit.model_copy(update={"number": lead.number, "params": lead.params})
    return winner.fit
