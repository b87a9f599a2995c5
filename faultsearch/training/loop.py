"""The one training loop, for a candidate's few epochs and for a winner's many."""

import math
from dataclasses import dataclass

import torch

from faultsearch.models.network import Network
from faultsearch.search.records import Curve
from faultsearch.specs.job import TrainingSpec
from faultsearch.training.adam import Adam
from faultsearch.training.folds import FoldData

DEFAULT_LR = 1e-3
LOWEST_LR = 1e-6
LEAST_IMPROVEMENT = 1e-4


@dataclass(frozen=True)
class Schedule:
    """Epochs without improvement halve the learning rate at `plateau`, and stop at `patience`."""

    batch_size: int
    epochs: int
    plateau: int
    patience: float

    @classmethod
    def of(cls, spec: TrainingSpec, final: bool) -> "Schedule":
        if final:
            return cls(spec.batch_size, spec.final_epochs, spec.final_plateau, spec.final_patience)
        return cls(spec.batch_size, spec.epochs, spec.plateau, math.inf)


def train(network: Network, data: FoldData, schedule: Schedule) -> tuple[Curve, bool]:
    """Leaves the network with its best epoch's weights. Gives its curve, and if it diverged."""
    optimizer = Adam(network.parameters(), network.params.get("lr", DEFAULT_LR))
    curve = Curve()
    best_loss, best_weights = math.inf, None
    stale_epochs, diverged = 0, False
    while len(curve.train) < schedule.epochs and stale_epochs < schedule.patience:
        train_loss = _epoch(network, optimizer, data, schedule.batch_size)
        loss = data.validation_loss(network.logits(data.validation_x))
        if diverged := not math.isfinite(train_loss + loss):
            break
        curve.train.append(train_loss)
        curve.validation.append(loss)
        stale_epochs = 0 if loss < best_loss - LEAST_IMPROVEMENT else stale_epochs + 1
        if loss < best_loss:
            best_loss = loss
            best_weights = {name: value.clone() for name, value in network.state_dict().items()}
        if stale_epochs and stale_epochs % schedule.plateau == 0 and optimizer.lr > LOWEST_LR:
            optimizer.lr = max(optimizer.lr / 2, LOWEST_LR)
    if best_weights:
        network.load_state_dict(best_weights)
    return curve, diverged


def _epoch(network: Network, optimizer: Adam, data: FoldData, batch_size: int) -> float:
    network.train()
    order = torch.randperm(len(data.y), device=data.y.device)
    losses = []
    # Even batches: a last one of a few rows would take a full step on noise.
    for rows in order.tensor_split(math.ceil(len(order) / batch_size)):
        logits = network(data.x.index_select(0, rows))
        loss = torch.nn.functional.cross_entropy(logits, data.y[rows], data.class_weights)
        optimizer.descend(loss)
        losses.append(loss.detach())
    return torch.stack(losses).mean().item()
