"""The tables that any run has, each derived from its journal."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from faultsearch.results.snapshot import Snapshot
from faultsearch.results.statistics import mean_and_spread
from faultsearch.search.records import FAILURES, Outcome, Trial, best_of

SEARCH_COLUMNS = {"model": "str", "optimizer": "str", "seed": "int64"}
TRIAL_COLUMNS = {
    **{"trial": "int64", "generation": "int64", "status": "str", "loss": "float64"},
    **{"epochs": "int64", "seconds": "float64", "started": "float64"},
    **dict.fromkeys(["device", "worker", "error", "shared_from"], "str"),
}
# A named number with one of these names gets a prefix.
OWN_COLUMNS = {
    *SEARCH_COLUMNS,
    *TRIAL_COLUMNS,
    *("run", "trials", "seeds", "split", "level", "simulated", "test_units", "best_loss"),
    *("final", "fold", "epoch"),
} - {"loss"}


def trials(snapshot: Snapshot) -> pd.DataFrame:
    """A row per candidate."""
    every = snapshot.every_trial
    rows = (
        (*t.search, t.number, t.generation, o.status, o.loss, o.epochs, o.seconds)
        + (o.started, o.device, o.worker, o.error, t.shared_from)
        for t in every
        for o in [t.outcome]
    )
    return search_frame(rows, **TRIAL_COLUMNS).assign(**_values(every), **parameters(every))


def curves(snapshot: Snapshot) -> pd.DataFrame:
    """A row per epoch and fold, of every candidate and every final fit."""
    finals = [winner.fit for winner in snapshot.winners if winner.fit.final]
    every = [
        (t, *each) for t in snapshot.every_trial + finals for each in enumerate(t.outcome.curves)
    ]
    rows = (
        (*trial.search, trial.number, trial.final, fold, epoch + 1)
        + (curve.train[epoch] if curve.train else None, loss)
        for trial, fold, curve in every
        for epoch, loss in enumerate(curve.validation)
    )
    counts = {"trial": "int64", "final": "bool", "fold": "int64", "epoch": "int64"}
    table = search_frame(rows, **counts, train_loss="float64", validation_loss="float64")
    for name in dict.fromkeys(name for *_, curve in every for name in curve.values or ()):
        parts = ((c.values or {}).get(name, [None] * len(c.validation)) for *_, c in every)
        table[column_for(name)] = np.array([each for part in parts for each in part], float)
    return table


def comparison(snapshot: Snapshot) -> pd.DataFrame:
    """A row per search, with its best trial. The first is the best of all."""
    bests = [winner.fit for winner in snapshot.winners]
    rows = ((*t.search, len(snapshot.trials_of(t.search)), t.number, t.outcome.loss) for t in bests)
    table = search_frame(rows, trials="int64", trial="int64", loss="float64")
    own = table if snapshot.loss_name == "loss" else table.drop(columns="loss")
    return own.assign(**_values(bests))


def summary(snapshot: Snapshot) -> pd.DataFrame:
    """The comparison's numbers over seeds: their mean and their standard deviation."""
    table = comparison(snapshot)
    numbers = [name for name in table if name not in OWN_COLUMNS]
    return mean_and_spread(table, ["model", "optimizer"], list(map(str, numbers)))


def winners(snapshot: Snapshot) -> pd.DataFrame:
    """The parameters behind each row of the comparison."""
    bests = [winner.fit for winner in snapshot.winners]
    table = search_frame(((*best.search, best.number) for best in bests), trial="int64")
    return table.assign(**parameters(bests))


def costs(snapshot: Snapshot) -> pd.DataFrame:
    """The seconds that each search's trials took, over all workers."""
    rows = ((*each.search, search_seconds(snapshot, each.fit)) for each in snapshot.winners)
    return search_frame(rows, search_seconds="float64")


def search_seconds(snapshot: Snapshot, winner: Trial) -> float:
    return sum(trial.outcome.seconds for trial in snapshot.trials_of(winner.search))


def progress(snapshot: Snapshot) -> pd.DataFrame:
    """A row per search and baseline, finished or not."""
    rows, planned = [], snapshot.history.planned
    for search in snapshot.searches:
        own = snapshot.trials_of(search)
        best, failed = best_of(own), sum(trial.outcome.loss is None for trial in own)
        rows.append((*search, len(own), planned[search], failed, best and best.outcome.loss))
    counts = dict.fromkeys(("trials", "budget", "failed"), "int64")
    return search_frame(rows, **counts, best_loss="float64")


def failures(snapshot: Snapshot) -> pd.DataFrame:
    """A row per cause of failure, the commonest first, with the first trial that it ended."""
    finals = filter(None, map(snapshot.history.current_attempt, snapshot.searches))
    failed = [t for t in [*snapshot.every_trial, *finals] if t.outcome.status in FAILURES]
    causes = [(t.search.model, t.outcome.status, t.outcome.error) for t in failed]
    firsts = dict(reversed(list(zip(causes, failed, strict=True))))
    rows = (
        (*firsts[cause].search, firsts[cause].number, firsts[cause].final, count, *cause[1:])
        for cause, count in Counter(causes).most_common()
    )
    return search_frame(
        rows, trial="int64", final="bool", trials="int64", status="str", error="str"
    )


def search_frame(rows: Iterable[tuple[Any, ...]], /, **columns: str) -> pd.DataFrame:
    """A table whose rows start with a search's identity. An empty one has the same types."""
    types = SEARCH_COLUMNS | columns
    return pd.DataFrame(list(rows), columns=list(types)).astype(types)


def parameters(trials: Sequence[Trial]) -> dict[str, "pd.Series[Any]"]:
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


def column_for(name: str) -> str:
    """The column of a named number."""
    return f"value_{name}" if name in OWN_COLUMNS or name.startswith("param_") else name


def named_numbers(outcome: Outcome) -> dict[str, float | None]:
    """Those that it reported at its best step, and those that it returned."""
    found: dict[str, float | None] = {}
    for curve in outcome.curves[:1]:
        if curve.values and curve.validation:
            best = int(np.argmin(curve.validation))
            found = {name: values[best] for name, values in curve.values.items()}
    return found | (outcome.values or {})


def _values(trials: Sequence[Trial]) -> dict[str, "pd.Series[float]"]:
    """A column per named number. One that is called `loss` is the user's, and replaces ours."""
    numbers = [named_numbers(trial.outcome) for trial in trials]
    return {
        column_for(name): pd.Series([each.get(name) for each in numbers], dtype="float64")
        for name in dict.fromkeys(name for each in numbers for name in each)
    }
