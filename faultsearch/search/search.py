"""One search: hands out its optimizer's generations as packs, and takes their results."""

import math
from collections import Counter, deque
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import accumulate

from faultsearch.errors import InputError
from faultsearch.optimizers import Budget, Optimizer
from faultsearch.optimizers.space import Choice, Params
from faultsearch.search.history import Stage
from faultsearch.search.packs import Candidate, Pack, cut_packs, digest
from faultsearch.search.problem import Problem
from faultsearch.search.pruner import Pruner
from faultsearch.search.records import SearchId, Trial, best_of
from faultsearch.specs.job import MOST_TRIALS

MakeOptimizer = Callable[[Budget, int | Sequence[int]], Optimizer]


class Search:
    """Goes on from its finished `trials`.

    If the optimizer proposes those of the present stage again, it goes on as if never stopped.
    If not, or with `reruns`, a new stage begins, and `is_restarted` says so.
    """

    def __init__(
        self,
        identity: SearchId,
        problem: Problem,
        make_optimizer: MakeOptimizer,
        budget: Budget,
        trials: Mapping[int, Trial] | None = None,
        stage: Stage | None = None,
        reruns: Collection[int] = (),
    ) -> None:
        self.identity, self.problem, self._make_optimizer = identity, problem, make_optimizer
        self.trials, stage = dict(trials or {}), stage or Stage()
        self.typical_work = self.seconds_spent = 0.0
        self._queue: deque[Pack] = deque()
        self._unsettled: set[int] = set()
        self._generation: list[Candidate] = []
        self._is_closed = False
        self._stage = stage.extended(budget)
        is_extension = all(map(budget.covers, stage.budgets))
        self.is_restarted = bool(reruns) or not is_extension or not self._replay()
        if self.is_restarted:
            self._stage = stage.next(self.trials, reruns).extended(budget)
            self.trials = {number: self.trials[number] for number in self._stage.earlier}
            self._replay()
        self.best = best_of(self.trials.values())
        self._queue_unfinished()

    def take(self) -> Pack | None:
        return self._queue.popleft() if self._queue else None

    def put_back(self, pack: Pack) -> None:
        self._queue.appendleft(pack)

    def close(self) -> None:
        """Begins nothing more. What has not been begun is still to do when the run is extended."""
        self._is_closed = True
        self._unsettled -= {each.number for pack in self._queue for each in pack.candidates}
        self._queue.clear()

    def settle(self, trials: Sequence[Trial]) -> None:
        self.trials |= {trial.number: trial for trial in trials}
        self._unsettled -= {trial.number for trial in trials}
        self.seconds_spent += sum(trial.outcome.seconds for trial in trials)
        self.best = best_of([*trials, *filter(None, [self.best])])
        if trials and not self._unsettled and not self._is_closed:
            if self._stage.reruns:
                self._stage = Stage(self._stage.budgets, self._stage.earlier)
                self._begin_stage()
            else:
                self._tell_generation()
            self._ask()
            self._queue_unfinished()

    def repeatable_trials(self) -> list[Trial]:
        """The complete ones that have a value for each of today's parameters, if there are any."""
        complete = [trial for trial in self.trials.values() if trial.outcome.status == "ok"]
        whole = [
            trial
            for trial in complete
            if trial.number not in self._stage.earlier
            or self._completed(trial).keys() <= {*self.problem.defaults, *trial.params}
        ]
        return whole or complete

    @property
    def width(self) -> int:
        """The most packs that it can still have running at once. Zero when it has ended."""
        return max(len(self._unsettled), min(self._optimizer.population, self.trials_left))

    @property
    def trials_left(self) -> int:
        """At most this many: repeats count where the budget is in generations."""
        if not self._unsettled or self._is_closed:
            return len(self._unsettled)
        reruns = len(self._unsettled) if self._stage.reruns else 0
        return reruns + max(
            0, int(min(self._optimizer.most_trials, MOST_TRIALS)) - len(self.trials)
        )

    @property
    def trials_done(self) -> int:
        return len(self.trials) - (len(self._unsettled) if self._stage.reruns else 0)

    @property
    def has_queued(self) -> bool:
        return bool(self._queue)

    @property
    def work_left(self) -> float:
        """An estimate, from the generation in hand."""
        return self.trials_left * self.typical_work if self._unsettled else 0.0

    def _replay(self) -> bool:
        """Whether the optimizer proposes again just what the stage holds."""
        self._begin_stage()
        if self._stage.reruns:
            again = (self.trials[number] for number in sorted(self._stage.reruns))
            self._generation = [self._candidate(t.number, t.generation, t.params) for t in again]
            return True
        while True:
            self._ask()
            done = [each for each in self._generation if each.number in self.trials]
            if any(self.trials[each.number].params != each.params for each in done):
                return False
            if not done or len(done) < len(self._generation):
                return max(self.trials, default=-1) < self._next_number
            self._tell_generation()

    def _begin_stage(self) -> None:
        earlier = [self.trials[number] for number in sorted(self._stage.earlier)]
        (budget, *extensions), seed = self._stage.budgets, self.identity.seed
        # With the first stage's seed it would draw the first stage's candidates again.
        self._optimizer = self._make_optimizer(budget, (seed, len(earlier)) if earlier else seed)
        self._pruner, self._next_number = Pruner(), max(self._stage.earlier, default=-1) + 1
        if earlier:
            losses = self._pruner.learn([trial.outcome for trial in earlier])
            known = [(self._in_space(t), loss) for t, loss in zip(earlier, losses, strict=True)]
            known = [(params, loss) for params, loss in known if params]
            self._optimizer.tell([params or {} for params, _ in known], [x for _, x in known])
            generation = max(trial.generation for trial in earlier) + 1
            spent = min(generation, _generations_worth(earlier, self._optimizer.population))
            self._optimizer.resume(generation, len(earlier), spent)
        self._optimizer.begin_with(self.problem.first)
        for extension in extensions:
            self._optimizer.extend(extension)

    def _in_space(self, trial: Trial) -> Params | None:
        """An earlier trial as a candidate of today's space, which may have more parameters.

        None if a new range lacks the value that it then had, as a logarithmic one lacks 0.
        """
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

    def _ask(self) -> None:
        proposed, generation = self._optimizer.ask(), self._optimizer.generation
        self._generation = [
            self._candidate(number, generation, params)
            for number, params in enumerate(proposed, start=self._next_number)
        ]
        self._next_number += len(proposed)

    def _candidate(self, number: int, generation: int, params: Params) -> Candidate:
        return Candidate(number, generation, params, self.problem.work(params))

    def _tell_generation(self) -> None:
        trials = [self.trials[candidate.number] for candidate in self._generation]
        losses = self._pruner.learn([trial.outcome for trial in trials])
        self._optimizer.tell([trial.params for trial in trials], losses)

    def _queue_unfinished(self) -> None:
        problem, reruns, generation = self.problem, self._stage.reruns, self._generation
        cutoffs = self._pruner.cutoffs() if problem.stops_early and not reruns else ()
        best_loss = math.inf if self.best is None else self.best.outcome.loss or 0.0
        self.typical_work = sum(each.work for each in generation) / max(len(generation), 1)
        # The whole generation is cut, so that packs are the same after a resume.
        for group in cut_packs(generation, problem.pack_work):
            if left := tuple(each for each in group if reruns or each.number not in self.trials):
                inputs = digest([each.params for each in left]) if problem.is_stacked else None
                self._queue.append(
                    Pack(self.identity, left, inputs=inputs, cutoffs=cutoffs, best_loss=best_loss)
                )
                self._unsettled |= {each.number for each in left}


def _generations_worth(trials: Sequence[Trial], population: int) -> int:
    """How many generations of this population the trials amount to, with their repeats."""
    sizes = Counter(trial.generation for trial in trials)
    populations = accumulate((sizes[n] for n in range(max(sizes) + 1)), max)
    return math.ceil(sum(populations) / population)
