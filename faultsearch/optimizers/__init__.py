"""Population optimizers with ask and tell. No I/O happens here.

>>> optimizer = create("rbso-mrfo", {"x": Float(-5, 5)}, population=14, budget=168, seed=0)
>>> while candidates := optimizer.ask():
...     optimizer.tell(candidates, [(c["x"] - 2) ** 2 for c in candidates])
>>> round(optimizer.best["x"])
2
"""

from collections.abc import Mapping, Sequence

import numpy as np

from faultsearch.optimizers.algorithm import Algorithm, AsynchronousAlgorithm
from faultsearch.optimizers.asynchronous import AsynchronousOptimizer
from faultsearch.optimizers.budget import Budget, settle_sizes
from faultsearch.optimizers.optimizer import Optimizer
from faultsearch.optimizers.space import Choice, Dimension, Float, Int, Space
from faultsearch.registry import load_class
from faultsearch.validation import validate

__all__ = [
    "Algorithm",
    "AsynchronousAlgorithm",
    "Budget",
    "Choice",
    "Float",
    "Int",
    "Optimizer",
    "create",
]

OPTIMIZERS = {
    "scout": "faultsearch.optimizers.scout:Scout",
    "rbso-mrfo": "faultsearch.optimizers.rbso_mrfo:RbsoMrfo",
    "rbso": "faultsearch.optimizers.rbso_mrfo:Rbso",
    "mrfo": "faultsearch.optimizers.rbso_mrfo:Mrfo",
    "fox": "faultsearch.optimizers.fox:Fox",
    "tpe": "faultsearch.optimizers.optuna_samplers:Tpe",
    "bayes": "faultsearch.optimizers.optuna_samplers:Bayes",
    "random": "faultsearch.optimizers.random_search:RandomSearch",
}
DEFAULT_OPTIMIZER = "scout"


def load_algorithm(name: str, settings: Mapping[str, object]) -> type[Algorithm]:
    """The algorithm of that name, having checked that it takes these settings."""
    algorithm = load_class(name, OPTIMIZERS, Algorithm)  # type: ignore[type-abstract]
    validate(algorithm.Settings, settings, f"The settings of '{name}'")
    return algorithm


def create(
    name: str,
    space: Mapping[str, Dimension],
    *,
    population: int | None = None,
    budget: float | None = None,
    generations: int | None = None,
    seed: int = 0,
    **settings: object,
) -> Optimizer:
    """An optimizer that proposes `budget` distinct candidates, or runs for `generations`."""
    fewest = load_algorithm(name, settings).fewest_generations
    return build(
        name, space, *settle_sizes(population, budget, generations, fewest), seed, settings
    )


def build(
    name: str,
    space: Mapping[str, Dimension],
    population: int,
    budget: Budget,
    seed: int | Sequence[int],
    settings: Mapping[str, object],
    may_overlap: bool = False,
) -> Optimizer:
    """`create`, for sizes that are already settled.

    With `may_overlap`, one that can do so proposes without waiting for a generation's end.
    """
    rng = np.random.default_rng(seed)
    algorithm = load_algorithm(name, settings)(Space(space), population, rng, **settings)
    can_overlap = population > 1 and budget.trials is not None
    if may_overlap and can_overlap and isinstance(algorithm, AsynchronousAlgorithm):
        return AsynchronousOptimizer(algorithm, budget)
    return Optimizer(algorithm, budget)
