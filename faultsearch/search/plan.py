"""All the work of a job: its searches, the final fit that follows each, and the baselines."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from faultsearch import optimizers
from faultsearch.optimizers import Budget, Optimizer
from faultsearch.search.clock import Clock
from faultsearch.search.history import History
from faultsearch.search.packs import Candidate, Pack, digest
from faultsearch.search.problem import Problem
from faultsearch.search.records import FAILURES, UNTUNED, Outcome, SearchId, Trial, rank
from faultsearch.search.search import Search
from faultsearch.search.sharing import SharedResults
from faultsearch.search.unread import UnreadParameters
from faultsearch.specs.job import Job, OptimizerSpec

# A search whose trials all fail would otherwise never end, if only time bounds it.
MOST_TRIES_AFTER_TIME = 14
RETRIES = 2


class Plan:
    """Hands packs to an executor, and passes each finished trial to every one of `listeners`.

    Trials that failed by the machine's fault run again, and with `retry` all that failed. `read`
    gives the content of one of the run's files, if it is there.
    """

    def __init__(
        self,
        job: Job,
        problems: Sequence[Problem],
        history: History,
        started: float,
        retry: bool = False,
        read: Callable[[str], bytes | None] = lambda name: None,
    ) -> None:
        self.listeners: list[Callable[[Sequence[Trial]], None]] = []
        self.searches: dict[SearchId, Search] = {}
        self.baselines: list[SearchId] = []
        self.finals: dict[SearchId, Trial] = {}
        self.restarts: dict[SearchId, list[int]] = {}
        share = max(each.final_fit.share_of_time if each.final_fit else 0 for each in problems)
        self.clock = Clock.of(job.time, share, started, history.seconds_spent)
        self._job, self._history, self._read = job, history, read
        self._running = self._most_running = 0
        self._final_queue: deque[Pack] = deque()
        self._has_final: set[SearchId] = set()
        self._have_gone_on: set[SearchId] = set()
        for problem in problems:
            for seed in job.seeds if problem.baseline is not None else ():
                self.baselines.append(baseline := SearchId(problem.name, UNTUNED, seed))
                self._queue_final(baseline, problem, [Candidate(0, 0, problem.baseline or {}, 0)])
            for spec in job.optimizers:
                if problem.optimizers is None or spec.name in problem.optimizers:
                    for seed in job.seeds:
                        self._add_search(problem, spec, seed, retry)
        results = [t for each in self.searches.values() for t in each.results.values()]
        owed = {
            key: {*history.stages[key].reruns, *self.restarts.get(key, ())} for key in self.searches
        }
        standing = [
            trial
            for trial in results
            if trial.number not in owed[trial.search] or trial.outcome.status == "paused"
        ]
        whole = [final for final in history.finals.values() if not final.outcome.is_cut_short]
        self._shared = SharedResults([*standing, *whole])
        self._unread = {
            each.name: UnreadParameters(each, (t for t in standing if t.search.model == each.name))
            for each in problems
        }
        for search in self.searches.values():
            self._queue_final_if_ended(search)
            if not retry:
                self._check_unread(search.problem)
        self._close_if_due()

    def take(self, seconds: float = 0) -> Pack | None:
        """The next pack to evaluate, or None while results are awaited.

        Candidates that have proved quick are joined into a pack of up to so many `seconds`.
        """
        self._close_if_due()
        while pack := self._take_final() if self._final_queue else self._take_searched(seconds):
            known, fresh = self._shared.sort(pack)
            self._finish(pack, known)
            if fresh:
                self._running += 1
                self._most_running = max(self._most_running, self._running)
                return replace(fresh, candidates=tuple(map(self._loaded, fresh.candidates)))
        return None

    def put_back(self, pack: Pack) -> None:
        """Queues a pack that was taken, and whose worker was lost through no fault of its own."""
        self._release(pack)
        self._queue(pack)

    def settle(self, pack: Pack, outcomes: Sequence[Outcome]) -> None:
        """Takes an outcome for each of a pack's candidates."""
        self._release(pack)
        trials = []
        for candidate, outcome in zip(pack.candidates, outcomes, strict=True):
            if outcome.status == "interrupted":
                self._queue(pack.only([candidate]))
            elif outcome.is_machine_fault and pack.retries < RETRIES:
                self._queue(replace(pack.only([candidate]), retries=pack.retries + 1))
            else:
                trials.append(pack.trial(candidate, outcome))
        self._shared.add(trials)
        self._finish(pack, trials)
        self._close_if_due()

    def recover(self, pack: Pack, death: Outcome) -> None:
        """Deals with a pack whose worker died: runs it again, splits it, then records `death`."""
        if death.status == "crashed" and pack.retries < RETRIES:
            self.put_back(replace(pack, retries=pack.retries + 1))
        elif len(pack.candidates) > 1:
            self._release(pack)
            for candidate in pack.candidates:
                self._queue(replace(pack.only([candidate]), retries=0, is_isolated=True))
        else:
            self.settle(pack, [death])

    @property
    def width(self) -> int:
        """The most packs that can still be running at once. Zero when all is done."""
        finals = len(self._has_final) - len(self.finals)
        return finals + sum(search.width for search in self.searches.values())

    @property
    def planned(self) -> dict[SearchId, int]:
        """Every search and baseline, with the most trials that it is to have."""
        totals = {key: each.trials_done + each.trials_left for key, each in self.searches.items()}
        return totals | dict.fromkeys(self.baselines, 0)

    @property
    def failed(self) -> int:
        """How many of its trials and final fits have failed."""
        trials = (trial for search in self.searches.values() for trial in search.trials.values())
        return sum(each.outcome.status in FAILURES for each in (*trials, *self.finals.values()))

    def failure(self) -> str | None:
        """Why a search or a baseline has ended without a result, if any has."""
        for identity in self.planned:
            if (final := self.finals.get(identity)) and final.outcome.status != "ok":
                return f"{final.title} {final.outcome.describe()}"
            if (search := self.searches.get(identity)) and not search.best:
                first = search.trials[min(search.trials)].outcome
                return (
                    f"All {len(search.trials)} trials of {identity} failed. "
                    f"The first {first.describe()}"
                )
        return None

    def _add_search(self, problem: Problem, spec: OptimizerSpec, seed: int, retry: bool) -> None:
        identity, (population, budget) = SearchId(problem.name, spec.name, seed), self._job.sizes()
        results, stage = self._history.results[identity], self._history.stages[identity]
        reruns = [
            number
            for number, trial in self._history.trials[identity].items()
            if trial.outcome.is_machine_fault or (retry and trial.outcome.status in FAILURES)
        ]
        make = partial(_make_optimizer, spec, problem, population)
        search = Search(identity, problem, make, budget, results, stage, reruns)
        self.searches[identity] = search
        if search.is_restarted:
            self.restarts[identity] = reruns

    def _take_final(self) -> Pack:
        """Final fits that must wait for a worker keep their share of the time."""
        share, now = min(1, max(1, self._most_running) / len(self._final_queue)), time.time()
        return replace(self._final_queue.popleft(), ends=now + share * (self.clock.fits_end - now))

    def _take_searched(self, seconds: float) -> Pack | None:
        # The search with the most work ahead goes first; the others fill in at its barriers.
        ready = [search for search in self.searches.values() if search.has_queued]
        if not ready:
            return None
        if self.clock.search_ends == math.inf:
            return max(ready, key=lambda each: (each.work_left, each.trials_left)).take(seconds)
        # Against a clock, the searches take turns. Each gets at least one result.
        search = min(ready, key=lambda each: each.seconds_spent)
        pack = search.take(seconds)
        return replace(pack, ends=self.clock.search_ends) if pack and search.best else pack

    def _loaded(self, candidate: Candidate) -> Candidate:
        """With the checkpoint that it goes on from, which may still be on its way to the store."""
        if not (earlier := candidate.earlier) or not earlier.checkpoint_file:
            return candidate
        content = earlier.checkpoint or self._read(earlier.checkpoint_file)
        bare = earlier.model_copy(update={"checkpoint": content, "state": None})
        return replace(candidate, earlier=bare)

    def _release(self, pack: Pack) -> None:
        self._running -= 1
        for waiting in self._shared.release(pack):
            self._queue(waiting)

    def _queue(self, pack: Pack) -> None:
        if pack.final:
            self._final_queue.appendleft(pack)
        else:
            self.searches[pack.search].put_back(pack)

    def _finish(self, pack: Pack, trials: Sequence[Trial]) -> None:
        if not trials:
            return
        if pack.final:
            self.finals[pack.search] = trials[0]
        else:
            self._have_gone_on.add(pack.search)
            (search := self.searches[pack.search]).settle(trials)
            self._queue_final_if_ended(search)
            for trial in trials:
                if trial is not search.best and trial is not search.best_complete:
                    trial.outcome.state = None
        for listener in self.listeners:
            listener(trials)
        if not pack.final:
            self._unread[pack.search.model].add(trials)
            self._check_unread(search.problem)

    def _check_unread(self, problem: Problem) -> None:
        widths = (each.width for each in self.searches.values() if each.problem is problem)
        self._unread[problem.name].check(has_ended=not any(widths))

    def _close_if_due(self) -> None:
        if time.time() >= self.clock.search_ends:
            for search in self.searches.values():
                if search.best or search.trials_done >= MOST_TRIES_AFTER_TIME:
                    search.close()
                    self._queue_final_if_ended(search)

    def _queue_final_if_ended(self, search: Search) -> None:
        final_fit, has_ended = search.problem.final_fit, search.best and not search.width
        if final_fit and has_ended and search.identity not in self._has_final:
            chosen = final_fit.finalists(sorted(search.repeatable_trials(), key=rank))
            candidates = {
                t.number: Candidate(
                    t.number, t.generation, t.params, 0, t.steps, t.outcome if t.steps else None
                )
                for t in chosen
            }
            best = candidates[min(chosen, key=rank).number]
            self._queue_final(search.identity, search.problem, list(candidates.values()), best)

    def _queue_final(
        self,
        search: SearchId,
        problem: Problem,
        finalists: Sequence[Candidate],
        best: Candidate | None = None,
    ) -> None:
        # A final fit of several finalists names them by their numbers.
        numbers = [each.number for each in finalists] if finalists[1:] else []
        settings = problem.final_fit and problem.final_fit.settings
        inputs = digest([[each.params for each in finalists], numbers, settings])
        self._has_final.add(search)
        has_gone_on = search in self._have_gone_on
        if standing := self._history.standing_final(search, inputs, self._job.time, has_gone_on):
            self.finals[search] = standing
        else:
            pack = Pack(search, (best or finalists[0],), True, tuple(finalists), inputs)
            pack = replace(pack, rungs=problem.rungs)
            self._final_queue.append(pack)


def _make_optimizer(
    spec: OptimizerSpec,
    problem: Problem,
    population: int,
    budget: Budget,
    seed: int | Sequence[int],
) -> Optimizer:
    dimensions = problem.space.dimensions
    return optimizers.build(spec.name, dimensions, population, budget, seed, spec.settings, True)
