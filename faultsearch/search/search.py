"""One search: hands out the waves of its schedule as packs, and takes their results."""

import math
from collections import Counter, deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from statistics import fmean

from faultsearch.errors import InputError
from faultsearch.optimizers import Budget, Optimizer
from faultsearch.optimizers.space import Choice, Params
from faultsearch.search.history import Stage
from faultsearch.search.packs import Candidate, Pack, cut_packs, digest
from faultsearch.search.problem import Problem
from faultsearch.search.records import RESULTS, Leg, SearchId, Trial, best_of, rank
from faultsearch.search.schedule import Schedule
from faultsearch.specs.job import MOST_TRIALS

MakeOptimizer = Callable[[Budget, int | Sequence[int]], Optimizer]


class Search:
    """Goes on from its `results`, of which a trial has one for each rung that it has reached.

    If the schedule leads to those of the present stage again, it goes on as if never stopped.
    If not, or with `reruns`, a new stage begins, and `is_restarted` says so.
    """

    _stage: Stage

    def __init__(
        self,
        identity: SearchId,
        problem: Problem,
        make_optimizer: MakeOptimizer,
        budget: Budget,
        results: Mapping[Leg, Trial] | None = None,
        stage: Stage | None = None,
        reruns: Collection[int] = (),
    ) -> None:
        self.identity, self.problem, self._make_optimizer = identity, problem, make_optimizer
        self.results, stage = dict(results or {}), stage or Stage()
        self.typical_work = self.seconds_spent = 0.0
        self._settled = 0
        self._queue: deque[Pack] = deque()
        self._unsettled: set[Leg] = set()
        self._awaited: set[Leg] = set()
        self._is_closed = False
        self._take_up(stage.extended(budget))
        is_extension = all(map(budget.covers, stage.budgets))
        self.is_restarted = bool(reruns) or not is_extension or not self._replay()
        if self.is_restarted:
            self._take_up(stage.next(self.results, reruns).extended(budget), only_earlier=True)
            self._replay()

    def take(self, seconds: float = 0) -> Pack | None:
        """The next pack, joined with those after it for as long as all take under `seconds`."""
        if not self._queue:
            return None
        pack, each = self._queue.popleft(), self.seconds_spent / max(1, self._settled)
        while each and self._queue and pack.can_join(after := self._queue[0]):
            if each * (len(pack.candidates) + len(after.candidates)) > seconds:
                break
            pack = pack.only([*pack.candidates, *self._queue.popleft().candidates])
        return pack

    def put_back(self, pack: Pack) -> None:
        self._queue.appendleft(pack)

    def close(self) -> None:
        """Begins nothing more. What has not been begun is still to do when the run is extended."""
        self._is_closed = True
        self._unsettled -= {each.leg for pack in self._queue for each in pack.candidates}
        self._queue.clear()

    def settle(self, trials: Sequence[Trial]) -> None:
        self._unsettled -= {trial.leg for trial in trials}
        self._awaited -= {trial.leg for trial in trials}
        self.seconds_spent += sum(trial.outcome.seconds for trial in trials)
        self._settled += len(trials)
        self._add(trials)
        if self._is_closed:
            return
        if not self._stage.reruns:
            self._hurry(trials)
            self._advance()
        elif not self._unsettled:
            self._stage = replace(self._stage, reruns=frozenset())
            self._replay()

    def repeatable_trials(self) -> list[Trial]:
        """Those with a result and a value for each of today's parameters, if there are any."""
        complete = [trial for trial in self.trials.values() if trial.outcome.status in RESULTS]
        whole = [
            trial
            for trial in complete
            if trial.number not in self._earlier_numbers
            or self._completed(trial).keys() <= {*self.problem.defaults, *trial.params}
        ]
        return whole or complete

    @property
    def width(self) -> int:
        """The most packs that it can still have running at once. Zero when it has ended."""
        new = min(self._schedule.optimizer.population, self.trials_left)
        goes_on = self.problem.rungs and self._unsettled and not self._is_closed
        finalists = self._schedule.promotions.next_round if goes_on else 0
        return max(len(self._unsettled), new, finalists)

    @property
    def trials_left(self) -> int:
        """At most this many: repeats count where the budget is in generations."""
        if not self._unsettled or self._is_closed:
            return sum(number not in self.trials for number, _ in self._unsettled)
        reruns = len(self._unsettled) if self._stage.reruns else 0
        most = self._schedule.optimizer.most_trials(self._stage.budgets[-1])
        return reruns + max(0, int(min(most, MOST_TRIALS)) - len(self.trials))

    @property
    def trials_done(self) -> int:
        return len(self.trials) - (len(self._unsettled) if self._stage.reruns else 0)

    @property
    def has_queued(self) -> bool:
        return bool(self._queue)

    @property
    def work_left(self) -> float:
        """An estimate, from the latest wave."""
        return self.trials_left * self.typical_work if self._unsettled else 0.0

    def _hurry(self, trials: Sequence[Trial]) -> None:
        """A trial that is sure to go on does so before its wave, which a clock may never let come.

        The schedule takes its results in no sooner, so the other trials stay the same.
        """
        for trial in filter(self._is_sure_to_go_on, trials):
            self._queue.extendleft(self._packs([self._schedule.going_on(trial)]))

    def _is_sure_to_go_on(self, trial: Trial) -> bool:
        is_at_rung = trial.outcome.status == "paused" and trial.steps in self.problem.rungs
        return is_at_rung and trial.params in self.problem.first

    def _take_up(self, stage: Stage, only_earlier: bool = False) -> None:
        legs = stage.earlier if only_earlier else self.results
        results = [self.results[leg] for leg in sorted(legs)]
        self._stage = stage
        self._earlier_numbers = {number for number, _ in stage.earlier}
        self.results = {}
        self.trials: dict[int, Trial] = {}
        self.best: Trial | None = None
        self.best_complete: Trial | None = None
        self._add(results)

    def _add(self, trials: Sequence[Trial]) -> None:
        """A paused trial can be the best. Its next result then takes the place of that one."""
        self.results |= {trial.leg: trial for trial in trials}
        self.trials |= {trial.number: trial for trial in trials}
        rivals = {trial.number for trial in (*trials, self.best) if trial}
        is_replaced = self.best and self.trials[self.best.number] is not self.best
        self.best = best_of(self.trials[each] for each in (self.trials if is_replaced else rivals))
        complete = (t for t in (*trials, self.best_complete) if t and t.outcome.status == "ok")
        self.best_complete = best_of(complete)

    def _replay(self) -> bool:
        """Begins the stage. Gives whether its schedule leads again to just what the stage holds."""
        self._queue.clear()
        self._unsettled, self._awaited = set(), set()
        self._schedule = self._new_schedule()
        if self._stage.reruns:
            self._queue += self._packs([self._again(n) for n in sorted(self._stage.reruns)])
            return True
        unexplained = self.results.keys() - self._stage.earlier
        if not self._advance(unexplained):
            return False
        hurried = {
            (trial.number, self._schedule.promotions.next_rung(trial))
            for trial in filter(self._is_sure_to_go_on, self.results.values())
        }
        return unexplained <= hurried

    def _advance(self, unexplained: set[Leg] | None = None) -> bool:
        """Queues waves until one has to wait. False if a stored result is not of its candidate."""
        while not self._awaited and (wave := self._schedule.next_wave(self.results)) is not None:
            done = [each for each in wave if each.leg in self.results]
            if any(self.results[each.leg].params != each.params for each in done):
                return False
            if unexplained:
                unexplained.difference_update(each.leg for each in done)
            self._queue += self._packs(wave)
            self._awaited = {each.leg for each in self._schedule.awaited} & self._unsettled
        return True

    def _new_schedule(self) -> Schedule:
        earlier = [self.results[leg] for leg in sorted(self._stage.earlier)]
        (budget, *extensions), seed = self._stage.budgets, self.identity.seed
        trials = list({trial.number: trial for trial in earlier}.values())
        # With the first stage's seed it would draw the first stage's candidates again.
        optimizer = self._make_optimizer(budget, (seed, len(trials)) if trials else seed)
        is_timed = budget.trials == math.inf
        schedule = Schedule(self.problem, optimizer, extensions, self._in_space, is_timed)
        if trials:
            schedule.learn(earlier)
            generation = max(trial.generation for trial in trials) + 1
            spent = min(generation, _generations_worth(trials, optimizer.population))
            optimizer.resume(generation, len(trials), spent)
        optimizer.begin_with(self.problem.first)
        return schedule

    def _again(self, number: int) -> Candidate:
        """A failed trial, from the last rung that it has passed."""
        trial = self.trials[number]
        passed = [steps for steps in self.problem.rungs if steps < (trial.steps or 0)]
        if passed:
            return self._schedule.going_on(self.results[number, passed[-1]])
        return self._schedule.candidate(number, trial.generation, trial.params)

    def _in_space(self, trial: Trial) -> Params | None:
        """A trial as a candidate of today's space, which may have more parameters.

        None if a new range lacks the value that it then had, as a logarithmic one lacks 0.
        """
        if trial.number not in self._earlier_numbers:
            return trial.params
        candidate, then = self._completed(trial), self.problem.defaults | trial.params
        return candidate if all(then.get(n, ...) == v for n, v in candidate.items()) else None

    def _completed(self, trial: Trial) -> Params:
        dimensions, defaults = self.problem.space.dimensions, self.problem.defaults
        unread = trial.outcome.unread or ()
        given = {n: v for n, v in defaults.items() if isinstance(dimensions.get(n), Choice)}
        given |= {n: v for n, v in trial.params.items() if n in dimensions or n not in unread}
        try:
            return self.problem.space.completed(given, defaults)
        except InputError as error:
            raise InputError(
                f"The space of {self.problem.name} no longer holds its trial {trial.number}. "
                f"{error} A run's space can only grow. To search another one from this run's best "
                "trials, give another --out, and this run as 'start'."
            ) from None

    def _packs(self, wave: Sequence[Candidate]) -> list[Pack]:
        """Of those that are neither done nor under way. They count as unsettled from now on."""
        problem, reruns, schedule = self.problem, self._stage.reruns, self._schedule
        new, promoted = ([c for c in wave if bool(c.earlier) is each] for each in (False, True))
        self.typical_work = fmean(each.work for each in new) if new else self.typical_work
        common = Pack(
            self.identity,
            (),
            cutoffs=schedule.pruner.cutoffs() if problem.stops_early and not reruns else (),
            best_loss=rank(self.best_complete)[0] if self.best_complete else math.inf,
            rungs=problem.rungs,
            checkpoint_limit=schedule.promotions.checkpoint_limit,
        )
        # The whole wave is cut, so that packs are the same after a resume.
        fewest = 2 // schedule.optimizer.lag  # so that two workers have a pack each
        packs, done = [], () if reruns else self.results
        for group in (*cut_packs(promoted), *cut_packs(new, problem.pack_work, fewest)):
            if left := tuple(c for c in group if not (c.leg in done or c.leg in self._unsettled)):
                inputs = digest([each.params for each in left]) if problem.is_stacked else None
                packs.append(replace(common, candidates=left, inputs=inputs))
                self._unsettled |= {each.leg for each in left}
        return packs


def _generations_worth(trials: Sequence[Trial], population: int) -> int:
    """How many generations of this population the trials amount to, with their repeats."""
    sizes = Counter(trial.generation for trial in trials)
    populations = accumulate((sizes[n] for n in range(max(sizes) + 1)), max)
    return math.ceil(sum(populations) / population)
