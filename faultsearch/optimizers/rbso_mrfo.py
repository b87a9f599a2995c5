"""The hybrid of robotic brain storm optimization and manta ray foraging.

Equation numbers are those of "Enhanced Rotating Machinery Fault Diagnosis Using Hybrid RBSO-MRFO
Adaptive Transformer-LSTM for Binary and Multi-Class Classification".
"""

import math

import numpy as np
from pydantic import Field

from faultsearch.optimizers import algorithm
from faultsearch.optimizers.space import Positions

IDEA_SIGMA = 0.5
POSITION_SIGMA = 0.1
SPIRAL_AMPLITUDE = 0.1


def brainstorm(x: Positions, population: Positions, rng: np.random.Generator) -> Positions:
    """Equation 1: toward a perturbed mean of the population, and toward a random leader."""
    leaders = population[rng.integers(len(population), size=len(x))]
    idea = population.mean(axis=0) + IDEA_SIGMA * rng.standard_normal(x.shape)
    r1, r2 = rng.random(x.shape), rng.random(x.shape)
    return x + r1 * (idea - x) + r2 * (leaders - x) + POSITION_SIGMA * rng.standard_normal(x.shape)


def chain(x: Positions, best: Positions, progress: float, rng: np.random.Generator) -> Positions:
    """Equation 2: the first member follows the best position, each other one its predecessor."""
    beta = 2 * math.exp(-((4 * progress) ** 2))  # Equation 5
    ahead = np.vstack([best, x])[:-1]
    return ahead + beta * (rng.random(x.shape) * ahead - x)


def spiral(x: Positions, best: Positions, rng: np.random.Generator) -> Positions:
    """Equation 3: the step that is added to the chain's position."""
    angle = 2 * np.pi * rng.random(x.shape)
    return SPIRAL_AMPLITUDE * (np.cos(angle) + np.sin(angle)) * (x - best)


def somersault(
    x: Positions, best: Positions, progress: float, probability: float, rng: np.random.Generator
) -> Positions:
    """Equation 4: a further step, which each member takes with the given probability."""
    scale = 2 * (1 - progress)  # Equation 5
    taken = rng.random((len(x), 1)) < probability
    h = 2 * rng.random(x.shape) - 1
    return np.where(taken, scale * (h * best - x), 0.0)


class RbsoMrfo(algorithm.Algorithm):
    class Settings(algorithm.Settings):
        # The paper states neither value.
        rbso_share: float = Field(0.5, ge=0, le=1)
        somersault_probability: float = Field(0.3, ge=0, le=1)

    settings: Settings

    def move(self, best: Positions, progress: float) -> Positions:
        count = round(self.settings.rbso_share * len(self.positions))
        robots, rays = self.positions[:count], self.positions[count:]
        ideas = brainstorm(robots, self.positions, self.rng)
        foraged = (
            chain(rays, best, progress, self.rng)
            + spiral(rays, best, self.rng)
            + somersault(rays, best, progress, self.settings.somersault_probability, self.rng)
        )
        return np.vstack([ideas, foraged])


class Rbso(RbsoMrfo):
    class Settings(RbsoMrfo.Settings):
        rbso_share: float = Field(1.0, ge=1, le=1)


class Mrfo(RbsoMrfo):
    class Settings(RbsoMrfo.Settings):
        rbso_share: float = Field(0.0, ge=0, le=0)
