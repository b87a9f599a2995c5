"""One decision tree."""

from collections.abc import Sequence
from typing import Any, ClassVar

from faultsearch.models.model import Array
from faultsearch.models.trees import VotingTrees
from faultsearch.optimizers.space import Choice, Int


class Tree(VotingTrees):
    space: ClassVar = {
        "depth": Int(2, 64, log=True),
        "leaf_rows": Int(1, 32, log=True),
        "criterion": Choice(["gini", "entropy"]),
    }
    untuned: ClassVar = {"depth": 64, "leaf_rows": 1, "criterion": "gini"}
    prior_votes = 0.01

    def grow(self, rows: Array, y: Array, seed: int) -> Sequence[Any]:
        from sklearn.tree import DecisionTreeClassifier

        tree = DecisionTreeClassifier(
            criterion=self.params["criterion"],
            max_depth=self.params["depth"],
            min_samples_leaf=self.params["leaf_rows"],
            random_state=seed,
        )
        return [tree.fit(rows, y)]
