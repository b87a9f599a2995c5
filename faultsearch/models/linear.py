"""Logistic regression with a ridge penalty."""

from typing import ClassVar

from faultsearch.models.lbfgs_mlp import LbfgsMlp
from faultsearch.optimizers.space import Float


class Linear(LbfgsMlp):
    space: ClassVar = {"penalty": Float(1e-3, 1e4, log=True)}
    untuned: ClassVar = LbfgsMlp.untuned | {"layers": 0, "penalty": 1.0, "iterations": 200}
    inputs = ("features",)
