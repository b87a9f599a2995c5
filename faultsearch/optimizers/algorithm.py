"""What an optimization algorithm is: it knows positions and losses, and nothing else."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from faultsearch.optimizers.space import Positions, Space


class Settings(BaseModel):
    """An algorithm's own settings."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Algorithm(ABC):
    """A population that moves in the unit cube. A subclass supplies `move`.

    `rng` must be its only source of randomness, so that a run can be replayed.
    """

    Settings: ClassVar[type[Settings]] = Settings
    fewest_generations: ClassVar[int] = 2

    def __init__(
        self, space: Space, population: int, rng: np.random.Generator, **settings: object
    ) -> None:
        self.settings = self.Settings.model_validate(settings)
        self.space = space
        self.rng = rng
        self.positions: Positions = rng.random((population, len(space)))
        self.best: Positions | None = None
        self.best_loss = np.inf

    @abstractmethod
    def move(self, best: Positions, progress: float) -> Positions:
        """The population's next positions. `progress` is t / T, between 0 and 1."""

    def scatter(self) -> Positions:
        """Positions for a generation that has nothing to go by."""
        return self.rng.random(self.positions.shape)

    def propose(self, progress: float) -> Positions:
        """Random positions until one has a finite loss, and moves from then on."""
        if self.best is None:
            return self.scatter()
        return np.clip(self.move(self.best, progress), 0.0, 1.0)

    def observe(self, positions: Positions, losses: Positions) -> None:
        """Takes a generation's results. One cut short by the budget moves its first members."""
        moved = min(len(positions), len(self.positions))
        self.positions[:moved] = positions[:moved]
        leader = int(np.argmin(losses))
        if losses[leader] < self.best_loss:
            self.best, self.best_loss = positions[leader].copy(), float(losses[leader])

    def adopt(self, positions: Positions, losses: Positions) -> None:
        """Takes results that it did not propose: the best of them join the population."""
        order = np.argsort(losses, kind="stable")
        self.observe(positions[order], losses[order])

    def observe_later(self, position: Positions, fidelity: float, loss: float) -> None:
        """Takes the loss of a candidate that has trained on since `observe` took its first.

        `fidelity` says how far, from 0 for that first result to 1 for the whole training.
        """
        if loss < self.best_loss:
            self.best, self.best_loss = position, loss

    def observe_costs(self, positions: Positions, costs: Positions) -> None:  # noqa: B027
        """Takes what it costs to evaluate these, where a task can tell."""

    def forecast(self, positions: Positions) -> Positions | None:
        """Numbers that rank candidates by their promise if they train on, the lowest first."""
        return None


class AsynchronousAlgorithm(Algorithm):
    """One that needs no whole generation's results to go on. A subclass supplies `suggest`."""

    @abstractmethod
    def suggest(self, count: int, pending: Positions, later: float) -> Positions:
        """Up to `count` positions, while the losses of those in `pending` are not yet known.

        `later` is how many generations the budget has left that can learn from these.
        """

    def move(self, best: Positions, progress: float) -> Positions:
        found = self.suggest(len(self.positions), self.positions[:0], np.inf)
        is_short = len(found) < len(self.positions)
        return np.vstack([found, self.scatter()[len(found) :]]) if is_short else found
