"""An epoch of one network, or of a stack of them. The host waits for the device only at its end."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from faultsearch.models.adam import Adam
from faultsearch.models.network import Network, in_parts
from faultsearch.specs.job import Metric
from faultsearch.training.fitness import fitness
from faultsearch.training.folds import FoldData
from faultsearch.training.graphs import Captured

DEFAULT_LR = 1e-3


class Learner:
    """`seeds` stacks the networks, whose own weights then stay as they were."""

    def __init__(
        self,
        networks: Sequence[Network],
        data: FoldData,
        metric: Metric,
        seeds: Sequence[int] | None,
    ) -> None:
        first, self._data, self._metric = networks[0], data, metric
        self._stacked = bool(seeds)
        self.module = (first.stack(networks, seeds) if first.stack and seeds else first).to(
            data.x.device
        )
        self.rates = [network.params.get("lr", DEFAULT_LR) for network in networks]
        self._optimizer = Adam(self.module.parameters(), self.rates)
        self._loss_sums = data.x.new_zeros(len(networks))
        self._captured = Captured() if first.static and data.x.is_cuda else None

    def epoch(self, order: Tensor, batch_size: int) -> tuple[list[float], list[float]]:
        """Each member's training loss and validation loss."""
        # The last batch is filled up from the first: a few rows would take a full step on noise,
        # and one size lets a GPU replay its step.
        count, size = math.ceil(len(order) / batch_size), min(batch_size, len(order))
        batches = torch.cat([order, order[: count * size - len(order)]]).view(count, size)
        self.module.train()
        self._optimizer.set_rates(self.rates)
        self._loss_sums.zero_()
        for rows in batches.to(self._data.x.device):
            if self._captured:
                self._captured.run(self._step, rows)
            else:
                self._step(rows)
        return (self._loss_sums / count).tolist(), self._validate()

    def _step(self, rows: Tensor) -> None:
        data = self._data
        losses = self._losses(self.module(data.x.index_select(0, rows)), data.y[rows])
        self._optimizer.descend(losses.sum())
        self._loss_sums += losses.detach()

    @torch.no_grad()
    def _validate(self) -> list[float]:
        self.module.eval()
        data = self._data
        logits = in_parts(self.module, data.validation_x, 2 if self._stacked else 0)
        if self._metric == "log_loss":
            return self._losses(logits, data.validation_y).tolist()
        members = (logits.mT if self._stacked else logits[None]).double().softmax(2).cpu().numpy()
        y, weights = data.validation_y.cpu().numpy(), data.class_weights.cpu().numpy()
        return [fitness(self._metric, each, y, weights) for each in members]

    def _losses(self, logits: Tensor, y: Tensor) -> Tensor:
        weights = self._data.class_weights
        if not self._stacked:
            return torch.nn.functional.cross_entropy(logits, y, weights)[None]
        labels = y.expand(len(logits), -1)
        each = torch.nn.functional.cross_entropy(logits, labels, weights, reduction="none")
        return each.sum(1) / weights[y].sum()
