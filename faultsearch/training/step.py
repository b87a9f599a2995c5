"""An epoch of one network, or of a stack of them. The host waits for the device only at its end."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import ReduceLROnPlateau

from faultsearch.models.adam import Adam
from faultsearch.models.layers import Augmentation
from faultsearch.models.model import Array
from faultsearch.models.network import DEFAULT_LR, PLAIN_TRAINING, TRAINING_HOOKS, Network, in_parts
from faultsearch.specs.training import Metric
from faultsearch.training.fitness import fitness
from faultsearch.training.graphs import Captured

# An `augmentation` of 1: the noise's deviation, the gain's range, and the shift in rows' lengths.
STRONGEST = 0.2, 0.3, 0.5


class Rows(NamedTuple):
    """Scaled rows on a device, with the class weights of the rows that are trained on."""

    x: Tensor
    y: Tensor
    class_weights: Tensor

    @classmethod
    def of(cls, x: Array, y: Array, class_weights: Array, device: str) -> "Rows":
        return cls(*(torch.as_tensor(each, device=device) for each in (x, y, class_weights)))


def training_choice(network: Network, name: str) -> Any:
    """Its `schedule` or `augmentation`, unless it has a parameter of its own by that name."""
    usual = PLAIN_TRAINING[name]
    is_own = name in network.space or name in network.untuned
    return usual if is_own else network.params.get(name, usual)


def _augmentation(strength: float) -> Augmentation | None:
    if not 0 <= strength <= 1:
        raise ValueError(f"augmentation must be from 0 to 1, not {strength}")
    return Augmentation(*(strength * most for most in STRONGEST)) if strength else None


class Learner:
    """AdamW on the class-weighted cross-entropy. The caller may change `rates` between epochs.

    `seeds` stacks the networks, whose own weights then stay as they were. They must agree in their
    `augmentation`.
    """

    def __init__(
        self, networks: Sequence[Network], rows: Rows, batch_size: int, seeds: Sequence[int] = ()
    ) -> None:
        first, self._rows, self.is_stack = networks[0], rows, bool(seeds)
        self.module: nn.Module = first.stack(networks, seeds) if first.stack and seeds else first
        self.module.to(rows.x.device)
        self.device = rows.x.device.type
        self.batches = math.ceil(len(rows.y) / batch_size)
        self._batch_size = min(batch_size, len(rows.y))
        self._loss_sums = rows.x.new_zeros(len(networks))
        strengths = {training_choice(network, "augmentation") for network in networks}
        self._augment = _augmentation(*strengths)
        # A graph would replay the same shift for every batch.
        is_static = first.static and not self._augment
        self._captured = Captured() if is_static and rows.x.is_cuda else None
        self._networks = networks
        self.rates = self._set_up_optimizer(networks)

    def epoch(self, shuffler: torch.Generator) -> list[float]:
        """Trains on every row, and gives each member's mean loss."""
        # The last batch is filled up from the first: a few rows would take a full step on noise,
        # and one size lets a GPU replay its step.
        order = torch.randperm(len(self._rows.y), generator=shuffler)
        filled = torch.cat([order, order[: self.batches * self._batch_size - len(order)]])
        self.module.train()
        self._apply_rates()
        self._loss_sums.zero_()
        for batch in filled.view(self.batches, -1).to(self._rows.x.device):
            if self._captured:
                self._captured.run(self._step, batch)
            else:
                self._step(batch)
        return (self._loss_sums / self.batches).tolist()

    @torch.no_grad()
    def validate(self, rows: Rows, metric: Metric) -> list[float]:
        """Each member's loss by the job's metric."""
        self.module.eval()
        logits = in_parts(self.module, rows.x, 2 if self.is_stack else 0)
        if metric == "log_loss":
            return self._losses(logits, rows.y).tolist()
        members = (logits.mT if self.is_stack else logits[None]).double().softmax(2).cpu().numpy()
        y, weights = rows.y.cpu().numpy(), rows.class_weights.cpu().numpy()
        return [fitness(metric, each, y, weights) for each in members]

    def start_schedule(self, epochs: int) -> list[str]:
        """Each member's kind of schedule. One that is its `own` sets `rates` from now on."""
        kinds = [training_choice(network, "schedule") for network in self._networks]
        for kind in set(kinds) - {"plateau", "cosine"}:
            raise ValueError(f"schedule must be plateau or cosine, not {kind!r}")
        return kinds

    @property
    def state(self) -> list[Tensor] | None:
        """Not a copy. None if it has more than tensors to go on from."""
        return [*self.module.state_dict().values(), *self._adam.state]

    def _set_up_optimizer(self, networks: Sequence[Network]) -> list[float]:
        rates = [network.params.get("lr", DEFAULT_LR) for network in networks]
        decays = [network.params.get("weight_decay", 0.0) for network in networks]
        self._adam = Adam(self.module.parameters(), rates, decays)
        return rates

    def _apply_rates(self) -> None:
        self._adam.set_rates(self.rates)

    def _batch(self, rows: Tensor) -> Tensor:
        x = self._rows.x.index_select(0, rows)
        return self._augment(x) if self._augment else x

    def _step(self, batch: Tensor) -> None:
        losses = self._losses(self.module(self._batch(batch)), self._rows.y[batch])
        self._adam.descend(losses.sum())
        self._loss_sums += losses.detach()

    def _losses(self, logits: Tensor, y: Tensor) -> Tensor:
        weights = self._rows.class_weights
        if not self.is_stack:
            return nn.functional.cross_entropy(logits, y, weights)[None]
        labels = y.expand(len(logits), -1)
        each = nn.functional.cross_entropy(logits, labels, weights, reduction="none")
        return each.sum(1) / weights[y].sum()


class HookedLearner(Learner):
    """Trains one network by its own hooks. `rates` has that of its optimizer's first group."""

    module: Network
    _schedule: torch.optim.lr_scheduler.LRScheduler | None = None

    def start_schedule(self, epochs: int) -> list[str]:
        self._per_batch = self.module.schedule_interval == "batch"
        steps = epochs * (self.batches if self._per_batch else 1)
        self._schedule = self.module.make_schedule(self._optimizer, steps)
        return super().start_schedule(epochs) if self._schedule is None else ["own"]

    @property
    def state(self) -> None:
        return None

    def validate(self, rows: Rows, metric: Metric) -> list[float]:
        (loss,) = super().validate(rows, metric)
        if isinstance(self._schedule, ReduceLROnPlateau):
            self._schedule.step(loss)
        elif self._schedule and not self._per_batch:
            self._schedule.step()
        return [loss]

    def _set_up_optimizer(self, networks: Sequence[Network]) -> list[float]:
        self._optimizer = self.module.make_optimizer()
        self._first_rates = [float(group["lr"]) for group in self._optimizer.param_groups]
        return self._first_rates[:1]

    def _apply_rates(self) -> None:
        groups = self._optimizer.param_groups
        if self._schedule:
            self.rates[0] = float(groups[0]["lr"])
        elif self._first_rates[0]:
            for group, first in zip(groups, self._first_rates, strict=True):
                group["lr"] = first * (self.rates[0] / self._first_rates[0])

    def _step(self, batch: Tensor) -> None:
        x, y = self.module.augment_batch(self._batch(batch), self._rows.y[batch])

        def closure() -> Tensor:
            self.module.zero_grad()
            loss = self.module.training_loss(x, y, self._rows.class_weights)
            loss.backward()
            losses.append(loss.detach())
            return losses[-1]

        losses: list[Tensor] = []
        self._optimizer.step(closure)  # type: ignore[arg-type]
        if not losses:
            raise TypeError("The optimizer's step(closure) must call its closure.")
        self._loss_sums += losses[0]
        if self._schedule and self._per_batch and not isinstance(self._schedule, ReduceLROnPlateau):
            self._schedule.step()


def learner_for(
    networks: Sequence[Network], rows: Rows, batch_size: int, seeds: Sequence[int] = ()
) -> Learner:
    kind = HookedLearner if networks[0].overrides(*TRAINING_HOOKS) else Learner
    return kind(networks, rows, batch_size, seeds)
