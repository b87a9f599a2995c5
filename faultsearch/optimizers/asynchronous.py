"""Ask and tell without a barrier: half the population is proposed while the other half trains."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from faultsearch.optimizers.algorithm import AsynchronousAlgorithm
from faultsearch.optimizers.budget import Budget
from faultsearch.optimizers.optimizer import RANDOM_REDRAWS, Optimizer
from faultsearch.optimizers.space import Key, Params, Positions


class AsynchronousOptimizer(Optimizer):
    """Is driven by `next_wave`. A generation is a population's worth of candidates."""

    algorithm: AsynchronousAlgorithm
    lag = 2

    def __init__(self, algorithm: AsynchronousAlgorithm, budget: Budget) -> None:
        super().__init__(algorithm, budget)
        self._pending: dict[Key, Positions] = {}
        self._scattered: deque[Positions] = deque()
        self._given = 0

    def next_wave(self) -> list[Params]:
        if not self._may_go_on():
            return []
        if self._given == self.population:
            self.generation, self._given = self.generation + 1, 0
        left = self.most_trials(self._budgets[0]) - self._trials_spent - len(self._pending)
        count = int(min((self.population + 1) // 2, self.population - self._given, left))
        wave: list[Params] = []
        for position in self._proposals(count, left) if count > 0 else ():
            key, candidate, position = self._decoded(position)
            if key not in self._losses and key not in self._pending:
                self._pending[key] = position
                wave.append(candidate)
            if len(wave) == count:
                break
        self._given += len(wave)
        return wave

    def _proposals(self, count: int, left: float) -> Iterator[Positions]:
        """The algorithm's, then random ones in place of repeats, then whatever is left."""
        if self.algorithm.best is not None:
            pending = np.reshape(list(self._pending.values()), (-1, len(self.space)))
            later = max(0, left / self.population - 1)
            yield from self.algorithm.suggest(count, pending, later).clip(0, 1)
        for _ in range(RANDOM_REDRAWS * self.population):
            if not self._scattered:
                self._scattered.extend(self.algorithm.scatter())
            yield self._scattered.popleft()
        yield from map(self.space.encode, self.space.candidates())

    def _position_of(self, key: Key, candidate: Params) -> Positions:
        known = self._pending.pop(key, None)
        return super()._position_of(key, candidate) if known is None else known
