"""An epoch of one network, or of a stack of them. The host waits for the device once in each."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from faultsearch.models.network import ROWS_AT_ONCE, Network
from faultsearch.training.adam import Adam
from faultsearch.training.folds import FoldData
from faultsearch.training.graphs import Captured

DEFAULT_LR = 1e-3


class Learner:
    """`seeds` stacks the networks, whose own weights then stay as they were."""

    def __init__(
        self, networks: Sequence[Network], data: FoldData, seeds: Sequence[int] | None
    ) -> None:
        first, self._data = networks[0], data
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
        train, validation = torch.stack([self._loss_sums / count, self._validate()]).tolist()
        return train, validation

    def _step(self, rows: Tensor) -> None:
        data = self._data
        losses = self._losses(self.module(data.x.index_select(0, rows)), data.y[rows])
        self._optimizer.descend(losses.sum())
        self._loss_sums += losses.detach()

    @torch.no_grad()
    def _validate(self) -> Tensor:
        self.module.eval()
        parts = [self.module(x) for x in self._data.validation_x.split(ROWS_AT_ONCE)]
        return self._losses(torch.cat(parts, 2 if self._stacked else 0), self._data.validation_y)

    def _losses(self, logits: Tensor, y: Tensor) -> Tensor:
        weights = self._data.class_weights
        if not self._stacked:
            return torch.nn.functional.cross_entropy(logits, y, weights)[None]
        labels = y.expand(len(logits), -1)
        each = torch.nn.functional.cross_entropy(logits, labels, weights, reduction="none")
        return each.sum(1) / weights[y].sum()
