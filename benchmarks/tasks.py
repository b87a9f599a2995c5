"""Problems on which an optimizer is run in seconds."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name

import numpy as np
from scipy.stats import special_ortho_group

import faultsearch as fs

from workers import NETWORKS, evaluate, worker_for

HPOLIB = [
    "naval_propulsion",
    "parkinsons_telemonitoring",
    "protein_structure",
    "slice_localization",
]
TABLES = dict.fromkeys(HPOLIB, "HPOLib") | dict.fromkeys(
    ["car", "phoneme", "vehicle", "australian"], "HPOBench"
)
OTHER_TABLES = dict.fromkeys(
    ["blood_transfusion", "credit_g", "kc1", "segment"], "HPOBench"
) | dict.fromkeys(["cifar10", "cifar100", "imagenet"], "NASBench201")


@dataclass
class Task:
    space: dict
    regret: Callable[[dict], float]
    loss: Callable[[dict], float]


@cache
def _table(name: str) -> tuple[dict, np.ndarray]:
    """Its space, with ordered parameters as indices, and its losses by indices and seed."""
    bench = resolve_name(f"hpo_benchmarks:{(TABLES | OTHER_TABLES)[name]}")(name)
    (metric,) = bench.metric_names
    sizes = [len(values) for values in bench.search_space.values()]
    keys = map("".join, itertools.product(*(map(str, range(size)) for size in sizes)))
    rows = [bench._dataset[key][metric] for key in keys]
    seeds = max(map(len, rows))
    losses = np.array([row + [np.nan] * (seeds - len(row)) for row in rows]).reshape(*sizes, seeds)
    space = {
        name: fs.Choice(range(size)) if bench.param_types[name] is str else fs.Int(0, size - 1)
        for name, size in zip(bench.search_space, sizes, strict=True)
    }
    return space, losses if bench.directions[metric] == "minimize" else -losses


@cache
def _means(name: str) -> np.ndarray:
    return np.nanmean(_table(name)[1], axis=-1)


def table(name: str, seed: int, noisy: bool = False) -> Task:
    """The loss is the mean over the table's seeds or, if noisy, one of them at random."""
    (space, losses), means = _table(name), _means(name)
    lowest, rng = means.min(), np.random.default_rng(seed)

    def loss(candidate: dict) -> float:
        at = tuple(candidate.values())
        return rng.choice(losses[at][~np.isnan(losses[at])]) if noisy else means[at]

    return Task(space, lambda candidate: means[tuple(candidate.values())] - lowest, loss)


FUNCTIONS = {
    "sphere": lambda z: z @ z,
    "ellipsoid": lambda z: np.logspace(0, 3, len(z)) @ z**2,
    "rosenbrock": lambda z: np.sum(
        100 * ((z[:-1] / 2 + 1) ** 2 - z[1:] / 2 - 1) ** 2 + z[:-1] ** 2 / 4
    ),
    "rastrigin": lambda z: np.sum(z**2 + 10 - 10 * np.cos(2 * np.pi * z)),
    "ackley": lambda z: (
        20 + np.e - 20 * np.exp(-np.sqrt(np.mean(z**2))) - np.exp(np.mean(np.cos(2 * np.pi * z)))
    ),
}


def function(name: str, seed: int) -> Task:
    """As in `sphere-4`. Each seed has its own shift and rotation; the minimum is zero."""
    kind, size = name.split("-")
    rng = np.random.default_rng([seed, int(size)])
    shift, rotation = (
        rng.uniform(-3, 3, int(size)),
        special_ortho_group.rvs(int(size), random_state=rng),
    )

    def loss(candidate: dict) -> float:
        return FUNCTIONS[kind](rotation @ (np.array(list(candidate.values())) - shift))

    return Task({f"x{number}": fs.Float(-5, 5) for number in range(int(size))}, loss, loss)


def trained(name: str, seed: int, device: str) -> Task:
    """Real training. The best loss is not known, so the regret is the loss itself."""
    worker = worker_for(name, device=device)

    @cache
    def loss_of(*items: tuple) -> float:
        return evaluate(worker, [dict(items)], seed)[0].loss or np.inf

    def loss(candidate: dict) -> float:
        return loss_of(*candidate.items())

    return Task(worker.trainers[name].resolved.space.dimensions, loss, loss)


SUITES = {
    "tables": (table, list(TABLES)),
    "noisy": (lambda name, seed: table(name, seed, noisy=True), list(TABLES)),
    "other-tables": (table, list(OTHER_TABLES)),
    "networks": (trained, NETWORKS),
    "functions": (function, [f"{kind}-{size}" for kind in FUNCTIONS for size in (4, 8)]),
}
