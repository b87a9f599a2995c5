"""A user's plain PyTorch code: a network on the Tennessee Eastman plant, which is simulated.

The plant is Downs and Vogel's, and the runs are by Braatz's group at the University of Illinois.
"""

from functools import cache

import pandas as pd
import torch
from torch import nn

from harness import DATA

EPOCHS = 40
SPACE = {
    "layers": {"low": 1, "high": 3},
    "units": {"low": 16, "high": 256, "log": True},
    "dropout": {"low": 0.0, "high": 0.6},
    "lr": {"low": 1e-4, "high": 0.1, "log": True},
    "weight_decay": {"low": 1e-4, "high": 1.0, "log": True},
    "batch_size": {"low": 64, "high": 512, "log": True},
}
# With torch's own `lr` and `weight_decay`.
UNTUNED = dict(zip(SPACE, (2, 128, 0.1, 1e-3, 1e-2, 128), strict=True))


@cache
def rows() -> dict[str, tuple[torch.Tensor, torch.Tensor]]:
    """Validation has the last quarter of each fault's training run."""
    folder = DATA / "tennessee-eastman"
    seen, test = (pd.read_parquet(folder / f"{name}.parquet") for name in ("train", "test"))
    by_fault = seen.groupby("label")
    is_late = by_fault.cumcount() >= 0.75 * by_fault["label"].transform("size")
    parts = {"train": seen[~is_late], "validation": seen[is_late], "test": test}
    sensors, faults = parts["train"].drop(columns="label"), pd.Index(seen["label"].unique())
    mean, deviation = sensors.mean(), sensors.std()
    return {
        name: (
            torch.tensor(((part[sensors.columns] - mean) / deviation).values).float().asinh(),
            torch.tensor(faults.get_indexer(part["label"])),
        )
        for name, part in parts.items()
    }


def build(params: dict) -> tuple:
    x, y = rows()["train"]
    network, width = nn.Sequential(), x.shape[1]
    for _ in range(params["layers"]):
        network.extend([nn.Linear(width, params["units"]), nn.ReLU()])
        network.append(nn.Dropout(params["dropout"]))
        width = params["units"]
    network.append(nn.Linear(width, int(y.max()) + 1))
    optimizer = torch.optim.AdamW(
        network.parameters(), params["lr"], weight_decay=params["weight_decay"], fused=True
    )
    return network, optimizer, torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)


def one_epoch(params: dict, state: tuple) -> float:
    """Gives the validation loss."""
    (network, optimizer, schedule), (x, y) = state, rows()["train"]
    network.train()
    for batch in torch.randperm(len(y)).split(params["batch_size"]):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(x[batch]), y[batch]).backward()
        optimizer.step()
    schedule.step()
    return scores(network, "validation")[1]


@torch.no_grad()
def scores(network: nn.Module, part: str) -> tuple[float, float]:
    """The accuracy and the log loss."""
    x, y = rows()[part]
    logits = network.eval()(x)
    accuracy = (logits.argmax(1) == y).float().mean()
    return accuracy.item(), nn.functional.cross_entropy(logits, y).item()


def objective(params: dict, trial) -> None:
    state = trial.state or build(params)
    for _ in trial.steps:
        trial.report(one_epoch(params, state))
    trial.keep(state)
