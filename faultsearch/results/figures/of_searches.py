"""Figures that set a run's searches side by side."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from faultsearch.models.model import Array
from faultsearch.results.analysis import searching
from faultsearch.results.analysis.contest import Contest
from faultsearch.results.analysis.snapshot import SEARCH, Snapshot, name_of
from faultsearch.results.analysis.statistics import mean_and_spread
from faultsearch.results.figures.charts import Bar, Bars, Chart, Lines, Series, colours
from faultsearch.search.records import UNTUNED

GREY = "#9aa3ad"
MOST_POINTS, MOST_FEATURES = 150, 12
COSTS = {
    "search_seconds": "Search, seconds",
    "final_seconds": "Final training, seconds",
    "predict_ms_per_row": "Inference, ms per row",
    "kilobytes": "Size, kB",
}


def scores(snapshot: Snapshot) -> Chart:
    return _scores(snapshot, "macro", "count every class alike")


def weighted_scores(snapshot: Snapshot) -> Chart:
    return _scores(snapshot, "weighted", "count each class by its test rows")


def _scores(snapshot: Snapshot, kind: str, meaning: str) -> Chart:
    titles = {"accuracy": "Accuracy"}
    titles |= {f"{kind}_{n.lower()}": f"{kind.title()} {n}" for n in ("precision", "recall", "F1")}
    table = (
        Contest([snapshot]).scores().dropna(subset="accuracy_mean") if snapshot.winners else None
    )
    caption = f"{kind.title()} means {meaning}." + _over_seeds(snapshot, "a standard deviation")
    return Chart(
        "Test scores",
        f"{caption} {snapshot.scope}",
        [] if table is None else _bars(table, titles, ".1%"),
        _legend(snapshot, (winner.search.optimizer for winner in snapshot.winners)),
    )


def costs(snapshot: Snapshot) -> Chart:
    table = snapshot.own(snapshot.tables.costs()).assign(
        kilobytes=lambda t: t["bundle_bytes"] / 1000
    )
    means = mean_and_spread(table, ["model", "optimizer"], list(COSTS))
    return Chart(
        "Costs",
        "Seconds are summed over the workers." + _over_seeds(snapshot, "a standard deviation"),
        _bars(means, COSTS, ".4g") if len(means) else [],
        _legend(snapshot, table["optimizer"]),
    )


def _bars(means: pd.DataFrame, titles: dict[str, str], style: str) -> list[Bars]:
    rows = sorted(means.to_dict("records"), key=lambda r: _in_order(r["model"], r["optimizer"]))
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


def _in_order(model: str, optimizer: str) -> tuple[str, bool, str]:
    return model, optimizer != UNTUNED, optimizer


def hyperparameters(snapshot: Snapshot) -> Chart:
    panels: dict[tuple[str, str], list[Bar]] = {}
    tuned = {search.model for search in snapshot.searches if search.optimizer != UNTUNED}
    for winner in sorted(snapshot.best_seeds, key=lambda each: _in_order(*each.search[:2])):
        model, optimizer, _ = winner.search
        for name, value in winner.members[0][1].items():
            if model in tuned and type(value) in (int, float) and value >= 0:
                panels.setdefault((model, name), []).append(Bar(optimizer, optimizer, value))
    return Chart(
        "Best hyperparameters",
        "The numeric values of each winner, from the seed that validation prefers.",
        [Bars(f"{model}: {name}", bars, ".4g") for (model, name), bars in panels.items()],
        _legend(snapshot, (bar.group for bars in panels.values() for bar in bars)),
    )


def convergence(snapshot: Snapshot) -> Chart:
    best = _best_so_far(snapshot).assign(x=lambda t: t["trial"] + 1)
    caption = "The lowest validation loss so far."
    return _lines(snapshot, best, "Convergence by trials", caption, "Trials", "Best loss")


def convergence_by_time(snapshot: Snapshot) -> Chart:
    caption = "The lowest validation loss against the search's own seconds, over all workers."
    best = _best_so_far(snapshot)
    return _lines(
        snapshot, best, "Convergence by time", caption, "Seconds of training", "Best loss"
    )


def diversity(snapshot: Snapshot) -> Chart:
    table = searching.diversity(snapshot)
    table = table.assign(x=table["generation"] + 1, y=table["diversity"])
    caption = "The mean distance between a generation's candidates: 0.33 for random numbers."
    return _lines(snapshot, table, "Population diversity", caption, "Generation", "Distance", False)


def parameter_importance(snapshot: Snapshot) -> Chart:
    return Chart(
        "Hyperparameter importance",
        "The share of the variation in validation rank that only this parameter explains.",
        [
            Bars(
                str(model), [Bar(n, "", v) for n, v in own[["parameter", "importance"]].to_numpy()]
            )
            for model, own in searching.parameter_importance(snapshot).groupby("model", sort=False)
        ],
    )


def features(snapshot: Snapshot) -> Chart:
    panels = []
    for winner in snapshot.leaders:
        ranked = sorted(winner.scored.importance.items(), key=lambda pair: -pair[1])
        if bars := [Bar(name, "", cost) for name, cost in ranked[:MOST_FEATURES] if cost > 0]:
            panels.append(Bars(winner.name, bars, ".3g"))
    caption = (
        "What shuffling a feature adds to the loss on validation rows, for those that add most."
    )
    return Chart("Feature importance", caption, panels)


def _best_so_far(snapshot: Snapshot) -> pd.DataFrame:
    trials = snapshot.trials[[*SEARCH, "trial", "seconds", "loss"]].fillna({"loss": np.inf})
    searches = trials.groupby(SEARCH)
    best = trials.assign(x=searches["seconds"].cumsum(), y=searches["loss"].cummin())
    return best[best["y"] < np.inf]


def _lines(
    snapshot: Snapshot,
    table: pd.DataFrame,
    title: str,
    caption: str,
    x_label: str,
    y_label: str,
    may_be_log: bool = True,
) -> Chart:
    """A panel for each model, with a line for each optimizer."""
    panels = []
    for model, own in table.groupby("model", sort=False):
        lines = [
            _mean_line(
                str(name),
                [(s["x"].to_numpy(), s["y"].to_numpy()) for _, s in seeds.groupby("seed")],
            )
            for name, seeds in own.groupby("optimizer", sort=False)
        ]
        panels.append(Lines(str(model), x_label, y_label, lines, may_be_log))
    caption += _over_seeds(snapshot, "their range")
    return Chart(title, caption, panels, _legend(snapshot, table["optimizer"].unique()))


def _mean_line(name: str, seeds: Sequence[tuple[Array, Array]]) -> Series:
    """From where every seed has a value. One that has ended keeps its last."""
    x = np.unique(np.concatenate([own for own, _ in seeds]))
    x = x[x >= max(own[0] for own, _ in seeds)]
    if len(x) > MOST_POINTS:  # most happens early
        x = x[np.unique((np.linspace(0, 1, MOST_POINTS) ** 2 * (len(x) - 1)).astype(int))]
    y = np.array([values[np.searchsorted(own, x, "right") - 1] for own, values in seeds])
    return Series(name, x, y.mean(axis=0), (y.min(axis=0), y.max(axis=0)) if len(y) > 1 else None)


def _over_seeds(snapshot: Snapshot, spread: str) -> str:
    seeds = snapshot.manifest.job["repeats"]
    return f" The mean of {seeds} seeds, with {spread}." if seeds > 1 else ""


def _legend(snapshot: Snapshot, shown: Iterable[str]) -> dict[str, str]:
    """An optimizer has one colour in all of a run's figures."""
    every = colours(each["name"] for each in snapshot.manifest.job["optimizers"]) | {UNTUNED: GREY}
    wanted = set(shown)
    return {name: colour for name, colour in every.items() if name in wanted}
