"""How much an optimizer may spend, and how that sets its population and its schedule."""

import math
from dataclasses import dataclass

from faultsearch.errors import InputError

DEFAULT_POPULATION = 14
DEFAULT_GENERATIONS = 12
LARGEST_POPULATION = 100_000


@dataclass(frozen=True)
class Budget:
    """A number of distinct candidates, or else of generations, in which repeats count."""

    trials: float | None = None
    generations: int | None = None

    def covers(self, other: "Budget") -> bool:
        """Whether it is in the same unit as the other, and no smaller."""
        return (self.trials or 0) >= (other.trials or 0) and (self.generations or 0) >= (
            other.generations or 0
        )

    def generations_left(self, population: int, trials_done: int, generations_done: int) -> int:
        """The length of a swarm's schedule."""
        if self.trials is None:
            return (self.generations or 0) - generations_done
        if math.isinf(self.trials):
            return DEFAULT_GENERATIONS
        return math.ceil((self.trials - trials_done) / population)


def settle_sizes(
    population: int | None, trials: float | None, generations: int | None, fewest_generations: int
) -> tuple[int, Budget]:
    """Fills in a population or a budget that was left out, and refuses a pair that cannot work."""
    if trials is not None and generations is not None:
        raise InputError("Give a budget in trials or in generations, not both.")
    for name, value in (
        ("population", population),
        ("trials", trials),
        ("generations", generations),
    ):
        if value is not None and not (value >= 1 and (math.isinf(value) or value % 1 == 0)):
            raise InputError(f"{name} must be a whole number of at least 1, not {value}.")
    if population is None:
        population = int(max(1, min(DEFAULT_POPULATION, (trials or math.inf) / 2)))
    elif population > LARGEST_POPULATION:
        raise InputError(f"population may be at most {LARGEST_POPULATION}.")
    elif trials is not None and population > 1 and trials < fewest_generations * population:
        raise InputError(
            f"{trials} trials leave a population of {population} under {fewest_generations} "
            f"generations. Give at least {fewest_generations * population} trials, "
            "or a smaller population."
        )
    if trials is None and generations is None:
        trials = DEFAULT_GENERATIONS * population
    return int(population), Budget(trials, generations)
