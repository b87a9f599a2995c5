"""Finds a searched parameter that nothing reads, whose search would only rank noise."""

import logging
from collections import Counter
from collections.abc import Iterable

from faultsearch.errors import InputError
from faultsearch.optimizers.space import Choice
from faultsearch.search.problem import Problem
from faultsearch.search.records import Trial

log = logging.getLogger(__name__)
ENOUGH_TRIALS = 14
# Code may branch on a choice, or on a count of up to so many values.
MOST_BRANCHES = 8


class UnreadParameters:
    """A parameter may be read in only some branches of the code, so all of them are tried first."""

    def __init__(self, problem: Problem, trials: Iterable[Trial]) -> None:
        self._problem, dimensions = problem, problem.space.dimensions
        self._suspects = {name for name, each in dimensions.items() if each.size > 1}
        self._times_unread: Counter[str] = Counter()
        self._tried: dict[str, set[str]] = {
            name: set()
            for name, each in dimensions.items()
            if isinstance(each, Choice) or each.size <= MOST_BRANCHES
        }
        self.add(trials)

    def add(self, trials: Iterable[Trial]) -> None:
        for trial in trials if self._suspects else ():
            for name in self._tried.keys() & trial.params.keys():
                self._tried[name].add(repr(trial.params[name]))
            if trial.outcome.loss is not None:
                unread = trial.outcome.unread or ()
                self._suspects -= trial.params.keys() - unread
                self._times_unread.update(unread)

    def check(self, has_ended: bool) -> None:
        least = 1 if has_ended else ENOUGH_TRIALS
        unread = sorted(name for name in self._suspects if self._times_unread[name] >= least)
        if not unread:
            return
        names = " and ".join(f"'{name}'" for name in unread)
        found = f"{self._problem.name} searches {names}, which none of its trials read."
        dimensions, branching = self._problem.space.dimensions, self._tried.keys() - unread
        is_all_tried = all(len(self._tried[name]) >= dimensions[name].size for name in branching)
        if is_all_tried and not set(unread).issubset(self._problem.readable):
            raise InputError(
                f"{found} Take that out of the space to go on, or read it and give another --out."
            )
        if has_ended:
            log.warning("%s Only a branch that no trial took could read it.", found)
            self._suspects.clear()
