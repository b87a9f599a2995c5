"""Adam as one fused call.

`torch.optim.Adam` imports the compiler on first use, which costs each worker seconds, and its
bookkeeping takes longer than a small network's whole step.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        if lr <= 0:
            raise ValueError(f"lr must be above zero, not {lr}")
        self.lr = lr
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._means = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._steps = [torch.zeros((), device=parameter.device) for parameter in self._parameters]

    def descend(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        with torch.no_grad():
            adam(
                self._parameters,
                [gradient.contiguous() for gradient in gradients],  # the kernel ignores strides
                self._means,
                self._squares,
                [],
                self._steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self.lr,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )
