"""A random forest."""

from collections.abc import Sequence
from typing import Any, ClassVar

from faultsearch.models.model import Array
from faultsearch.models.trees import VotingTrees
from faultsearch.optimizers.space import Choice, Int


class Forest(VotingTrees):
    space: ClassVar = {
        "trees": Int(50, 400, log=True),
        "features_per_split": Choice(["log2", "sqrt", 0.5, 1.0]),
        "leaf_rows": Int(1, 32, log=True),
    }
    untuned: ClassVar = {"trees": 100, "features_per_split": "sqrt", "leaf_rows": 1}
    ensemble = "RandomForestClassifier"

    def grow(self, rows: Array, y: Array, seed: int) -> Sequence[Any]:
        import sklearn.ensemble

        forest = getattr(sklearn.ensemble, self.ensemble)(
            n_estimators=self.params["trees"],
            max_features=self.params["features_per_split"],
            min_samples_leaf=self.params["leaf_rows"],
            random_state=seed,
        )
        return forest.fit(rows, y).estimators_
