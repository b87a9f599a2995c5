"""All the work of a job: its searches, the final fit of each winner, and the baselines."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from faultsearch import optimizers
from faultsearch.data.splits import Split
from faultsearch.models import BASELINE
from faultsearch.models.auto import Auto
from faultsearch.optimizers import Budget, Optimizer
from faultsearch.optimizers.space import Params
from faultsearch.search.clock import Clock
from faultsearch.search.finalists import finalists_of
from faultsearch.search.history import History
from faultsearch.search.packs import Candidate, Pack
from faultsearch.search.records import UNTUNED, Outcome, SearchId, Trial
from faultsearch.search.search import Search
from faultsearch.search.setups import Setup
from faultsearch.specs.job import Job, OptimizerSpec

# A search whose trials all fail would otherwise never end, if only time bounds it.
MOST_TRIES_AFTER_TIME = 14


class Plan:
    """A source of packs. Each finished trial is passed to every one of `listeners`."""

    def __init__(
        self, job: Job, setups: dict[str, Setup], split: Split, history: History, clock: Clock
    ) -> None:
        self.listeners: list[Callable[[Sequence[Trial]], None]] = []
        self.searches: dict[SearchId, Search] = {}
        self.finals: dict[SearchId, Trial] = {}
        self._history, self._setups, self.clock = history, setups, clock
        self._running = self._most_running = 0
        self._won: set[SearchId] = set()
        self._final_queue: deque[Pack] = deque()
        self._finals_open = 0

        population, budget = job.sizes()
        budgets = list(dict.fromkeys([*history.budgets, budget]))
        as_they_are = (each.name for each in job.models if job.untuned or each.optimizers == [])
        untuned = dict.fromkeys([BASELINE, *as_they_are])
        self.baselines = [SearchId(name, UNTUNED, seed) for name in untuned for seed in job.seeds]
        for baseline in self.baselines:
            self._queue_final(baseline, 0, 0, setups[baseline.model].untuned)
        for model, optimizer in job.searches:
            setup = setups[model.name]
            work = partial(setup.work, split=split, training=job.training)
            pack_work = setup.pack_work(split, job.training)
            for seed in job.seeds:
                identity = SearchId(model.name, optimizer.name, seed)
                make = partial(_make_optimizer, optimizer, setup, population, budgets, seed)
                done = history.trials.get(identity, ())
                search = Search(identity, make, work, done, pack_work, job.stops_early)
                self.searches[identity] = search
                self._queue_winner_if_done(search)
        self._close_if_due()

    def take(self) -> Pack | None:
        self._close_if_due()
        pack = self._take_final() if self._final_queue else self._take_searched()
        self._running += bool(pack)
        self._most_running = max(self._most_running, self._running)
        return pack

    def _take_final(self) -> Pack:
        """Final fits that must wait for a worker keep their share of the time."""
        share, now = min(1, max(1, self._most_running) / len(self._final_queue)), time.time()
        return replace(self._final_queue.popleft(), ends=now + share * (self.clock.fits_end - now))

    def _take_searched(self) -> Pack | None:
        # The search with the most work ahead goes first; the others fill in at its barriers.
        ready = [search for search in self.searches.values() if search.has_queued]
        if not ready:
            return None
        if self.clock.search_ends == math.inf:
            return max(ready, key=lambda each: each.work_left).take()
        # Against a clock, the searches take turns. Each gets at least one result.
        search = min(ready, key=lambda each: each.seconds_spent)
        pack = search.take()
        return replace(pack, ends=self.clock.search_ends) if pack and search.has_result else pack

    def _close_if_due(self) -> None:
        if time.time() >= self.clock.search_ends:
            for search in self.searches.values():
                if search.has_result or len(search.trials) >= MOST_TRIES_AFTER_TIME:
                    search.close()
                    self._queue_winner_if_done(search)

    def put_back(self, pack: Pack) -> None:
        self._running = max(0, self._running - 1)
        if pack.final:
            self._final_queue.appendleft(pack)
        else:
            self.searches[pack.search].put_back(pack)

    def settle(self, pack: Pack, outcomes: Sequence[Outcome]) -> list[Trial]:
        self._running = max(0, self._running - 1)
        if pack.final:
            trials = pack.trials(outcomes)
            self.finals[pack.search] = trials[0]
            self._finals_open -= 1
        else:
            search = self.searches[pack.search]
            trials = search.settle(pack, outcomes)
            self._queue_winner_if_done(search)
        for listener in self.listeners:
            listener(trials)
        return trials

    @property
    def width(self) -> int:
        return self._finals_open + sum(search.width for search in self.searches.values())

    @property
    def planned(self) -> dict[SearchId, int]:
        """Every search and baseline, with the most trials that it is to have."""
        totals = {key: len(each.trials) + each.trials_left for key, each in self.searches.items()}
        return totals | dict.fromkeys(self.baselines, 0)

    def failure(self) -> str | None:
        """Why a search or a baseline has ended without a model, if any has."""
        for identity in self.planned:
            name = f"{identity.model} ({identity.optimizer})"
            if final := self.finals.get(identity):
                if final.outcome.status != "ok":
                    return f"The final fit of {name} {_cause(final.outcome)}"
            else:
                trials = self.searches[identity].trials
                cause = _cause(trials[0].outcome)
                return f"All {len(trials)} trials of {name} failed. The first {cause}"
        return None

    def _queue_winner_if_done(self, search: Search) -> None:
        if not search.width and search.identity not in self._won and (best := search.best):
            self._won.add(search.identity)
            setup = self._setups[search.identity.model]
            finalists: tuple[Candidate, ...] = ()
            if issubclass(setup.model, Auto):
                finalists = finalists_of(search.trials.values(), setup.defaults)
            self._queue_final(search.identity, best.number, best.generation, best.params, finalists)

    def _queue_final(
        self,
        search: SearchId,
        number: int,
        generation: int,
        params: Params,
        finalists: tuple[Candidate, ...] = (),
    ) -> None:
        earlier = self._history.final_of(search, number)
        if earlier and earlier.outcome.status == "ok":
            self.finals[search] = earlier
            return
        candidate = Candidate(number, generation, params, math.inf)
        self._final_queue.append(Pack(search, (candidate,), final=True, finalists=finalists))
        self._finals_open += 1


def _make_optimizer(
    spec: OptimizerSpec, setup: Setup, population: int, budgets: list[Budget], seed: int
) -> Optimizer:
    first, *extensions = budgets
    optimizer = optimizers.build(spec.name, setup.space, population, first, seed, spec.settings)
    optimizer.begin_with(setup.first)
    for budget in extensions:
        optimizer.extend(budget)
    return optimizer


def _cause(outcome: Outcome) -> str:
    return f"ended as '{outcome.status}'" + (f": {outcome.error}" if outcome.error else ".")
