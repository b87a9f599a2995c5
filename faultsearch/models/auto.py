"""One space over the whole pipeline: the features, their window, the model and its settings."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import ClassVar, Self, cast

import numpy as np

from faultsearch.models import load_model
from faultsearch.models.feature_subsets import feature_subsets
from faultsearch.models.model import (
    Array,
    DataFacts,
    Estimator,
    JobDefaults,
    Shape,
    Tailored,
    Weights,
)
from faultsearch.models.onnx_builder import Graph
from faultsearch.optimizers.space import Choice, Dimension, Float, Int, Params

FORESTS, NETWORK = ["extra-trees", "forest"], "lbfgs-mlp"
# What each family is given besides the candidate's own parameters.
FAMILIES: dict[str, Params] = {
    "extra-trees": {"trees": 150},
    "boosting": {},
    NETWORK: {"iterations": 250},
    "linear": {},
    "forest": {},
}
MOST_OTHER_SUBSETS, LEADERS = 5, 3
# Beyond this a tree's leaves take more rows, so that a model's size stops growing with the data.
MOST_LEAVES = 5000
# Each tree of a forest is surer for having more rows, so fewer will do.
MOST_TREE_ROWS, FEWEST_TREES = 1_500_000, 30
# A network's rows times its iterations, for the same reason.
MOST_ROW_PASSES, FEWEST_ITERATIONS = 10_000_000, 60


def _of(families: Sequence[str], dimension: Dimension) -> Dimension:
    return replace(dimension, when={"family": list(families)})


def _trees(family: str, features_per_split: float, leaf_rows: int = 1) -> Params:
    return {"family": family, "features_per_split": features_per_split, "leaf_rows": leaf_rows}


def _boosting(rounds: int, leaves: int, step: float) -> Params:
    return _trees("boosting", 0.5, 8) | {"rounds": rounds, "leaves": leaves, "step": step}


def _network(layers: int, units: int, activation: str, penalty: float) -> Params:
    settings = {"layers": layers, "units": units, "activation": activation, "penalty": penalty}
    return {"family": NETWORK} | settings


def _linear(penalty: float) -> Params:
    return {"family": "linear", "penalty": penalty}


class Auto(Estimator):
    """A candidate is one family's model on some of the columns, fitted without class weights."""

    space: ClassVar = {
        "family": Choice(list(FAMILIES)),
        "features_per_split": _of([*FORESTS, "boosting"], Float(0.1, 1.0)),
        "leaf_rows": _of([*FORESTS, "boosting"], Int(1, 32, log=True)),
        "rounds": _of(["boosting"], Int(30, 300, log=True)),
        "leaves": _of(["boosting"], Int(4, 48, log=True)),
        "step": _of(["boosting"], Float(0.02, 0.3, log=True)),
        "layers": _of([NETWORK], Int(1, 2)),
        "units": _of([NETWORK], Int(8, 96, log=True)),
        "activation": _of([NETWORK], Choice(["tanh", "relu"])),
        "penalty": _of([NETWORK, "linear"], Float(0.01, 300.0, log=True)),
    }
    untuned: ClassVar = _trees("extra-trees", 0.3)
    inputs = ("features",)
    uses_class_weights = False
    trainer_name = "faultsearch.training.auto:AutoTrainer"
    # It has weighed a forest already, and with more care than one validation loss does.
    job_defaults = JobDefaults(3, 1 / 3, cross_validates=True, baseline_competes=False)

    @classmethod
    def tailored(cls, data: DataFacts) -> Tailored:
        subsets, paired = feature_subsets(data)
        defaults = [cls.untuned, _network(2, 32, "tanh", 1.0), _boosting(100, 15, 0.08)]
        others = [
            *(_linear(1.0), _trees("extra-trees", 0.8), _network(1, 32, "relu", 0.3)),
            *(_boosting(200, 6, 0.1), _network(2, 48, "relu", 1.0), _trees("forest", 0.3, 2)),
        ]
        usual, *rest = subsets
        first = [each | {"features": usual} for each in defaults + others]
        if "impacts" in usual:
            # Nothing says that these are bearings, so one of the three takes every feature.
            first[0]["features"] = "all" if "all" in subsets else usual
        elsewhere = (each | {"features": name} for each in defaults[::-1] for name in rest)
        first[len(defaults) + 1 : len(defaults) + 1] = islice(elsewhere, MOST_OTHER_SUBSETS)
        if data.is_table:
            # Where classes merge gradually, boosting's sure answers outvote better ones.
            first.insert(2, _trees("extra-trees", 0.7) | {"features": usual})
        space = {"features": Choice(list(subsets)), **cls.space}
        return Tailored(space, {"subsets": subsets}, first, first[: len(defaults)], paired)

    @classmethod
    def finalists(cls, ranked: Sequence[Params], defaults: Sequence[Params]) -> list[int]:
        """The defaults, and then by loss: the leaders, and the best of each family."""
        of_family = {params["family"]: place for place, params in reversed([*enumerate(ranked)])}
        wanted = sorted({*of_family.values(), *range(min(LEADERS, len(ranked)))})
        usual = [place for place, params in enumerate(ranked) if params in defaults]
        return list(dict.fromkeys(usual + wanted))

    def __init__(self, params: Params, shape: Shape) -> None:
        super().__init__(params, shape)
        self.columns = np.array(
            params.get("subsets", {}).get(params.get("features"), range(shape.steps))
        )

    def columns_used(self) -> Sequence[int]:
        return self.columns.tolist()

    def fit(self, x: Array, y: Array, class_weights: Array, seed: int) -> None:
        self._model = self._build(len(y))
        self._model.fit(self._subset(x), y, np.ones_like(class_weights), seed)

    def probabilities(self, x: Array) -> Array:
        return self._model.probabilities(self._subset(x))

    def weights(self) -> Weights:
        return self._model.weights()

    def with_weights(self, weights: Weights) -> Self:
        self._model = self._build(1).with_weights(weights)
        return self

    def to_onnx(self) -> bytes:
        graph = Graph()
        subset = graph.op("Gather", graph.model_input(), self.columns, axis=1)
        return graph.to_bytes(graph.inline(self._model.to_onnx(), subset), self.shape.classes)

    def _subset(self, x: Array) -> Array:
        return x if len(self.columns) == x.shape[1] else x.take(self.columns, axis=1)

    def _build(self, rows: int) -> Estimator:
        family = load_model(name := self.params["family"])
        params = family.untuned | FAMILIES[name] | self.params
        if name in FORESTS:
            params["leaf_rows"] = max(params["leaf_rows"], rows // MOST_LEAVES)
            params["trees"] = min(params["trees"], max(FEWEST_TREES, MOST_TREE_ROWS // rows))
        if name == NETWORK:
            params |= dict.fromkeys(["units_1", "units_2"], params["units"])
            passes = max(FEWEST_ITERATIONS, MOST_ROW_PASSES // rows)
            params["iterations"] = min(params["iterations"], passes)
        return cast(Estimator, family(params, self.shape._replace(steps=len(self.columns))))
