"""Figures that set the scores and the costs of a run's classifiers side by side."""

import pandas as pd

from faultsearch.results.figures.charts import Bar, Bars, Chart
from faultsearch.results.figures.of_searches import bar_order, optimizer_legend, over_seeds
from faultsearch.results.paired_comparison import PairedComparison
from faultsearch.results.snapshot import name_of
from faultsearch.results.statistics import mean_and_spread
from faultsearch.tasks.classify.snapshot import ClassifySnapshot

MOST_FEATURES = 12
COSTS = {
    "search_seconds": "Search, seconds",
    "final_seconds": "Final training, seconds",
    "predict_ms_per_row": "Inference, ms per row",
    "kilobytes": "Size, kB",
}


def scores(snapshot: ClassifySnapshot) -> Chart:
    return _scores(snapshot, "macro", "count every class alike")


def weighted_scores(snapshot: ClassifySnapshot) -> Chart:
    return _scores(snapshot, "weighted", "count each class by its test rows")


def _scores(snapshot: ClassifySnapshot, kind: str, meaning: str) -> Chart:
    titles = {"accuracy": "Accuracy"}
    titles |= {f"{kind}_{n.lower()}": f"{kind.title()} {n}" for n in ("precision", "recall", "F1")}
    table = (
        PairedComparison([snapshot]).scores().dropna(subset="accuracy_mean")
        if snapshot.winners
        else None
    )
    caption = f"{kind.title()} means {meaning}." + over_seeds(snapshot, "a standard deviation")
    return Chart(
        "Test scores",
        f"{caption} {snapshot.scope}",
        [] if table is None else _bars(table, titles, ".1%"),
        optimizer_legend(snapshot, (winner.search.optimizer for winner in snapshot.winners)),
    )


def costs(snapshot: ClassifySnapshot) -> Chart:
    table = snapshot.table("costs").assign(kilobytes=lambda t: t["bundle_bytes"] / 1000)
    means = mean_and_spread(table, ["model", "optimizer"], list(COSTS))
    return Chart(
        "Costs",
        "Seconds are summed over the workers." + over_seeds(snapshot, "a standard deviation"),
        _bars(means, COSTS, ".4g") if len(means) else [],
        optimizer_legend(snapshot, table["optimizer"]),
    )


def _bars(means: pd.DataFrame, titles: dict[str, str], style: str) -> list[Bars]:
    rows = sorted(means.to_dict("records"), key=lambda r: bar_order(r["model"], r["optimizer"]))
    return [
        Bars(
            title,
            [
                Bar(
                    name_of(r["model"], r["optimizer"]),
                    r["optimizer"],
                    r[f"{n}_mean"],
                    r[f"{n}_std"],
                )
                for r in rows
            ],
            style,
        )
        for n, title in titles.items()
    ]


def features(snapshot: ClassifySnapshot) -> Chart:
    panels = []
    for winner in snapshot.leaders:
        ranked = sorted(winner.scored.importance.items(), key=lambda pair: -pair[1])
        if bars := [Bar(name, "", cost) for name, cost in ranked[:MOST_FEATURES] if cost > 0]:
            panels.append(Bars(winner.name, bars, ".3g"))
    caption = (
        "What shuffling a feature adds to the loss on validation rows, for those that add most."
    )
    return Chart("Feature importance", caption, panels)
