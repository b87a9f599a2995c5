"""168 `mlp` candidates as a careful user would run them with Tune alone.

It has every advantage that Tune offers: reused workers, data in the object store, no loggers, one
report per trial, and random search, which never waits for a generation. Ray starts as ours does.
"""

import os
import sys
import tempfile

import numpy as np
import torch
from ray import tune
from torch import nn

from faultsearch.tune import connect


def train(config, data):
    torch.set_num_threads(1)
    x, y, validation_x, validation_y = (torch.tensor(data[name]) for name in sorted(data))
    units, dropout = config["units"], config["dropout"]
    network = nn.Sequential(
        *(nn.Linear(x.shape[1], units), nn.ReLU(), nn.Dropout(dropout)),
        *(nn.Linear(units, units), nn.ReLU(), nn.Dropout(dropout)),
        nn.Linear(units, int(y.max()) + 1),
    )
    optimizer = torch.optim.Adam(network.parameters(), config["lr"], fused=True)
    losses = []
    for _ in range(6):
        network.train()
        for rows in torch.randperm(len(y)).split(128):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(x[rows]), y[rows]).backward()
            optimizer.step()
        network.eval()
        with torch.no_grad():
            losses.append(nn.functional.cross_entropy(network(validation_x), validation_y).item())
    return {"loss": min(losses)}


def main(arrays_file, workers):
    os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
    space = {
        "units": tune.randint(2, 17),
        "dropout": tune.uniform(0, 0.5),
        "lr": tune.loguniform(1e-5, 1e-2),
    }
    with connect(workers), tempfile.TemporaryDirectory() as scratch:
        results = tune.Tuner(
            tune.with_parameters(train, data=dict(np.load(arrays_file))),
            param_space=space,
            tune_config=tune.TuneConfig(num_samples=168, reuse_actors=True),
            run_config=tune.RunConfig(storage_path=scratch, verbose=0),
        ).fit()
    assert (len(results), results.num_errors) == (168, 0)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
