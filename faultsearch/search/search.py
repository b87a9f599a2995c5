"""One search: hands out its optimizer's generations as packs, and takes their results."""

import logging
import math
from collections import deque
from collections.abc import Callable, Sequence

from faultsearch.errors import InputError
from faultsearch.optimizers import Optimizer
from faultsearch.optimizers.space import Params
from faultsearch.search.cutoffs import Cutoffs
from faultsearch.search.packs import PACK_WORK, Candidate, Pack, cut_packs
from faultsearch.search.records import Outcome, SearchId, Trial
from faultsearch.specs.job import MOST_TRIALS

log = logging.getLogger(__name__)


def unknown_work(params: Params) -> float:
    return math.inf


class Search:
    """`history` is replayed into the optimizer, after which it goes on as if never stopped."""

    def __init__(
        self,
        identity: SearchId,
        make_optimizer: Callable[[], Optimizer],
        estimate_work: Callable[[Params], float] = unknown_work,
        history: Sequence[Trial] = (),
        pack_work: float = PACK_WORK,
        stops_early: bool = False,
    ) -> None:
        self.identity = identity
        self.trials = {trial.number: trial for trial in history}
        self._estimate_work, self._pack_work = estimate_work, pack_work
        self._stops_early = stops_early
        self._optimizer, self._cutoffs = make_optimizer(), Cutoffs()
        self._next_number = 0
        self._generation: list[Candidate] = []
        self.typical_work = 0.0
        self._unsettled = 0
        self._is_closed = False
        self.seconds_spent, self.has_result = 0.0, bool(best_of(history))
        self._queue: deque[Pack] = deque()
        if not self._replay():
            self._optimizer, self._cutoffs = make_optimizer(), Cutoffs()
            self._start_from_history()

    def take(self) -> Pack | None:
        return self._queue.popleft() if self._queue else None

    def put_back(self, pack: Pack) -> None:
        self._queue.appendleft(pack)

    def close(self) -> None:
        """Begins nothing more. What has not been begun is still to do when the run is extended."""
        self._is_closed = True
        self._unsettled -= sum(len(pack.candidates) for pack in self._queue)
        self._queue.clear()

    def settle(self, pack: Pack, outcomes: Sequence[Outcome]) -> list[Trial]:
        trials = pack.trials(outcomes)
        self.trials |= {trial.number: trial for trial in trials}
        self._unsettled -= len(trials)
        self.seconds_spent += sum(outcome.seconds for outcome in outcomes)
        self.has_result |= bool(best_of(trials))
        if not self._unsettled and not self._is_closed:
            self._tell_generation()
            self._ask()
            self._queue_unfinished()
        return trials

    @property
    def width(self) -> int:
        return max(self._unsettled, min(self._optimizer.population, self.trials_left))

    @property
    def trials_left(self) -> int:
        """At most this many: repeats count where the budget is in generations."""
        if not self._unsettled or self._is_closed:
            return self._unsettled
        return int(min(self._optimizer.most_trials, MOST_TRIALS) - len(self.trials))

    @property
    def has_queued(self) -> bool:
        return bool(self._queue)

    @property
    def work_left(self) -> float:
        """An estimate, from the generation in hand."""
        return self.trials_left * self.typical_work if self._unsettled else 0.0

    @property
    def best(self) -> Trial | None:
        return best_of(list(self.trials.values()))

    def _ask(self) -> None:
        proposed = self._optimizer.ask()
        self._generation = [
            Candidate(number, self._optimizer.generation, params, self._estimate_work(params))
            for number, params in enumerate(proposed, start=self._next_number)
        ]
        self._next_number += len(proposed)
        self.typical_work = sum(each.work for each in self._generation) / max(len(proposed), 1)

    def _tell(self, trials: Sequence[Trial]) -> None:
        losses = self._cutoffs.learn([trial.outcome for trial in trials])
        self._optimizer.tell([trial.params for trial in trials], losses)

    def _tell_generation(self) -> None:
        self._tell([self.trials[candidate.number] for candidate in self._generation])

    def _queue_unfinished(self) -> None:
        cutoffs = self._cutoffs.by_epoch() if self._stops_early else ()
        # The whole generation is cut, so that packs are the same after a resume.
        for group in cut_packs(self._generation, self._pack_work):
            if left := tuple(each for each in group if each.number not in self.trials):
                self._queue.append(Pack(self.identity, left, cutoffs=cutoffs))
                self._unsettled += len(left)

    def _replay(self) -> bool:
        """Whether the optimizer proposes again just what the history holds."""
        while True:
            self._ask()
            done = [each for each in self._generation if each.number in self.trials]
            if any(self.trials[each.number].params != each.params for each in done):
                return False
            if not done or len(done) < len(self._generation):
                break
            self._tell_generation()
        if max(self.trials, default=-1) >= self._next_number:
            return False
        self._queue_unfinished()
        return True

    def _start_from_history(self) -> None:
        log.warning(
            "%s with %s proposes other candidates than it did; a library may have changed. "
            "Its finished trials are kept, and the search goes on from them.",
            *self.identity[:2],
        )
        history = [self.trials[number] for number in sorted(self.trials)]
        try:
            self._tell(history)
        except InputError as error:
            raise InputError(
                f"The space of {self.identity.model} is no longer the one that this run searched: "
                f"{error} Start a new run with another --out."
            ) from None
        self._optimizer.skip_to(history[-1].generation + 1)
        self._next_number = history[-1].number + 1
        self._ask()
        self._queue_unfinished()


def best_of(trials: Sequence[Trial]) -> Trial | None:
    """The trial with the lowest loss, and the earliest of equals."""
    ranked = (trial for trial in trials if trial.outcome.loss is not None)
    return min(ranked, key=lambda trial: (trial.outcome.loss, trial.number), default=None)
