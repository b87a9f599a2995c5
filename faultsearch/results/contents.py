"""What a task's runs show: their tables, their figures, and the sections of their report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import pandas as pd

from faultsearch.results import search_analysis, tables
from faultsearch.results.figures import of_searches
from faultsearch.results.figures.charts import Chart
from faultsearch.results.paired_comparison import PairedComparison
from faultsearch.results.snapshot import Snapshot, describe
from faultsearch.results.verdict import Verdict, verdict_of_trials

# Each takes the task's own kind of snapshot.
TableOf = Callable[[Any], pd.DataFrame]
FigureOf = Callable[[Any], Chart]
F = TypeVar("F", bound=Callable[..., Any])


class Table(NamedTuple):
    """A table of a report. If it is empty, `otherwise` stands in its place, or nothing."""

    source: TableOf
    title: str
    caption: str = ""
    otherwise: str = ""


@dataclass(frozen=True)
class Contents:
    # Those that are also stored as Parquet, and those that are only worked out when asked for.
    tables: Mapping[str, TableOf]
    analyses: Mapping[str, TableOf]
    figures: Mapping[str, FigureOf]
    # By their titles. A bare name is a figure.
    sections: Mapping[str, Sequence[Table | str]]
    verdict: Callable[[Any], Verdict]
    # These take seconds, so the page has them only when the figures' files are asked for.
    slow_figures: Sequence[str] = ()


def by_name(*functions: F) -> dict[str, F]:
    return {function.__name__: function for function in functions}


def optimizers_compared(
    compare: Callable[[PairedComparison], pd.DataFrame], metric: str
) -> TableOf:
    """A table that is empty without several seeds and several optimizers."""

    def table(snapshot: Snapshot) -> pd.DataFrame:
        if snapshot.seeds < 2:
            return pd.DataFrame()
        found = compare(PairedComparison([snapshot], metric, by="optimizer"))
        if "optimizer" in found and len(found) < 2:
            return pd.DataFrame()
        return found.drop(columns=["metric", "test", "simulated", "level"], errors="ignore")

    return table


def _best_parameters(snapshot: Snapshot) -> pd.DataFrame:
    """In one column, since each model has parameters of its own."""
    rows = [
        (*each.search, weight, describe(params))
        for each in snapshot.best_seeds
        for weight, params in each.members
    ]
    table = pd.DataFrame(rows, columns=["model", "optimizer", "seed", "share", "values"])
    return table if (table["share"] < 1).any() else table.drop(columns="share")


def _over_seeds(snapshot: Snapshot) -> pd.DataFrame:
    return snapshot.table("summary") if snapshot.seeds > 1 else pd.DataFrame()


def mean_costs(snapshot: Snapshot) -> pd.DataFrame:
    costs = snapshot.table("costs").drop(columns="seed")
    return costs.groupby(["model", "optimizer"], sort=False).mean().reset_index()


PAIRED = "Paired t-tests over each model and seed. Holm's p allows for their number."
SPREAD = "Mean ± standard deviation."
OPTIMIZERS = [
    Table(
        optimizers_compared(PairedComparison.ranks, "best_loss"), "Optimizers ranked by best loss"
    ),
    Table(
        optimizers_compared(PairedComparison.pairs, "best_loss"), "Best loss, pair by pair", PAIRED
    ),
]
SEARCH: list[Table | str] = [
    "convergence",
    "convergence_by_time",
    "diversity",
    "parameter_importance",
    Table(_best_parameters, "Best hyperparameters", "From the seed with the lowest loss."),
]
FAILURES = Table(
    tables.failures,
    "",
    "Each cause with its first trial, whose traceback 'faultsearch logs' shows.",
)
COSTS = Table(mean_costs, "", "Means over the seeds. Seconds are summed over the workers.")
# Enough for a task that has only trials. One with more adds to these.
CONTENTS = Contents(
    tables=by_name(
        *(tables.comparison, tables.summary, tables.trials, tables.winners),
        *(tables.curves, tables.costs, tables.progress),
    ),
    analyses=by_name(
        tables.failures, search_analysis.diversity, search_analysis.parameter_importance
    ),
    figures=by_name(
        *(of_searches.convergence, of_searches.convergence_by_time, of_searches.diversity),
        *(of_searches.parameter_importance, of_searches.hyperparameters),
        of_searches.learning_curves,
    ),
    sections={
        "Comparison": [
            Table(_over_seeds, "Over the seeds", SPREAD),
            Table(tables.comparison, "Every search", "Each with its best trial, the best first."),
            *OPTIMIZERS,
        ],
        "Search": SEARCH,
        "Failures": [FAILURES],
        "Training": ["learning_curves"],
        "Costs": [COSTS],
    },
    verdict=verdict_of_trials,
)
