"""Figures that set a run's searches side by side."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from faultsearch.arrays import Array
from faultsearch.results import search_analysis
from faultsearch.results.figures.charts import Bar, Bars, Chart, Lines, Series, colours
from faultsearch.results.snapshot import SEARCH, Snapshot
from faultsearch.results.tables import search_frame
from faultsearch.search.records import RESULTS, UNTUNED

GREY = "#9aa3ad"
MOST_POINTS = 150


def bar_order(model: str, optimizer: str) -> tuple[str, bool, str]:
    return model, optimizer != UNTUNED, optimizer


def hyperparameters(snapshot: Snapshot) -> Chart:
    panels: dict[tuple[str, str], list[Bar]] = {}
    tuned = {search.model for search in snapshot.searches if search.optimizer != UNTUNED}
    for winner in sorted(snapshot.best_seeds, key=lambda each: bar_order(*each.search[:2])):
        model, optimizer, _ = winner.search
        for name, value in winner.members[0][1].items():
            if model in tuned and type(value) in (int, float) and value >= 0:
                panels.setdefault((model, name), []).append(Bar(optimizer, optimizer, value))
    return Chart(
        "Best hyperparameters",
        "The numeric values of each winner, from the seed with the lowest loss.",
        [Bars(f"{model}: {name}", bars, ".4g") for (model, name), bars in panels.items()],
        optimizer_legend(snapshot, (bar.group for bars in panels.values() for bar in bars)),
    )


def convergence(snapshot: Snapshot) -> Chart:
    best = _best_so_far(snapshot).assign(x=lambda t: t["trial"] + 1)
    caption, label = f"The best {snapshot.loss_name} so far.", f"Best {snapshot.loss_name}"
    return _lines(snapshot, best, "Convergence by trials", caption, "Trials", label)


def convergence_by_time(snapshot: Snapshot) -> Chart:
    caption = f"The best {snapshot.loss_name} against the search's own seconds, over all workers."
    best, label = _best_so_far(snapshot), f"Best {snapshot.loss_name}"
    return _lines(snapshot, best, "Convergence by time", caption, "Seconds of training", label)


def diversity(snapshot: Snapshot) -> Chart:
    table = search_analysis.diversity(snapshot)
    table = table.assign(x=table["generation"] + 1, y=table["diversity"])
    caption = "The mean distance between a generation's candidates: 0.33 for random numbers."
    return _lines(snapshot, table, "Population diversity", caption, "Generation", "Distance", False)


def parameter_importance(snapshot: Snapshot) -> Chart:
    return Chart(
        "Hyperparameter importance",
        "The share of the variation in the trials' ranks that only this parameter explains.",
        [
            Bars(
                str(model), [Bar(n, "", v) for n, v in own[["parameter", "importance"]].to_numpy()]
            )
            for model, own in search_analysis.parameter_importance(snapshot).groupby(
                "model", sort=False
            )
        ],
    )


def learning_curves(snapshot: Snapshot) -> Chart:
    panels = []
    for winner in snapshot.leaders:
        for curve in winner.fit.outcome.curves[:1]:
            losses = {"train": curve.train, "validation": curve.validation}
            named = losses if curve.train else {snapshot.loss_name: curve.validation}
            if (epochs := len(curve.validation)) > 1:
                x = np.unique(np.linspace(0, epochs - 1, 2 * MOST_POINTS).round().astype(int))
                lines = [Series(n, x + 1, snapshot.sign * np.array(y)[x]) for n, y in named.items()]
                labels = ("Epoch", "Loss") if curve.train else ("Step", snapshot.loss_name)
                panels.append(Lines(winner.name, *labels, lines, may_be_log=True))
    caption = "Each winner, on its first fold if it has several. Its best point counts."
    legend = colours(series.name for panel in panels for series in panel.series)
    return Chart("Learning curves", caption + which_winners(snapshot), panels, legend)


def which_winners(snapshot: Snapshot) -> str:
    """For the caption of a figure with a panel for each of the leaders."""
    shown, every = len(snapshot.leaders), len(snapshot.best_seeds)
    seeds = " For the seed with the lowest loss." * (len(snapshot.winners) > every)
    return seeds + (f" The first {shown} of {every} models." if shown < every else "")


def _best_so_far(snapshot: Snapshot) -> pd.DataFrame:
    rows = [
        (
            *t.search,
            t.number,
            t.outcome.seconds,
            t.outcome.loss if t.outcome.status in RESULTS else None,
        )
        for t in snapshot.every_trial
    ]
    trials = search_frame(rows, trial="int64", seconds="float64", loss="float64")
    searches = trials.fillna({"loss": np.inf}).groupby(SEARCH)
    best = trials.assign(
        x=searches["seconds"].cumsum(), y=snapshot.sign * searches["loss"].cummin()
    )
    return best[np.isfinite(best["y"])]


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
    caption += over_seeds(snapshot, "their range")
    return Chart(title, caption, panels, optimizer_legend(snapshot, table["optimizer"].unique()))


def _mean_line(name: str, seeds: Sequence[tuple[Array, Array]]) -> Series:
    """From where every seed has a value. One that has ended keeps its last."""
    x = np.unique(np.concatenate([own for own, _ in seeds]))
    x = x[x >= max(own[0] for own, _ in seeds)]
    if len(x) > MOST_POINTS:  # most happens early
        x = x[np.unique((np.linspace(0, 1, MOST_POINTS) ** 2 * (len(x) - 1)).astype(int))]
    y = np.array([values[np.searchsorted(own, x, "right") - 1] for own, values in seeds])
    return Series(name, x, y.mean(axis=0), (y.min(axis=0), y.max(axis=0)) if len(y) > 1 else None)


def over_seeds(snapshot: Snapshot, spread: str) -> str:
    seeds = snapshot.seeds
    return f" The mean of {seeds} seeds, with {spread}." if seeds > 1 else ""


def optimizer_legend(snapshot: Snapshot, shown: Iterable[str]) -> dict[str, str]:
    """An optimizer has one colour in all of a run's figures."""
    every = colours(s.optimizer for s in snapshot.history.planned if s.optimizer != UNTUNED)
    every[UNTUNED] = GREY
    wanted = set(shown)
    return {name: colour for name, colour in every.items() if name in wanted}
