"""What a run found, in a few figures and sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from faultsearch.errors import FaultsearchError, listing
from faultsearch.results.analysis.intervals import NUMBERS, intervals
from faultsearch.results.analysis.snapshot import Snapshot, Trained
from faultsearch.search.records import UNTUNED

TITLES = {"accuracy": "Accuracy", "macro_f1": "Macro F1"}
ALARMS = {
    "missed_faults": ("Missed faults", "of faulty rows"),
    "false_alarms": ("False alarms", "of healthy rows"),
}


class Tile(NamedTuple):
    title: str
    value: str
    detail: str


@dataclass(frozen=True)
class Verdict:
    headline: str
    warnings: list[str]
    tiles: list[Tile]
    sentences: list[str]

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Verdict":
        if not snapshot.winners:
            done = sum(map(len, snapshot.tables.history.trials.values()))
            return cls(
                f"No model is finished yet, after {done:,} trials.", warnings(snapshot), [], []
            )
        chosen = snapshot.winners[0]
        model, optimizer, _ = chosen.search
        scores = _scores(snapshot, chosen)
        tiles = [Tile(TITLES[n], percent(row["value"]), _reach(row)) for n, row in scores.items()]
        for name, (title, detail) in ALARMS.items():
            if (share := chosen.scored.metrics.get(name)) is not None:
                tiles.append(Tile(title, percent(share), detail))
        if (baseline := snapshot.baseline) and baseline is not chosen:
            accuracy = percent(baseline.scored.metrics["accuracy"] or 0)
            tiles.append(
                Tile("Baseline's accuracy", accuracy, f"an untuned {baseline.search.model}")
            )
        how = "untuned" if optimizer == UNTUNED else f"tuned by {optimizer}"
        sentences = [
            _against_baseline(snapshot, chosen, scores["accuracy"]),
            _basis(snapshot, scores["accuracy"]),
            *_seeds(snapshot, chosen),
            *_makeup(chosen),
        ]
        headline = f"{model}, {how}, is {tiles[0].value} accurate {snapshot.manifest.split.level}."
        return cls(headline, warnings(snapshot), tiles, sentences)


def warnings(snapshot: Snapshot) -> list[str]:
    facts, end = snapshot.manifest, snapshot.tables.history.end
    found = []
    if not end or end.state != "finished":
        cause = f" {end.error}" if end and end.error else ""
        state = f"The run {end.state}" if end else "The run is unfinished"
        found.append(f"{state}: these are its results so far.{cause}")
    if snapshot.winners and snapshot.winners[0].scored.is_over_limit:
        found.append("No model is within the job's limits on size and latency.")
    if facts.dataset.simulated:
        found.append("Simulated data: no real machine was measured.")
    if facts.job["protocol"] == "paper":
        found.append("The paper's protocol: rows are split at random, so scores may be inflated.")
    if untested := [name for name in facts.dataset.classes if name not in facts.split.levels]:
        found.append(f"No test rows for {listing(untested, 5)}: the scores leave these out.")
    return found


def percent(share: float) -> str:
    """Nothing but a perfect score is rounded to 100%."""
    return f"{min(share, 0.999) if share < 1 else 1:.1%}"


def _scores(snapshot: Snapshot, chosen: Trained) -> dict[str, dict[Any, Any]]:
    try:
        return {row["metric"]: row for row in intervals(snapshot, [chosen]).to_dict("records")}
    except FaultsearchError as error:  # the journal still has the scores
        unknown = dict.fromkeys(NUMBERS) | {"note": str(error)}
        return {name: unknown | {"value": chosen.scored.metrics[name]} for name in TITLES}


def _reach(row: dict[Any, Any]) -> str:
    if pd.isna(row["low"]):
        return "no interval"
    return f"95% interval {percent(row['low'])} to {percent(row['high'])}"


def _against_baseline(snapshot: Snapshot, chosen: Trained, accuracy: dict[Any, Any]) -> str:
    if snapshot.baseline is None:
        return "The baseline has no score yet."
    if snapshot.baseline is chosen:
        others = "No other model did better on validation." if len(snapshot.winners) > 1 else ""
        return f"This is the baseline itself. {others}".strip()
    gain = 100 * (accuracy["value"] - snapshot.baseline.scored.metrics["accuracy"])
    side = f"{abs(gain):.1f} points {'above' if gain > 0 else 'below'}" if gain else "the same as"
    said = f"Its accuracy is {side} the baseline's"
    if pd.isna(accuracy["gain_low"]):
        return f"{said}."
    low, high = 100 * accuracy["gain_low"], 100 * accuracy["gain_high"]
    doubt = ", so the test set cannot tell them apart" if low <= 0 <= high else ""
    return f"{said} (95% interval {low:+.1f} to {high:+.1f}){doubt}."


def _basis(snapshot: Snapshot, accuracy: dict[Any, Any]) -> str:
    tested = snapshot.manifest.split.test_rows
    rows = f"Validation chose the model; the {tested:,} test rows chose nothing."
    if pd.notna(accuracy["note"]):
        return f"{rows} {accuracy['note']}"
    name, count = accuracy["resampled"], accuracy["groups"]
    if name == "rows":
        return f"{rows} The intervals resample rows, and are too narrow if those are related."
    return f"{rows} The intervals resample the test set's {count:,} {name}."


def _makeup(chosen: Trained) -> Iterator[str]:
    if families := dict.fromkeys(p["family"] for _, p in chosen.members if "family" in p):
        yield f"The model {'blends' if len(families) > 1 else 'is'} {listing(families)}."
    if chosen.scored.deployed:
        yield "The one to deploy has since learned from the test rows too."


def _seeds(snapshot: Snapshot, chosen: Trained) -> list[str]:
    own = [w.scored.metrics["accuracy"] or 0 for w in snapshot.winners if w.name == chosen.name]
    if len(own) < 2:
        return []
    mean, low, high = map(percent, (sum(own) / len(own), min(own), max(own)))
    return [f"Over {len(own)} seeds this search averages {mean}, from {low} to {high}."]
