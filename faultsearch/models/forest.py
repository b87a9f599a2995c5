"""A random forest, kept as plain arrays so that loading it unpickles nothing."""

from typing import Any, ClassVar

import numpy as np

from faultsearch.models.model import ONNX_IR, ONNX_OPSETS, Array, Estimator
from faultsearch.optimizers.space import Choice, Int


class Forest(Estimator):
    space: ClassVar = {
        "trees": Int(50, 400, log=True),
        "features_per_split": Choice(["log2", "sqrt", 0.5, 1.0]),
        "leaf_rows": Int(1, 32, log=True),
    }
    untuned: ClassVar = {"trees": 100, "features_per_split": "sqrt", "leaf_rows": 1}
    inputs = ("features",)
    # Fully grown trees have pure leaves, which weights hardly change.
    uses_class_weights = False

    def fit(self, x: Array, y: Array, class_weights: Array, seed: int) -> None:
        from sklearn.ensemble import RandomForestClassifier  # slow to import; only fitting needs it

        forest = RandomForestClassifier(
            n_estimators=self.params["trees"],
            max_features=self.params["features_per_split"],
            min_samples_leaf=self.params["leaf_rows"],
            random_state=seed,
        ).fit(x.reshape(len(x), -1), y)
        trees = [estimator.tree_ for estimator in forest.estimators_]
        children = np.hstack([[tree.children_left, tree.children_right] for tree in trees])
        self.learned = {
            "prior": np.bincount(y) / len(y),
            "roots": np.cumsum([0] + [tree.node_count for tree in trees[:-1]]),
            "children": children.astype(np.int32),
            "feature": np.concatenate([tree.feature for tree in trees]).astype(np.int32),
            "threshold": np.concatenate([tree.threshold for tree in trees]),
            "shares": np.concatenate([tree.value[:, 0] for tree in trees]).astype(np.float32),
        }

    def probabilities(self, x: Array) -> Array:
        rows = x.reshape(len(x), -1)
        # One more tree that votes by the classes' sizes keeps every probability above zero.
        votes = np.tile(self.learned["prior"], (len(rows), 1))
        for root in self.learned["roots"]:
            votes += self.learned["shares"][self._leaves(rows, root)]
        return votes / votes.sum(axis=1, keepdims=True)

    def to_onnx(self) -> bytes:
        from onnx import TensorProto, helper, numpy_helper

        roots, feature, threshold = (self.learned[n] for n in ("roots", "feature", "threshold"))
        tree = np.searchsorted(roots, np.arange(len(feature)), side="right") - 1
        node, is_leaf = np.arange(len(feature)) - roots[tree], feature < 0
        # Rounded down, so that every float32 goes the way that it went.
        rounded = threshold.astype(np.float32)
        rounded = np.where(rounded > threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded)
        leaves, classes = np.nonzero(self.learned["shares"] * is_leaf[:, None])
        arrays: dict[str, Any] = {
            "nodes_treeids": tree,
            "nodes_nodeids": node,
            "nodes_featureids": feature.clip(0),
            "nodes_values": rounded,
            "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
            "nodes_truenodeids": self.learned["children"][0].clip(0),
            "nodes_falsenodeids": self.learned["children"][1].clip(0),
            "target_treeids": tree[leaves],
            "target_nodeids": node[leaves],
            "target_ids": classes,
            "target_weights": self.learned["shares"][leaves, classes] / (len(roots) + 1),
        }
        trees = helper.make_node(
            "TreeEnsembleRegressor",
            ["rows"],
            ["votes"],
            domain="ai.onnx.ml",
            n_targets=self.shape.classes,
            **{name: values.tolist() for name, values in arrays.items()},
        )
        x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in ("x", "y"))
        flatten = helper.make_node("Flatten", ["x"], ["rows"])
        # Not as `base_values`, which ONNX Runtime leaves out for a class without a vote.
        prior = (self.learned["prior"] / (len(roots) + 1)).astype(np.float32)
        nodes = [flatten, trees, helper.make_node("Add", ["votes", "prior"], ["y"])]
        graph = helper.make_graph(
            nodes, "forest", [x], [y], [numpy_helper.from_array(prior, "prior")]
        )
        opsets = [helper.make_opsetid(*each) for each in ONNX_OPSETS.items()]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=ONNX_IR
        ).SerializeToString()

    def _leaves(self, rows: Array, root: int) -> Array:
        feature, threshold = self.learned["feature"], self.learned["threshold"]
        nodes = np.full(len(rows), root)
        moving = np.arange(len(rows))
        while len(moving := moving[feature[nodes[moving]] >= 0]):
            at = nodes[moving]
            goes_right = rows[moving, feature[at]] > threshold[at]
            nodes[moving] = root + self.learned["children"][goes_right.astype(np.intp), at]
        return nodes
