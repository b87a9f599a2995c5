"""FOX (Mohammed and Rashid): each agent either jumps or walks, starting from the best position."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from faultsearch.optimizers import algorithm
from faultsearch.optimizers.space import Positions

GRAVITY = 9.81
SHORT_JUMP, LONG_JUMP = 0.18, 0.82
SHORT_JUMP_PROBABILITY = 0.82


def jump(best: Positions, times: Positions, rng: np.random.Generator) -> Positions:
    """(b / 2) x 0.5 x 9.81 x (m / 2)^2 x c, for a column of mean sound travel times m."""
    c = np.where(rng.random(times.shape) < SHORT_JUMP_PROBABILITY, SHORT_JUMP, LONG_JUMP)
    return (best / 2) * 0.5 * GRAVITY * (times / 2) ** 2 * c


def reach_of_walks(
    jumps: NDArray[np.bool_], times: Positions, shortest_time: float, progress: float
) -> tuple[Positions, float]:
    """MinT x a for each agent, and the new MinT. Each sees the jumps of those before it."""
    shortest = np.minimum.accumulate(np.where(jumps, times, 1.0).clip(max=shortest_time))
    return shortest * 2 * (1 - progress), float(shortest[-1, 0])


class Fox(algorithm.Algorithm):
    class Settings(algorithm.Settings):
        # The authors' program adds a step. Their article multiplies, which pulls toward zero.
        walk: Literal["additive", "printed"] = "additive"

    settings: Settings

    # MinT is infinite in the original. No mean of uniform numbers exceeds 1, so starting there
    # changes nothing after the first jump, and lets an agent walk before it.
    shortest_time = 1.0

    def move(self, best: Positions, progress: float) -> Positions:
        shape = self.positions.shape
        jumps = self.rng.random((shape[0], 1)) < 0.5
        times = self.rng.random(shape).mean(axis=1, keepdims=True)
        jumped = jump(best, times, self.rng)
        reach, self.shortest_time = reach_of_walks(jumps, times, self.shortest_time, progress)
        if self.settings.walk == "additive":
            walked = best + reach * self.rng.standard_normal(shape)
        else:
            walked = best * self.rng.random(shape) * reach
        return np.where(jumps, jumped, walked)
