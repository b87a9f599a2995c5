"""An LSTM and a GRU that give only their last state.

They are torch's own layers, except for training on a CPU, where these passes are faster:
with rows last, each gate is one block of memory, and a step's work stays in the cache.
"""

from typing import Any

import torch
from torch import Tensor, nn

from faultsearch.models.model import Shape

_sigmoid_backward = torch.ops.aten.sigmoid_backward.grad_input
_tanh_backward = torch.ops.aten.tanh_backward.grad_input
_ONE = torch.ones(())  # a Python number would be made into a tensor for each use


def recurrent_multiply_adds(gates: int, inputs: int, units: int) -> int:
    return gates * units * (inputs + units)


@torch.no_grad()
def _initialise(layer: nn.LSTM | nn.GRU, shape: Shape) -> None:
    """Torch's own weights pass a row's features on so faintly that the first epochs go to waste.

    A raw signal is better off with them, and with forget gates that start open.
    """
    units = layer.hidden_size
    for of_input, of_state, bias, _ in layer.all_weights:
        if shape.channels > 1:
            bias[units : 2 * units] += 1
        else:
            for weight in (of_input, of_state):
                nn.init.kaiming_uniform_(weight, nonlinearity="linear")


class LastLstm(nn.Module):
    """From (rows, steps, inputs) to the last state of each direction, side by side."""

    def __init__(self, inputs: int, units: int, shape: Shape, bidirectional: bool = False) -> None:
        super().__init__()
        self.layer = nn.LSTM(inputs, units, batch_first=True, bidirectional=bidirectional)
        _initialise(self.layer, shape)

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cuda or not self.training:
            return self.layer(x)[1][0].transpose(0, 1).flatten(1)
        steps = x.permute(1, 2, 0).contiguous()
        last = []
        for backward, weights in enumerate(self.layer.all_weights):
            of_input, of_state, bias, second_bias = weights
            joined = torch.cat([of_input, (bias + second_bias)[:, None], of_state], dim=1)
            last.append(_LstmPass.apply(steps.flip(0) if backward else steps, joined))
        return torch.cat(last).T


class LastGru(nn.Module):
    """From (rows, steps, inputs) to the last state."""

    def __init__(self, inputs: int, units: int, shape: Shape) -> None:
        super().__init__()
        self.layer = nn.GRU(inputs, units, batch_first=True)
        _initialise(self.layer, shape)

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cuda or not self.training:
            return self.layer(x)[1][0]
        of_input, of_state, input_bias, state_bias = self.layer.all_weights[0]
        return _GruPass.apply(
            x.permute(1, 2, 0),
            torch.cat([of_input, input_bias[:, None]], dim=1),
            torch.cat([state_bias[:, None], of_state], dim=1),
        ).T


def _operands(x: Tensor, units: int) -> Tensor:
    """For each step: its input, a one for the biases, and room for the state before it."""
    steps, inputs, rows = x.shape
    operands = x.new_empty(steps + 1, inputs + 1 + units, rows)
    operands[:-1, :inputs], operands[:, inputs], operands[0, inputs + 1 :] = x, 1, 0
    return operands


def _tanh_(x: Tensor) -> Tensor:
    """By way of the sigmoid, in half the time."""
    return x.add_(x).sigmoid_().add_(x).sub_(_ONE)


class _LstmPass(torch.autograd.Function):
    """`x` is (steps, inputs, rows). The columns of `weights` match `_operands`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor) -> Tensor:
        (steps, inputs, rows), units = x.shape, len(weights) // 4
        operands = _operands(x, units)
        states = operands[1:, inputs + 1 :].unbind()
        # The tanh of the new value is had from one sigmoid over all four gates.
        doubled = weights.clone()
        doubled[2 * units : 3 * units] *= 2
        cell, ctx.steps = x.new_zeros(units, rows), []
        for step, operand in enumerate(operands[:steps]):
            # The first state is zero.
            gates = doubled @ operand if step else doubled[:, : inputs + 1] @ operand[: inputs + 1]
            admit, keep, new, show = gates.sigmoid_().chunk(4)
            before, cell = cell, (keep * cell).addcmul_(admit, new.add_(new).sub_(_ONE))
            squashed = _tanh_(cell.clone())
            torch.mul(show, squashed, out=states[step])
            ctx.steps.append((operand, admit, keep, new, show, before, squashed))
        ctx.weights, ctx.inputs = weights, inputs
        return states[-1].clone()

    @staticmethod
    def backward(ctx: Any, d_state: Tensor) -> tuple[Tensor | None, Tensor]:
        weights, inputs, (units, rows) = ctx.weights, ctx.inputs, d_state.shape
        to_input, to_state = weights[:, :inputs].T, weights[:, inputs + 1 :].T
        d_x = weights.new_empty(len(ctx.steps), inputs, rows) if ctx.needs_input_grad[0] else None
        d_weights, d_cell = weights.new_zeros(weights.T.shape), d_state.new_zeros(units, rows)
        d_gates = d_state.new_empty(4 * units, rows)
        d_admit, d_keep, d_new, d_show = d_gates.chunk(4)
        d_state = d_state.contiguous()
        while ctx.steps:
            operand, admit, keep, new, show, before, squashed = ctx.steps.pop()
            d_cell.addcmul_(show, _tanh_backward(d_state, squashed, grad_input=d_show))
            _sigmoid_backward(squashed.mul_(d_state), show, grad_input=d_show)
            _sigmoid_backward(before.mul_(d_cell), keep, grad_input=d_keep)
            _sigmoid_backward(torch.mul(new, d_cell, out=d_admit), admit, grad_input=d_admit)
            _tanh_backward(admit.mul_(d_cell), new, grad_input=d_new)
            d_cell.mul_(keep)
            if d_x is not None:
                torch.mm(to_input, d_gates, out=d_x[len(ctx.steps)])
            if ctx.steps:
                d_weights.addmm_(operand, d_gates.T)
                d_state = to_state @ d_gates
            else:
                d_weights[: inputs + 1].addmm_(operand[: inputs + 1], d_gates.T)
        return d_x, d_weights.T


class _GruPass(torch.autograd.Function):
    """`of_input` ends with its bias, and `of_state` begins with its own."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, of_input: Tensor, of_state: Tensor) -> Tensor:
        (steps, inputs, _), units = x.shape, len(of_input) // 3
        operands = _operands(x, units)
        givens, helds = operands[:, : inputs + 1].unbind(), operands[:, inputs:].unbind()
        states, ctx.steps = operands[:, inputs + 1 :].unbind(), []
        for step in range(steps):
            gated, new = (of_input @ givens[step]).split(2 * units)
            # The first state is zero.
            held = of_state @ helds[step] if step else of_state[:, :1]
            for_gates, recalled = held.split(2 * units)
            reset, keep = gated.add_(for_gates).sigmoid_().chunk(2)
            _tanh_(new.addcmul_(reset, recalled))
            torch.lerp(new, states[step], keep, out=states[step + 1])
            ctx.steps.append((givens[step], helds[step], states[step], reset, keep, new, recalled))
        ctx.weights = of_input, of_state
        return states[-1].clone()

    @staticmethod
    def backward(ctx: Any, d_state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (of_input, of_state), (units, rows) = ctx.weights, d_state.shape
        to_input, to_state = of_input[:, :-1].T, of_state[:, 1:].T
        d_x = d_state.new_empty(len(ctx.steps), len(to_input), rows)
        d_of_input, d_of_state = (each.new_zeros(each.T.shape) for each in ctx.weights)
        d_gates = d_state.new_empty(3 * units, rows)
        d_reset, d_keep, d_new = d_gates.chunk(3)
        d_state = d_state.contiguous()
        while ctx.steps:
            given, held, state, reset, keep, new, recalled = ctx.steps.pop()
            d_kept = d_state * keep
            _tanh_backward(torch.sub(d_state, d_kept, out=d_new), new, grad_input=d_new)
            _sigmoid_backward(torch.sub(state, new, out=new).mul_(d_state), keep, grad_input=d_keep)
            _sigmoid_backward(torch.mul(d_new, recalled, out=d_reset), reset, grad_input=d_reset)
            d_of_input.addmm_(given, d_gates.T)
            torch.mm(to_input, d_gates, out=d_x[len(ctx.steps)])
            d_new.mul_(reset)  # `d_gates` is now the gradient of the state's products
            if ctx.steps:
                d_of_state.addmm_(held, d_gates.T)
                d_state = d_kept.addmm_(to_state, d_gates)
            else:
                d_of_state[0] += d_gates.sum(1)
        return d_x, d_of_input.T, d_of_state.T
