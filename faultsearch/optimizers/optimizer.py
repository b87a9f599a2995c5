"""Ask and tell over any algorithm: decodes its positions, answers repeats, and keeps the budget."""

import itertools
import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from faultsearch.errors import InputError
from faultsearch.optimizers.algorithm import Algorithm
from faultsearch.optimizers.budget import Budget
from faultsearch.optimizers.space import Key, Params, Positions

RANDOM_REDRAWS = 20


def _ranked(loss: float | None) -> float:
    return math.inf if loss is None or not math.isfinite(loss) else float(loss)


class Optimizer:
    """Proposes a generation at a time, and never the same candidate twice. Lower loss is better."""

    # What one call of `next_wave` gives has to be told before the call that comes so many later.
    lag = 1

    def __init__(self, algorithm: Algorithm, budget: Budget) -> None:
        self.algorithm = algorithm
        self.space = algorithm.space
        self.population = len(algorithm.positions)
        self.generation = 0
        self.best: Params | None = None
        self.best_loss = math.inf
        self._budgets = deque([budget])
        self._losses: dict[Key, float] = {}
        self._untold: dict[Key, Params] = {}
        self._proposal: list[tuple[Key, Positions]] = []
        self._opening: deque[Params] = deque()
        self._free_trials = self._free_generations = 0
        self._schedule_start = 0
        self._schedule_length = self._generations_left()

    def ask(self) -> list[Params]:
        """The candidates that await a loss. Empty when the budget or the space is used up."""
        while not self._untold and self._may_go_on() and self._open_generation():
            self._close_generation_if_told()
        return [dict(candidate) for candidate in self._untold.values()]

    def next_wave(self) -> list[Params]:
        """Candidates that it has not given before."""
        return self.ask()

    def tell(self, candidates: Sequence[Params], losses: Sequence[float | None]) -> None:
        """Takes losses in any order and in any parts. One that is None or not finite ranks last.

        Candidates that were not asked for are taken as history, and count against the budget.
        """
        if len(candidates) != len(losses):
            raise InputError(f"{len(candidates)} candidates came with {len(losses)} losses.")
        keys = [self.space.key(candidate) for candidate in candidates]
        history = []
        for key, candidate, loss in zip(keys, candidates, map(_ranked, losses), strict=True):
            if key in self._losses:
                continue
            self._losses[key] = loss
            if loss < self.best_loss:
                self.best, self.best_loss = dict(candidate), loss
            if self._untold.pop(key, None) is None:
                history.append((self._position_of(key, candidate), loss))
        if history:
            self.algorithm.adopt(*map(np.array, zip(*history, strict=True)))
        self._close_generation_if_told()

    def tell_later(self, candidate: Params, fidelity: float, loss: float | None) -> None:
        """Takes the loss of a candidate that has trained on since it was told."""
        self.algorithm.observe_later(self.space.encode(candidate), fidelity, _ranked(loss))

    def begin_with(self, candidates: Sequence[Params]) -> None:
        """Proposes these, unless their losses are known, in place of the algorithm's first."""
        self._opening.extend(c for c in candidates if self.space.key(c) not in self._losses)

    def extend(self, budget: Budget) -> None:
        """Adds a larger total budget. Once the present one is spent, the schedule starts again."""
        self._budgets.append(budget)

    def resume(self, generation: int, trials_spent: int, generations_spent: int) -> None:
        """Starts the schedule after the history that was told, which cost so much of the budget."""
        self.generation = generation
        self._free_trials = len(self._losses) - trials_spent
        self._free_generations = generation - generations_spent
        self._restart_schedule()

    def most_trials(self, budget: Budget | None = None) -> float:
        """How many trials its budget, or this extension of it, will have paid for at most."""
        last, room = budget or self._budgets[-1], self.space.size - self._free_trials
        if last.trials is not None:
            return min(last.trials, room)
        unopened = (last.generations or 0) - self._generations_spent - bool(self._untold)
        return min(self._trials_spent + len(self._untold) + unopened * self.population, room)

    @property
    def _trials_spent(self) -> int:
        return len(self._losses) - self._free_trials

    @property
    def _generations_spent(self) -> int:
        return self.generation - self._free_generations

    def _position_of(self, key: Key, candidate: Params) -> Positions:
        return self.space.encode(candidate)

    def _generations_left(self) -> int:
        return self._budgets[0].generations_left(
            self.population, self._trials_spent, self._generations_spent
        )

    def _restart_schedule(self) -> None:
        # The current population stands in for the new schedule's generation 0.
        self._schedule_start = self.generation - 1
        self._schedule_length = self._generations_left() + 1

    def _may_go_on(self) -> bool:
        while self._generations_left() <= 0 and len(self._budgets) > 1:
            self._budgets.popleft()
            self._restart_schedule()
        return self._generations_left() > 0 and len(self._losses) < self.space.size

    def _open_generation(self) -> bool:
        # Repeats can make a search outlast its schedule. It then holds the last step.
        step = min(self.generation - self._schedule_start, self._schedule_length - 1)
        self._stage(self.algorithm.propose(step / self._schedule_length))
        if self._budgets[0].trials is None:
            return True
        for _ in range(RANDOM_REDRAWS):
            if self._untold:
                return True
            self._stage(self.algorithm.scatter())
        if not self._untold:
            self._stage(self._last_unseen())
        return bool(self._untold)

    def _last_unseen(self) -> Positions:
        """What chance no longer finds in a space that is nearly used up."""
        unseen = (c for c in self.space.candidates() if self.space.key(c) not in self._losses)
        return np.array([self.space.encode(c) for c in itertools.islice(unseen, self.population)])

    def _stage(self, positions: Positions) -> None:
        room = (self._budgets[0].trials or math.inf) - self._trials_spent
        self._proposal = []
        for position in positions:
            if len(self._untold) >= room:
                break
            key, candidate, position = self._decoded(position)
            self._proposal.append((key, position))
            if key not in self._losses:
                self._untold.setdefault(key, candidate)

    def _decoded(self, position: Positions) -> tuple[Key, Params, Positions]:
        """Or, in its place, the next of the candidates to begin with."""
        if self._opening:
            position = self.space.encode(candidate := self._opening.popleft())
        else:
            candidate = self.space.decode(position)
        return self.space.key(candidate), candidate, position

    def _close_generation_if_told(self) -> None:
        if self._untold or not self._proposal:
            return
        keys, positions = zip(*self._proposal, strict=True)
        self.algorithm.observe(np.array(positions), np.array([self._losses[key] for key in keys]))
        self._proposal = []
        self.generation += 1
