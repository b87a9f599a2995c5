"""Evaluates once what several searches propose: the same candidate of a problem, with one seed."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from faultsearch.search.packs import Candidate, Pack
from faultsearch.search.pruner import under_cutoffs
from faultsearch.search.records import Trial

Key = tuple[str, int, bool, str | None, str, int | None]


class Sorted(NamedTuple):
    """A pack's candidates: those with a known result, and those that are still to evaluate."""

    known: list[Trial]
    fresh: Pack | None


class SharedResults:
    """A result is shared only if it is exactly what the other search would have got."""

    def __init__(self, trials: Iterable[Trial]) -> None:
        self._finished: dict[Key, Trial] = {}
        self._running: set[Key] = set()
        self._waiting: dict[Key, list[Pack]] = {}
        self.add(trials)

    def add(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            key, outcome = _key(trial, trial), trial.outcome
            known = self._finished.get(key)
            if not outcome.is_machine_fault and (not known or known.outcome.status != "ok"):
                self._finished[key] = trial

    def sort(self, pack: Pack) -> Sorted:
        """What another search is evaluating now is held back, until `release` gives it."""
        results = [(each, self._result(pack, each)) for each in pack.candidates]
        if pack.inputs and not all(trial for _, trial in results):  # a stack is all or nothing
            results = [(each, None) for each in pack.candidates]
        unknown = [(each, _key(pack, each)) for each, trial in results if not trial]
        fresh = [each for each, key in unknown if key not in self._running]
        if held := [(each, key) for each, key in unknown if key in self._running]:
            self._waiting.setdefault(held[0][1], []).append(pack.only(each for each, _ in held))
        self._running.update(key for _, key in unknown)
        return Sorted([trial for _, trial in results if trial], pack.only(fresh) if fresh else None)

    def release(self, pack: Pack) -> list[Pack]:
        """The packs that were waiting for this one, which is no longer running."""
        keys = [_key(pack, each) for each in pack.candidates]
        self._running.difference_update(keys)
        return [waiting for key in keys for waiting in self._waiting.pop(key, ())]

    def _result(self, pack: Pack, candidate: Candidate) -> Trial | None:
        known = self._finished.get(_key(pack, candidate))
        if known and (outcome := under_cutoffs(known.outcome, pack.cutoffs)):
            outcome = outcome.model_copy(update={"state": None, "checkpoint": None})
            source = known.shared_from or known.search.optimizer
            return pack.trial(
                candidate, outcome, None if source == pack.search.optimizer else source
            )
        return None


def _key(owner: Pack | Trial, candidate: Candidate | Trial) -> Key:
    model, _, seed = owner.search
    params = json.dumps(candidate.params, sort_keys=True)
    return model, seed, owner.final, owner.inputs, params, candidate.steps
