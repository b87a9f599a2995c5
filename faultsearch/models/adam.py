"""AdamW as one fused call.

`torch.optim.Adam` imports the compiler on first use, which costs each worker seconds, and its
bookkeeping takes longer than a small network's whole step.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam


def _along_members(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, *[1] * (like.ndim - 1))


class Adam:
    """Several rates are for the members of a stack, which lie along each parameter's first axis."""

    def __init__(
        self, parameters: Iterable[Tensor], rates: Sequence[float], decays: Sequence[float] = (0,)
    ) -> None:
        if min(rates) <= 0:
            raise ValueError(f"lr must be above zero, not {min(rates)}")
        if min(decays) < 0:
            raise ValueError(f"weight_decay cannot be negative, as {min(decays)} is")
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._means, self._squares = self._zeros(), self._zeros()
        self._steps = [parameter.new_zeros(()) for parameter in self._parameters]
        self._moves = self._zeros() if len(rates) > 1 else []
        # On the device, where a captured step reads them.
        self._rates = self._parameters[0].new_tensor(rates)
        self._decays = self._rates.new_tensor(decays) if any(decays) else None

    def set_rates(self, rates: Sequence[float]) -> None:
        self._rates.copy_(torch.tensor(rates))

    @property
    def state(self) -> list[Tensor]:
        """Not a copy."""
        return [*self._means, *self._squares, *self._steps]

    def descend(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        with torch.no_grad():
            if self._decays is not None:
                kept = 1 - self._rates * self._decays
                for parameter in self._parameters:
                    parameter.mul_(_along_members(kept, parameter) if self._moves else kept[0])
            if not self._moves:
                self._move(self._parameters, gradients, self._rates[0])
                return
            # The kernel takes one rate. Applied to zeros, it gives the moves at a rate of one.
            self._move([move.zero_() for move in self._moves], gradients, 1.0)
            for parameter, move in zip(self._parameters, self._moves, strict=True):
                parameter.addcmul_(move, _along_members(self._rates, move))

    def _zeros(self) -> list[Tensor]:
        return [torch.zeros_like(parameter) for parameter in self._parameters]

    def _move(self, values: list[Tensor], gradients: Sequence[Tensor], lr: Tensor | float) -> None:
        adam(
            values,
            [gradient.contiguous() for gradient in gradients],  # the kernel ignores strides
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=lr,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
