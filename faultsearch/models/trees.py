"""Decision trees, kept as plain arrays so that loading them unpickles nothing."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from faultsearch.models.model import Array, Estimator
from faultsearch.models.onnx_builder import Graph


class Trees(Estimator):
    """`learned` has each tree's first node in `roots`, and for each node its `feature` (negative
    at a leaf), its `threshold`, its two `children` within the tree, and what it adds to each class.
    """

    inputs = ("features",)
    # The library that grew the trees walks them faster, while it is at hand.
    _library_sums: Callable[[Array], Array] | None = None

    def sums(self, x: Array) -> Array:
        rows = x.reshape(len(x), -1)
        if self._library_sums:
            return self._library_sums(rows)
        sums = np.zeros((len(rows), self.shape.classes))
        for root in self.learned["roots"]:
            sums += self.learned["shares"][self._leaves(rows, root)]
        return sums

    def onnx_sums(self, graph: Graph) -> str:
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
            "nodes_modes": np.where(is_leaf, b"LEAF", b"BRANCH_LEQ"),
            "nodes_truenodeids": self.learned["children"][0].clip(0),
            "nodes_falsenodeids": self.learned["children"][1].clip(0),
            "target_treeids": tree[leaves],
            "target_nodeids": node[leaves],
            "target_ids": classes,
            "target_weights": self.learned["shares"][leaves, classes],
        }
        return graph.op(
            "TreeEnsembleRegressor",
            graph.rows(),
            domain="ai.onnx.ml",
            n_targets=self.shape.classes,
            **arrays,
        )

    def _leaves(self, rows: Array, root: int) -> Array:
        feature, threshold = self.learned["feature"], self.learned["threshold"]
        nodes = np.full(len(rows), root)
        moving = np.arange(len(rows))
        while len(moving := moving[feature[nodes[moving]] >= 0]):
            at = nodes[moving]
            goes_right = rows[moving, feature[at]] > threshold[at]
            nodes[moving] = root + self.learned["children"][goes_right.astype(np.intp), at]
        return nodes


class VotingTrees(Trees):
    """scikit-learn's trees, each of which votes by the classes in its leaf."""

    # Fully grown trees have pure leaves, which weights hardly change.
    uses_class_weights = False
    # One more vote, by the classes' sizes, keeps every probability above zero.
    prior_votes = 1.0

    @abstractmethod
    def grow(self, rows: Array, y: Array, seed: int) -> Sequence[Any]:
        """Fitted decision trees. scikit-learn is slow to import, and only this needs it."""

    def fit(self, x: Array, y: Array, class_weights: Array, seed: int) -> None:
        trees = [each.tree_ for each in self.grow(x.reshape(len(x), -1), y, seed)]
        children = np.hstack([[tree.children_left, tree.children_right] for tree in trees])
        self.learned = {
            "prior": self.prior_votes * np.bincount(y) / len(y),
            "roots": np.cumsum([0] + [tree.node_count for tree in trees[:-1]]),
            "children": children.astype(np.int32),
            "feature": np.concatenate([tree.feature for tree in trees]).astype(np.int32),
            "threshold": np.concatenate([tree.threshold for tree in trees]),
            "shares": np.concatenate([tree.value[:, 0] for tree in trees]).astype(np.float32),
        }
        self._library_sums = lambda rows: np.asarray(sum(tree.predict(rows) for tree in trees))

    def probabilities(self, x: Array) -> Array:
        votes = self.sums(x) + self.learned["prior"]
        return votes / votes.sum(axis=1, keepdims=True)

    def to_onnx(self) -> bytes:
        graph = Graph()
        # Not as `base_values`, which ONNX Runtime leaves out for a class without a vote.
        votes = graph.op("Add", self.onnx_sums(graph), self.learned["prior"].astype(np.float32))
        return graph.to_bytes(graph.shares(votes), self.shape.classes)
