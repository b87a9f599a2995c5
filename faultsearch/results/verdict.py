"""What a run found, in a few figures and sentences."""

from collections import Counter
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from faultsearch.results.snapshot import Snapshot, describe
from faultsearch.results.tables import named_numbers
from faultsearch.search.records import FAILURES, Status

MOST_NUMBERS = 3


class Tile(NamedTuple):
    title: str
    value: str
    detail: str


@dataclass(frozen=True)
class Verdict:
    headline: str
    warnings: list[str]
    tiles: list[Tile] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)


def verdict_of_trials(snapshot: Snapshot) -> Verdict:
    """For a run whose result is its best trial."""
    count, name = len(snapshot.every_trial), snapshot.loss_name
    if not snapshot.winners:
        return Verdict(f"No trial has a result yet, after {count:,}.", snapshot.warnings())
    chosen = snapshot.winners[0]
    best = chosen.fit
    values = [
        snapshot.sign * (w.fit.outcome.loss or 0) for w in snapshot.winners if w.name == chosen.name
    ]
    others = [(k, v) for k, v in named_numbers(best.outcome).items() if k != name and v is not None]
    statuses = Counter(trial.outcome.status for trial in snapshot.every_trial)
    failed = sum(statuses[each] for each in FAILURES)
    stopped: Status = "paused" if statuses["paused"] else "pruned"
    tiles = [
        Tile(f"Best {name}", f"{values[0]:.4g}", f"in trial {best.number}"),
        *(Tile(title, f"{value:.4g}", "of that trial") for title, value in others[:MOST_NUMBERS]),
        Tile("Trials", f"{count:,}", f"{statuses[stopped]:,} {stopped}, {failed:,} failed"),
    ]
    sentences = [f"It has {describe(best.params)}."]
    if len(values) > 1:
        sentences.append(
            f"Over {len(values)} seeds this search averages {fmean(values):.4g}, "
            f"from {min(values):.4g} to {max(values):.4g}."
        )
    sentences.append(
        f"The best of many trials flatters its own {name}, so measure the winner on other data."
    )
    headline = f"The best {name} is {values[0]:.4g}, found by {best.search.optimizer}."
    return Verdict(headline, snapshot.warnings(), tiles, sentences)
