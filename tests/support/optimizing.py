"""Spaces and functions to try optimizers on."""

import math

import numpy as np

from faultsearch import Choice, Float, Int
from faultsearch.optimizers import OPTIMIZERS, create

MIXED = {"units": Int(8, 256), "lr": Float(1e-5, 1e-2, log=True), "act": Choice(["relu", "tanh"])}
# `bayes` takes a minute a search. It shares all our code with `tpe`, and has one small test.
QUICK = [name for name in OPTIMIZERS if name != "bayes"]


def mixed_loss(candidate):
    return abs(candidate["units"] - 90) / 200 + abs(math.log10(candidate["lr"]) + 3)


def run_out(optimizer, loss=mixed_loss):
    generations = []
    while candidates := optimizer.ask():
        generations.append(candidates)
        optimizer.tell(candidates, [loss(candidate) for candidate in candidates])
    return generations


def flat(generations):
    return [tuple(candidate.values()) for candidates in generations for candidate in candidates]


def sphere(x):
    return float((x**2).sum())


def best_on_shifted(name, function, seed, budget=140):
    """The optimum is at a random place, since several of these moves drift to the origin."""
    shift = np.random.default_rng(1000 + seed).uniform(-3, 3, 4)
    optimizer = create(name, {f"x{i}": Float(-5, 5) for i in range(4)}, budget=budget, seed=seed)
    run_out(optimizer, lambda c: function(np.array(list(c.values())) - shift))
    return optimizer.best_loss
