"""Random search: the control that every other algorithm has to beat."""

from faultsearch.optimizers.algorithm import AsynchronousAlgorithm
from faultsearch.optimizers.space import Positions


class RandomSearch(AsynchronousAlgorithm):
    fewest_generations = 0

    def suggest(self, count: int, pending: Positions, later: float) -> Positions:
        return self.rng.random((count, len(self.space)))
