"""Gradient-boosted trees, grown by LightGBM."""

from typing import Any, ClassVar

import numpy as np

from faultsearch.models.model import Array, softmax
from faultsearch.models.onnx_builder import Graph
from faultsearch.models.trees import Trees
from faultsearch.optimizers.space import Float, Int

# A round grows a tree for each class.
MOST_TREES = 2000


class Boosting(Trees):
    space: ClassVar = {
        "rounds": Int(30, 400, log=True),
        "leaves": Int(4, 64, log=True),
        "step": Float(0.02, 0.3, log=True),
        "leaf_rows": Int(1, 32, log=True),
        "features_per_split": Float(0.1, 1.0),
    }
    untuned: ClassVar = {
        **{"rounds": 100, "leaves": 15, "step": 0.08},
        **{"leaf_rows": 8, "features_per_split": 0.5},
    }
    uses_class_weights = False

    def fit(self, x: Array, y: Array, class_weights: Array, seed: int) -> None:
        import lightgbm  # slow to import; only fitting needs it

        params, classes = self.params, self.shape.classes
        rounds = max(1, min(params["rounds"], MOST_TREES // classes))
        settings = {
            **({"objective": "multiclass", "num_class": classes} if classes > 2 else {}),
            "num_leaves": params["leaves"],
            "learning_rate": min(0.5, params["step"] * params["rounds"] / rounds),
            "min_data_in_leaf": min(params["leaf_rows"], max(1, len(y) // (4 * classes))),
            "feature_fraction_bynode": params["features_per_split"],
            **{"lambda_l2": 0.5, "bagging_fraction": 0.8, "bagging_freq": 1, "max_bin": 127},
            **{"min_data_in_bin": 1, "use_missing": False, "force_col_wise": True},
            **{"seed": seed % 2**31, "deterministic": True, "num_threads": 1, "verbose": -1},
        }
        rows = lightgbm.Dataset(x.reshape(len(x), -1), y)
        booster = lightgbm.train({"objective": "binary"} | settings, rows, rounds)
        self.learned = _as_arrays(booster.model_to_string(), classes)

        def library_sums(rows: Array) -> Array:
            sums = np.asarray(booster.predict(rows, raw_score=True, num_threads=1))
            return sums if classes > 2 else np.column_stack([np.zeros_like(sums), sums])

        self._library_sums = library_sums

    def probabilities(self, x: Array) -> Array:
        return softmax(self.sums(x))

    def to_onnx(self) -> bytes:
        graph = Graph()
        logits = self.onnx_sums(graph)
        return graph.to_bytes(graph.op("Softmax", logits, axis=1), self.shape.classes)


def _as_arrays(saved: str, classes: int) -> dict[str, Array]:
    """LightGBM numbers a tree's splits from 0, and its leaves down from -1. Here leaves follow."""
    parts: dict[str, list[Any]] = {"feature": [], "threshold": [], "children": [], "shares": []}
    for number, text in enumerate(saved.partition("\nend of trees")[0].split("\nTree=")[1:]):
        tree = {k: v.split() for k, _, v in (line.partition("=") for line in text.splitlines())}
        splits, values = len(tree["threshold"]), np.array(tree["leaf_value"], np.float32)
        children = np.array([tree["left_child"], tree["right_child"]], np.int32)
        shares = np.zeros((splits + len(values), classes), np.float32)
        shares[splits:, number % classes if classes > 2 else 1] = values
        at_leaves = np.full(len(values), -1, np.int32)
        parts["feature"] += [np.array(tree["split_feature"], np.int32), at_leaves]
        parts["threshold"] += [np.array(tree["threshold"], float), at_leaves]
        parts["children"] += [np.where(children < 0, splits + ~children, children).T]
        parts["children"] += [np.column_stack([at_leaves, at_leaves])]
        parts["shares"].append(shares)
    arrays = {name: np.concatenate(each) for name, each in parts.items()}
    roots = np.cumsum([0, *map(len, parts["shares"][:-1])])
    return arrays | {"roots": roots, "children": arrays["children"].T}
