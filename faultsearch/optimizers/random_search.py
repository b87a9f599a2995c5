"""Random search: the control that every other algorithm has to beat."""

from faultsearch.optimizers.algorithm import Algorithm
from faultsearch.optimizers.space import Positions


class RandomSearch(Algorithm):
    fewest_generations = 0

    def move(self, best: Positions, progress: float) -> Positions:
        return self.scatter()
