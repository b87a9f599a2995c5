"""Models that cost nothing and misbehave on request, as a user's own would be written."""

import os
import signal
import time
from pathlib import Path
from typing import ClassVar

import numpy as np

from faultsearch import Choice, Float, Int
from faultsearch.models import Estimator


class Toy(Estimator):
    """Its loss grows with the distance of `x` from 0.3.

    Each fit is logged to TOY_LOG, if set, and waits while there is a file TOY_LOG.hold.
    """

    space: ClassVar = {"x": Float(0, 1)}
    untuned: ClassVar = {"x": 0.9, "sleep": 0.0, "fault": "none"}

    def fit(self, x, y, class_weights, seed):
        if log := os.environ.get("TOY_LOG"):
            with Path(log).open("a") as file:
                gpus = os.environ.get("CUDA_VISIBLE_DEVICES") or "-"
                print(self.params["x"], self.params["fault"], os.getpid(), gpus, file=file)
            while Path(f"{log}.hold").exists():
                time.sleep(0.05)
        time.sleep(self.params["sleep"])
        self.learned = {"lean": np.array(3 * abs(self.params["x"] - 0.3))}
        match self.params["fault"]:
            case "raise":
                raise ValueError("no such layer")
            case "memory":
                np.empty(1 << 60, np.uint8)
            case "nan":
                self.learned["lean"] = np.array(np.nan)
            case "stop":
                raise KeyboardInterrupt
            case "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            case "hang":
                sum(range(1 << 62))  # holds the GIL

    def probabilities(self, x):
        odds = np.ones((len(x), self.shape.classes))
        odds[:, 0] = np.exp(self.learned["lean"])
        return odds / odds.sum(axis=1, keepdims=True)


class Faulty(Toy):
    space: ClassVar = {"fault": Choice(["none", "raise", "memory", "nan", "kill", "hang"])}

    @classmethod
    def multiply_adds(cls, params, shape):
        return 1  # so that they share packs


class Tiny(Toy):
    space: ClassVar = {"x": Choice([0.1, 0.3, 0.8]), "depth": Int(1, 3)}

    def __init__(self, params, shape):
        super().__init__(params, shape)
        self.depth = params["depth"]


class Unreachable(Toy):
    space: ClassVar = {"kind": Choice(["a", "b"]), "x": Float(0, 1, when={"kind": ["c"]})}
