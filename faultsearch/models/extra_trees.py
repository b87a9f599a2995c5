"""Extremely randomised trees."""

from typing import ClassVar

from faultsearch.models.forest import Forest


class ExtraTrees(Forest):
    untuned: ClassVar = Forest.untuned | {"trees": 200}
    ensemble = "ExtraTreesClassifier"
