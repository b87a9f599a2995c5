"""A run's logs as text: the driver's, and what its trials printed."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache

from faultsearch.errors import InputError
from faultsearch.formats import printable, render
from faultsearch.results.snapshot import Snapshot, describe
from faultsearch.search.records import FAILURES, SearchId, Trial

MOST_CAUSES = 10


def driver_log(snapshot: Snapshot) -> str:
    """What each command said while it drove the run, and then the causes of failure."""
    lines = [f"{local_time(each.time)}  {each.text}" for each in snapshot.history.log]
    if len(failures := snapshot.table("failures")):
        lines += ["", "Failures, each cause with its first trial:"]
        lines += [render(failures.head(MOST_CAUSES)), "--trial N or --failed shows the tracebacks."]
    return _safe("\n".join(lines or ["This run has no log."]))


def trial_logs(
    snapshot: Snapshot, number: int | None, seed: int | None, failed: bool, final: bool
) -> str:
    """The output and the traceback of each trial that matches."""
    finals = [t for search, t in snapshot.history.attempts.items() if search in snapshot.searches]
    trials = finals if final else snapshot.every_trial + (finals if failed else [])
    chosen = [
        trial
        for trial in trials
        if number in (None, trial.number)
        and seed in (None, trial.search.seed)
        and (trial.outcome.status in FAILURES or not failed)
    ]
    if not chosen and not failed:
        what = "final fit" if final else "trial" if number is None else f"trial {number}"
        raise InputError(f"{snapshot.name} has no finished {what} of that search.")
    return _safe("\n".join(_blocks(snapshot, chosen)) or "No trial has failed.")


def _blocks(snapshot: Snapshot, trials: Sequence[Trial]) -> Iterator[str]:
    @cache
    def outputs(file: str) -> list[str]:
        if (content := snapshot.folder.read(file)) is None:
            raise InputError(f"{snapshot.folder}/{file} is missing.")
        return list(json.loads(content))

    @cache
    def earlier(search: SearchId) -> dict[int, list[Trial]]:
        by_number = defaultdict(list)
        for (number, _), result in sorted(snapshot.history.results[search].items()):
            by_number[number].append(result)
        return by_number

    for trial in trials:
        outcome = trial.outcome
        legs = [] if trial.final else earlier(trial.search)[trial.number][:-1]
        logs = filter(None, (each.outcome.log for each in (*legs, trial)))
        output = "\n".join(outputs(file)[at].rstrip() for file, at in logs) or "It printed nothing."
        yield f"== {trial.title} {outcome.describe()}\n{describe(trial.params)}"
        yield f"{output}\n"


def _safe(text: str) -> str:
    """Line by line, without anything that a terminal would act on."""
    return "".join(f"{printable(line.expandtabs())}\n" for line in text.rstrip().split("\n"))


def local_time(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
