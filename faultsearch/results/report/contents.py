"""What a report shows of a run, in order. A table or figure is one line, and left out if empty."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from faultsearch.results.analysis import table_of
from faultsearch.results.analysis.classes import class_summary
from faultsearch.results.analysis.contest import LOSSES, Contest
from faultsearch.results.analysis.intervals import intervals
from faultsearch.results.analysis.snapshot import Snapshot
from faultsearch.results.tradeoff import tradeoff_table


class Table(NamedTuple):
    """`source` is a table's name, or makes one."""

    source: str | Callable[[Snapshot], pd.DataFrame]
    title: str
    caption: str = ""

    def of(self, snapshot: Snapshot) -> pd.DataFrame:
        found = (
            table_of([snapshot], self.source)
            if isinstance(self.source, str)
            else self.source(snapshot)
        )
        return found.drop(columns="run", errors="ignore")


def _unfinished(snapshot: Snapshot) -> pd.DataFrame:
    progress = snapshot.tables.progress()
    return progress[(progress["final_fit"] != "ok") | (progress["failed"] > 0)]


def _comparison(snapshot: Snapshot) -> pd.DataFrame:
    return snapshot.tables.comparison().drop(columns=["test_rows", "test_units"])


def _over_seeds(metrics: str) -> Callable[[Snapshot], pd.DataFrame]:
    def table(snapshot: Snapshot) -> pd.DataFrame:
        if snapshot.manifest.job["repeats"] < 2 or not snapshot.winners:
            return pd.DataFrame()
        scores = Contest([snapshot]).scores()
        return scores.filter(regex=f"^(model|optimizer|seeds|{metrics}|level|simulated)")

    return table


def _intervals(snapshot: Snapshot) -> pd.DataFrame:
    return intervals(snapshot, snapshot.leaders).dropna(subset="low").drop(columns="note")


def _optimizers(
    compare: Callable[[Contest], pd.DataFrame], metric: str
) -> Callable[[Snapshot], pd.DataFrame]:
    def table(snapshot: Snapshot) -> pd.DataFrame:
        job = snapshot.manifest.job
        rivals = len(job["optimizers"]) + (job["untuned"] and metric not in LOSSES)
        if job["repeats"] < 2 or rivals < 2:
            return pd.DataFrame()
        found = compare(Contest([snapshot], metric, by="optimizer"))
        return found.drop(columns=["metric", "test", "simulated", "level"], errors="ignore")

    return table


def _winners(snapshot: Snapshot) -> pd.DataFrame:
    """In one column, since each model has parameters of its own."""

    def text(value: object) -> str:
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    rows = [
        (*each.search, share, ", ".join(f"{name} = {text(v)}" for name, v in params.items()))
        for each in snapshot.best_seeds
        for share, params in each.members
    ]
    table = pd.DataFrame(rows, columns=["model", "optimizer", "seed", "share", "values"])
    return table if (table["share"] < 1).any() else table.drop(columns="share")


def _tradeoff(snapshot: Snapshot) -> pd.DataFrame:
    hidden = ["trial", "validation_macro_f1", "params"]
    return snapshot.tables.with_level(tradeoff_table(snapshot.best_seeds).drop(columns=hidden))


def _classes(snapshot: Snapshot) -> pd.DataFrame:
    if not snapshot.winners:
        return pd.DataFrame()
    table = class_summary(snapshot.only(*snapshot.winners[0].search[:2]))
    return table.drop(columns=["model", "optimizer"]).sort_values("f1_mean", kind="stable")


def _costs(snapshot: Snapshot) -> pd.DataFrame:
    groups = (
        snapshot.tables.costs().drop(columns="seed").groupby(["model", "optimizer"], sort=False)
    )
    return groups.mean().reset_index()


PAIRED = (
    "Paired t-tests over each model and seed, on this one split. Holm's p allows for their number."
)
CHOSEN = (
    "The first is the chosen model. Those that could be chosen are in the order of their "
    "validation loss; a baseline that does not compete, and any model over a limit, come last."
)
SPREAD = "Mean ± standard deviation."
# A bare name is a figure.
SECTIONS: dict[str, list[Table | str]] = {
    "Leakage audit": [Table("audit", "")],
    "Comparison": [
        "scores",
        Table(_over_seeds("accuracy|macro|auroc"), "Over the seeds", SPREAD),
        Table(_over_seeds("weighted|missed|false"), "Over the seeds, weighted by rows", SPREAD),
        Table(_comparison, "Every search", CHOSEN),
        Table(_intervals, "95% intervals", "The gain is over the baseline, on the same rows."),
        Table(_optimizers(Contest.ranks, "best_loss"), "Optimizers ranked by best validation loss"),
        Table(
            _optimizers(Contest.pairs, "best_loss"), "Best validation loss, pair by pair", PAIRED
        ),
        Table(_optimizers(Contest.pairs, "accuracy"), "Test accuracy, pair by pair", PAIRED),
    ],
    "Search": [
        Table(_unfinished, "Unfinished searches, and those with failed trials"),
        "convergence",
        "convergence_by_time",
        "diversity",
        "parameter_importance",
        Table(_winners, "Best hyperparameters", "From the seed that validation prefers."),
    ],
    "Training": ["learning_curves", "features"],
    "Errors": [
        "confusion",
        Table(_classes, "The chosen model and optimizer, class by class", "The weakest first."),
        "roc",
        "precision_recall",
        "tsne",
    ],
    "Costs": [
        Table(_costs, "", "Means over the seeds. Seconds are summed over the workers."),
        Table(_tradeoff, "Against size and latency", "No other row beats an efficient one in all."),
    ],
}
