"""The core-seconds that each of the papers' models takes, against the plain way to the same.

One thread, no Ray, simulated rows, at a size and at ten times that.
"""

import argparse
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
import torch
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits
from torch import nn

from faultsearch.models import Shape, load_model
from faultsearch.models.adam import Adam
from faultsearch.models.swarm_weights import hunt
from faultsearch.training.numerics import keep_freed_memory, training_numerics

from harness import machine
from peers.plain_signal_networks import NETWORKS

SIGNAL, TABLE = Shape(2048, 2, 4, 12_000), Shape(10, 1, 4)
EVEN = np.ones(4, np.float32)


def built(name: str, shape: Shape, **params):
    return load_model(name)(load_model(name).untuned | params, shape)


def table(rows: int, width: int = 10):
    """Classes that overlap, so that no fit ends early."""
    rng, y = np.random.default_rng(rows), np.arange(rows) % 4
    return (rng.normal(size=(4, width))[y] / 2 + rng.normal(size=(rows, width))).astype("f4"), y


def network(name: str, scale: int):
    """An epoch in batches of 32."""
    x, y = torch.randn(128 * scale, 2048, 2), torch.arange(128 * scale) % 4
    model, peer, flipped = built(name, SIGNAL), NETWORKS[name](2, 4), x.mT.contiguous()
    peer(flipped[:2])
    adam, optimizer = (
        Adam(model.parameters(), [1e-3]),
        torch.optim.Adam(peer.parameters(), fused=True),
    )

    def ours():
        for rows in torch.randperm(len(y)).split(32):
            adam.descend(nn.functional.cross_entropy(model(x[rows]), y[rows]))

    def plain():
        for rows in torch.randperm(len(y)).split(32):
            optimizer.zero_grad()
            nn.functional.cross_entropy(peer(flipped[rows]), y[rows]).backward()
            optimizer.step()

    return ours, plain


def estimator(name: str, params: dict, peer, rows: int, scale: int):
    """A fit, and the answers for a quarter as many rows."""
    x, y = table(rows * scale)

    def ours():
        (model := built(name, TABLE, **params)).fit(x[..., None], y, EVEN, 0)
        model.probabilities(x[::4, :, None])

    return ours, lambda: peer.fit(x, y).predict_proba(x[::4])


def fox(scale: int):
    """100 generations of 40 agents on the reduced head; the peer scores one agent at a time."""
    (x, y), head = map(torch.tensor, table(300 * scale, 24)), nn.Linear(24, 4)
    wanted = nn.functional.one_hot(y).float()

    @torch.no_grad()
    def plain():
        for position in torch.randn(100 * 40, 100):
            nn.utils.vector_to_parameters(position, head.parameters())
            nn.functional.mse_loss(head(x).softmax(1), wanted).item()

    return lambda: list(hunt([head], x, y, torch.tensor(EVEN), 40, 100, 10.0, 1)), plain


def resnet(scale: int):
    """Four candidates; the peer too runs the backbone only once."""
    y = torch.arange(16 * scale) % 4
    model, strengths = built("resnet-svm", SIGNAL), (0.001, 0.01, 0.1, 1)

    def ours():
        x = torch.randn(len(y), 2048, 2)
        for c in strengths:
            built("resnet-svm", SIGNAL, c=c).fit(x, y, torch.tensor(EVEN), 0)

    @torch.no_grad()
    def plain():
        parts = [model.backbone(x).pooler_output for x in torch.randn(len(y), 3, 64, 64).split(64)]
        rows = torch.cat(parts).flatten(1)
        for c in strengths:
            LinearSVC(C=c).fit((rows - rows.mean(0)) / rows.std(0).mean(), y)

    return ours, plain


CASES = {name: partial(network, name) for name in NETWORKS} | {
    "lbfgs-mlp": partial(
        estimator,
        "lbfgs-mlp",
        {"layers": 2, "units_1": 100, "units_2": 100, "penalty": 1.0, "iterations": 200},
        MLPClassifier([100, 100], solver="lbfgs", alpha=1, max_iter=200, tol=1e-6),
        300,
    ),
    "knn": partial(estimator, "knn", {}, KNeighborsClassifier(), 3000),
    "tree": partial(estimator, "tree", {}, DecisionTreeClassifier(), 3000),
    "cae-fox": fox,
    "resnet-svm": resnet,
}


def least_seconds(ways, rounds: int):
    """Turn about, after a round that warms up."""
    times = np.empty((rounds + 1, len(ways)))
    for turn, way in np.ndindex(times.shape):
        started = time.process_time()
        ways[way]()
        times[turn, way] = time.process_time() - started
    return times[1:].min(axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--rounds", type=int, default=2)
    options, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    keep_freed_memory()
    with threadpool_limits(1), training_numerics("cpu"):
        for name in options.models:
            for scale in (1, 10):
                ours, plain = least_seconds(CASES[name](scale), options.rounds)
                rows.append((name, scale, plain, ours, plain / ours))
    print(machine())
    table = pd.DataFrame(rows, columns=["model", "scale", "plain", "ours", "ratio"])
    print(table.round(3).to_string(index=False))


if __name__ == "__main__":
    main()
