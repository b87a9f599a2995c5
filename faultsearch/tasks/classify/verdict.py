"""The verdict on a run's chosen classifier."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from faultsearch.data.labels import about_healthy
from faultsearch.errors import FaultsearchError, listing
from faultsearch.results.verdict import Tile, Verdict
from faultsearch.search.records import UNTUNED
from faultsearch.serving.metrics import Counts, is_imbalanced
from faultsearch.tasks.classify.intervals import NUMBERS, intervals
from faultsearch.tasks.classify.snapshot import ClassifySnapshot, Trained

TITLES = {"accuracy": "Accuracy", "macro_f1": "Macro F1"}
NAMES = {"accuracy": "accuracy", "macro_f1": "macro F1"}
ALARMS = {
    "missed_faults": ("Missed faults", "of faulty rows"),
    "false_alarms": ("False alarms", "of healthy rows"),
}


def verdict(snapshot: ClassifySnapshot) -> Verdict:
    if not snapshot.winners:
        done = snapshot.history.trials_done
        return Verdict(f"No model is finished yet, after {done:,} trials.", snapshot.warnings())
    chosen = snapshot.winners[0]
    scores, counts = _scores(snapshot, chosen), snapshot.counts[chosen.search]
    tiles = {n: Tile(TITLES[n], percent(row["value"]), _reach(row)) for n, row in scores.items()}
    for name, (title, detail) in ALARMS.items():
        if (share := chosen.scored.metrics.get(name)) is not None:
            tiles[name] = Tile(title, percent(share), detail)
    subject, level = _subject(chosen), snapshot.manifest.split.level
    if is_imbalanced(counts.support[counts.support > 0]):
        metric, claim = "macro_f1", _of_imbalanced(tiles, level)
        tiles = {name: tiles[name] for name in (*ALARMS, metric, "accuracy") if name in tiles}
        name, blind = _commonest(snapshot, counts)
        claim += f" Always answering '{name}' would have a macro F1 of {percent(blind[metric])}."
        detail = f"accuracy of always answering '{name}'"
        tiles["blind"] = Tile("Without a model", percent(blind["accuracy"]), detail)
    else:
        metric, claim = "accuracy", f"is {tiles['accuracy'].value} accurate {level}."
    if (baseline := snapshot.baseline) and baseline is not chosen:
        tiles["baseline"] = Tile(
            f"Baseline's {NAMES[metric]}",
            percent(baseline.scored.metrics[metric] or 0),
            f"an untuned {baseline.search.model}",
        )
    sentences = [
        _against_baseline(snapshot, chosen, metric, scores[metric]),
        _basis(snapshot, scores["accuracy"]),
        *_seeds(snapshot, chosen, metric),
        *_makeup(chosen),
        about_healthy(snapshot.manifest.healthy),
        *_unknown(chosen),
    ]
    return Verdict(f"{subject} {claim}", snapshot.warnings(), list(tiles.values()), sentences)


def _subject(chosen: Trained) -> str:
    model, optimizer, _ = chosen.search
    if optimizer == UNTUNED or chosen.scored.is_tuned is False:
        return f"{model}, untuned,"
    if chosen.scored.is_tuned is None:  # format version 1 did not record it
        return f"{model}, searched by {optimizer},"
    return f"{model}, tuned by {optimizer},"


def _of_imbalanced(tiles: dict[str, Tile], level: str) -> str:
    """Accuracy would mostly say how common the commonest class is."""
    f1 = tiles["macro_f1"].value
    if not ALARMS.keys() <= tiles.keys():
        return f"has a macro F1 of {f1} {level}."
    missed, false = (tiles[name].value for name in ALARMS)
    return (
        f"misses {missed} of the faults, with {false} false alarms, {level}. Its macro F1 is {f1}."
    )


def _commonest(snapshot: ClassifySnapshot, counts: Counts) -> tuple[str, dict[str, float]]:
    """The class with the most test rows, and the scores of giving it to every row."""
    is_it = np.arange(len(counts.support)) == counts.support.argmax()
    blind = Counts(counts.support * is_it, counts.support, counts.support.sum() * is_it)
    name = snapshot.manifest.dataset.classes[int(is_it.argmax())]
    return name, {metric: float(value) for metric, value in blind.averages().items()}


def _unknown(chosen: Trained) -> Iterator[str]:
    if share := chosen.scored.unknown:
        yield (
            f"These scores take the likeliest class for every row; for {100 * share:.2g}% of them "
            "'predict' says unknown."
        )


def percent(share: float) -> str:
    """Nothing but a perfect score is rounded to 100%."""
    return f"{min(share, 0.999) if share < 1 else 1:.1%}"


def _scores(snapshot: ClassifySnapshot, chosen: Trained) -> dict[str, dict[Any, Any]]:
    try:
        return {row["metric"]: row for row in intervals(snapshot, [chosen]).to_dict("records")}
    except FaultsearchError as error:  # the journal still has the scores
        unknown = dict.fromkeys(NUMBERS) | {"note": str(error)}
        return {name: unknown | {"value": chosen.scored.metrics[name]} for name in TITLES}


def _reach(row: dict[Any, Any]) -> str:
    if pd.isna(row["low"]):
        return "no interval"
    return f"95% interval {percent(row['low'])} to {percent(row['high'])}"


def _against_baseline(
    snapshot: ClassifySnapshot, chosen: Trained, metric: str, row: dict[Any, Any]
) -> str:
    if snapshot.baseline is None:
        return "The baseline has no score yet."
    if snapshot.baseline is chosen:
        if len(snapshot.winners) > 1 and _is_lowest(snapshot, chosen):
            return "This is the baseline itself. No other model did better on validation."
        return "This is the baseline itself."
    gain = 100 * (row["value"] - snapshot.baseline.scored.metrics[metric])
    side = f"{abs(gain):.1f} points {'above' if gain > 0 else 'below'}" if gain else "the same as"
    said = f"Its {NAMES[metric]} is {side} the baseline's"
    if pd.isna(row["gain_low"]):
        return f"{said}."
    low, high = 100 * row["gain_low"], 100 * row["gain_high"]
    doubt = ", so the test set cannot tell them apart" if low <= 0 <= high else ""
    return f"{said} (95% interval {low:+.1f} to {high:+.1f}){doubt}."


def _is_lowest(snapshot: ClassifySnapshot, chosen: Trained) -> bool:
    return all(
        (w.fit.outcome.loss or 0) >= (chosen.fit.outcome.loss or 0) for w in snapshot.winners
    )


def _basis(snapshot: ClassifySnapshot, accuracy: dict[Any, Any]) -> str:
    tested = snapshot.manifest.split.test_rows
    rows = f"Validation chose the model; the {tested:,} test rows chose nothing."
    if not _is_lowest(snapshot, snapshot.winners[0]):
        rows = (
            "A model with a lower validation loss did not compete, or is over a limit. "
            f"The {tested:,} test rows chose nothing."
        )
    if pd.notna(accuracy["note"]):
        return f"{rows} {accuracy['note']}"
    name, count = accuracy["resampled"], accuracy["groups"]
    if name == "rows":
        return f"{rows} The intervals resample rows, and are too narrow if those are related."
    return f"{rows} The intervals resample the test set's {count:,} {name}."


def _makeup(chosen: Trained) -> Iterator[str]:
    if chosen.scored.is_tuned is False and chosen.search.optimizer != UNTUNED:
        yield f"Its settings are built in: the search by {chosen.search.optimizer} changed none."
    if families := dict.fromkeys(each.family for each in chosen.ensemble if each.family):
        yield f"The model {'blends' if len(families) > 1 else 'is'} {listing(families)}."
    if chosen.scored.deployed:
        yield "The one to deploy has since learned from the test rows too."


def _seeds(snapshot: ClassifySnapshot, chosen: Trained, metric: str) -> list[str]:
    own = [w.scored.metrics[metric] or 0 for w in snapshot.winners if w.name == chosen.name]
    if len(own) < 2:
        return []
    mean, low, high = map(percent, (sum(own) / len(own), min(own), max(own)))
    return [f"Over {len(own)} seeds this search averages {mean}, from {low} to {high}."]
