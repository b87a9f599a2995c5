"""The tables, the figures and the report of a classification run."""

import pandas as pd

from faultsearch.results import contents as engine
from faultsearch.results.contents import PAIRED, SPREAD, Contents, Table, TableOf, by_name
from faultsearch.results.paired_comparison import PairedComparison
from faultsearch.tasks.classify import model_figures, score_figures, tables
from faultsearch.tasks.classify.classes import class_summary, classes
from faultsearch.tasks.classify.intervals import intervals
from faultsearch.tasks.classify.snapshot import ClassifySnapshot
from faultsearch.tasks.classify.tradeoff import tradeoff_table
from faultsearch.tasks.classify.verdict import verdict


def _unfinished(snapshot: ClassifySnapshot) -> pd.DataFrame:
    progress = tables.progress(snapshot)
    return progress[(progress["final_fit"] != "ok") | (progress["failed"] > 0)]


def _comparison(snapshot: ClassifySnapshot) -> pd.DataFrame:
    return tables.comparison(snapshot).drop(columns=["test_rows", "test_units"])


def _over_seeds(metrics: str) -> TableOf:
    def table(snapshot: ClassifySnapshot) -> pd.DataFrame:
        if snapshot.seeds < 2 or not snapshot.winners:
            return pd.DataFrame()
        scores = PairedComparison([snapshot]).scores()
        return scores.filter(regex=f"^(model|optimizer|seeds|{metrics}|level|simulated)")

    return table


def _intervals(snapshot: ClassifySnapshot) -> pd.DataFrame:
    return intervals(snapshot, snapshot.leaders).dropna(subset="low").drop(columns="note")


def _tradeoff(snapshot: ClassifySnapshot) -> pd.DataFrame:
    hidden = ["trial", "validation_macro_f1", "params"]
    return snapshot.with_level(tradeoff_table(snapshot.best_seeds).drop(columns=hidden))


def _classes(snapshot: ClassifySnapshot) -> pd.DataFrame:
    if not snapshot.winners:
        return pd.DataFrame()
    table = class_summary(snapshot.only(*snapshot.winners[0].search[:2]))
    return table.drop(columns=["model", "optimizer"]).sort_values("f1_mean", kind="stable")


CHOSEN = (
    "The first is the chosen model. Those that could be chosen are in the order of their "
    "validation loss; a baseline that does not compete, and any model over a limit, come last."
)
SECTIONS: dict[str, list[Table | str]] = {
    "Leakage audit": [Table(tables.audit, "", otherwise="No leak was found.")],
    "Comparison": [
        "scores",
        Table(_over_seeds("accuracy|macro|auroc"), "Over the seeds", SPREAD),
        Table(_over_seeds("weighted|missed|false"), "Over the seeds, weighted by rows", SPREAD),
        Table(_comparison, "Every search", CHOSEN),
        Table(_intervals, "95% intervals", "The gain is over the baseline, on the same rows."),
        *engine.OPTIMIZERS,
        Table(
            engine.optimizers_compared(PairedComparison.pairs, "accuracy"),
            "Test accuracy, pair by pair",
            f"{PAIRED} All are on this one split.",
        ),
    ],
    "Search": [
        Table(_unfinished, "Unfinished searches, and those with failed trials"),
        *engine.SEARCH,
    ],
    "Failures": [engine.FAILURES],
    "Training": ["learning_curves", "features"],
    "Errors": [
        "confusion",
        Table(_classes, "The chosen model and optimizer, class by class", "The weakest first."),
        "roc",
        "precision_recall",
        "tsne",
    ],
    "Costs": [
        engine.COSTS,
        Table(_tradeoff, "Against size and latency", "No other row beats an efficient one in all."),
    ],
}
CONTENTS = Contents(
    tables={
        **engine.CONTENTS.tables,
        **by_name(tables.comparison, tables.summary, tables.winners, tables.costs, tables.progress),
        **by_name(tables.audit, tables.metrics, tables.confusion, tables.predictions),
        **by_name(tables.tradeoff, tables.features),
    },
    analyses={**engine.CONTENTS.analyses, **by_name(classes, class_summary, intervals)},
    figures={
        **engine.CONTENTS.figures,
        **by_name(score_figures.scores, score_figures.weighted_scores),
        **by_name(score_figures.features, score_figures.costs),
        **by_name(model_figures.confusion, model_figures.roc, model_figures.precision_recall),
        **by_name(model_figures.tsne),
    },
    sections=SECTIONS,
    verdict=verdict,
    slow_figures=["tsne"],
)
