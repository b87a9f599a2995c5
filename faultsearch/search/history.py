"""The state of a run, as its journal's records add up to it."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from faultsearch.optimizers import Budget
from faultsearch.search.records import Ended, Leg, Logged, Record, SearchId, Started, Trial


@dataclass(frozen=True)
class Stage:
    """The part of a search that one optimizer proposed, and that can therefore be replayed.

    A new population or space begins a new stage, whose optimizer is told the `earlier` results.
    The trials in `reruns` are evaluated again first. Each budget extends the one before it.
    """

    budgets: tuple[Budget, ...] = ()
    earlier: frozenset[Leg] = frozenset()
    reruns: frozenset[int] = frozenset()

    def extended(self, budget: Budget) -> "Stage":
        return replace(self, budgets=tuple(dict.fromkeys([*self.budgets, budget])))

    def next(self, legs: Collection[Leg], reruns: Collection[int] = ()) -> "Stage":
        """If every trial is to run again, nothing was learned, and the search begins afresh."""
        again = self.reruns.union(reruns)
        is_all = again.issuperset(number for number, _ in legs)
        return Stage() if is_all else Stage((), frozenset(legs), again)


class History:
    def __init__(self, records: Sequence[Record]) -> None:
        self.results: dict[SearchId, dict[Leg, Trial]] = defaultdict(dict)
        # Each trial's latest result, with the start and the seconds of all its training.
        self.trials: dict[SearchId, dict[int, Trial]] = defaultdict(dict)
        self.stages: dict[SearchId, Stage] = defaultdict(Stage)
        self.starts: list[Started] = []
        self.end: Ended | None = None
        self.log: list[Logged] = []
        # Each search's latest final fit, whatever became of it.
        self.attempts: dict[SearchId, Trial] = {}
        # Each search's latest usable final fit, and those from when the run was last complete.
        self.finals: dict[SearchId, Trial] = {}
        self.finished_finals: Mapping[SearchId, Trial] = {}
        self.seconds_spent = 0.0
        self._latest = 0.0
        self._time_limits: dict[SearchId, float] = {}
        self._has_later_trials: set[SearchId] = set()
        for record in records:
            if isinstance(record, Trial):
                self._pass_time(record.outcome.ended or 0)
                (self._add_final if record.final else self._add_trial)(record)
            elif isinstance(record, Started):
                self._start(record)
            elif isinstance(record, Ended):
                self._pass_time(record.time)
                self.end = record
                if self.is_complete:
                    self.finished_finals = dict(self.finals)
            else:
                self.log.append(record)

    @property
    def planned(self) -> dict[SearchId, int]:
        """Every search and baseline, with the most trials that it is to have."""
        return dict(self.starts[-1].planned) if self.starts else {}

    @property
    def trials_done(self) -> int:
        return sum(map(len, self.trials.values()))

    @property
    def is_complete(self) -> bool:
        """Whether the last driver did all its work, even if a search failed."""
        return bool(self.end and (self.end.state == "finished" or self.end.is_complete))

    @property
    def has_result(self) -> bool:
        return any(map(self.has_result_of, {*self.finals, *self.trials}))

    def has_result_of(self, search: SearchId) -> bool:
        trials = self.trials[search].values()
        return search in self.finals or any(trial.outcome.loss is not None for trial in trials)

    def current_attempt(self, search: SearchId) -> Trial | None:
        """The search's latest final fit, unless the search has gone on since."""
        return None if search in self._has_later_trials else self.attempts.get(search)

    def standing_final(
        self, search: SearchId, inputs: str, time_limit: float | None, has_gone_on: bool
    ) -> Trial | None:
        """The search's final fit, unless its inputs have changed or it could now take longer."""
        final = self.attempts.get(search)
        if final is None or final.outcome.status != "ok":
            return None
        # Formats 1 and 2 have no hash, and do not say whether the clock cut a fit short.
        may_be_short = final.outcome.is_cut_short or final.inputs is None
        if may_be_short and (time_limit or math.inf) > self._time_limits[search]:
            return None
        if final.inputs is None:
            return None if has_gone_on else self.current_attempt(search)
        return final if final.inputs == inputs else None

    def _start(self, start: Started) -> None:
        self.starts.append(start)
        self.end, self._latest = None, start.time
        for search, reruns in start.restarts:
            stage = self.stages[search] = self.stages[search].next(self.results[search], reruns)
            if not stage.earlier:
                self.trials[search].clear()
                self.results[search].clear()
        for search, _ in start.planned:
            self.stages[search] = self.stages[search].extended(start.budget)

    def _add_trial(self, trial: Trial) -> None:
        self.results[trial.search][trial.leg] = trial
        if trial.steps and (before := self.trials[trial.search].get(trial.number)):
            seconds = before.outcome.seconds + trial.outcome.seconds
            whole = {"started": before.outcome.started, "seconds": seconds}
            trial = trial.model_copy(update={"outcome": trial.outcome.model_copy(update=whole)})
        self.trials[trial.search][trial.number] = trial
        self._has_later_trials.add(trial.search)
        if trial.number in (stage := self.stages[trial.search]).reruns:
            self.stages[trial.search] = replace(stage, reruns=stage.reruns - {trial.number})

    def _add_final(self, final: Trial) -> None:
        search, outcome = final.search, final.outcome
        self.attempts[search] = final
        self._time_limits[search] = self.starts[-1].time_limit or math.inf
        self._has_later_trials.discard(search)
        if outcome.status == "ok":
            # A fit that was cut short replaces only a worse one.
            earlier = self.finals.get(search, final)
            is_worse = (outcome.loss or 0) > (earlier.outcome.loss or 0)
            self.finals[search] = earlier if outcome.is_cut_short and is_worse else final

    def _pass_time(self, now: float) -> None:
        """Counts from each driver's start to the last that it recorded."""
        self.seconds_spent += max(0, now - self._latest)
        self._latest = max(now, self._latest)
