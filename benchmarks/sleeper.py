"""A model that sleeps where another would train, so that one machine can stand in for a cluster."""

import time
from typing import ClassVar

import numpy as np

from faultsearch import Float
from faultsearch.models import Estimator

NOISE = 0.2


class Sleeper(Estimator):
    """Sleeps for `seconds`, give or take a fifth that the scheduler cannot foresee."""

    space: ClassVar = {"x": Float(0, 1), "y": Float(0, 1), "seconds": Float(1.5, 12, log=True)}

    @classmethod
    def multiply_adds(cls, params, shape):
        # Large enough for each candidate to be a trial of its own.
        return 1e9 * (1 + params["seconds"])

    def fit(self, x, y, class_weights, seed):
        time.sleep(self.params["seconds"] * np.random.default_rng(seed).lognormal(0, NOISE))
        self.learned = {"miss": np.array(abs(self.params["x"] - 0.3) + abs(self.params["y"] - 0.6))}

    def probabilities(self, x):
        odds = np.ones((len(x), self.shape.classes))
        odds[:, 0] += self.learned["miss"]
        return odds / odds.sum(axis=1, keepdims=True)
