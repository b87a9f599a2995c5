"""Finds the weights of dense layers with FOX. A generation is one batched tensor operation."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from faultsearch.optimizers.fox import jump, reach_of_walks


def population_logits(positions: Tensor, layers: Sequence[nn.Linear], x: Tensor) -> Tensor:
    """(agents, classes, rows), for positions that hold each layer's weights and then its biases."""
    parts = positions.split([p.numel() for layer in layers for p in layer.parameters()], dim=1)
    x = x.T
    for place, layer in enumerate(layers):
        weight, bias = parts[2 * place].unflatten(1, layer.weight.shape), parts[2 * place + 1]
        x = (weight @ (x.relu_() if place else x)).add_(bias[:, :, None])
    return x


def squared_errors(logits: Tensor, y: Tensor, class_weights: Tensor) -> Tensor:
    """For each agent, the mean squared error of its softmax."""
    wanted = nn.functional.one_hot(y, logits.shape[1]).T
    shares = class_weights[y] / class_weights[y].sum()
    return (logits.softmax(1) - wanted).square().mean(1) @ shares


@torch.no_grad()
def hunt(
    layers: Sequence[nn.Linear],
    x: Tensor,
    y: Tensor,
    class_weights: Tensor,
    agents: int,
    generations: int,
    bound: float,
    reports: int,
) -> Iterator[float]:
    """Now and then, puts the best weights so far into the layers and gives their error."""
    parameters = [parameter for layer in layers for parameter in layer.parameters()]
    size, rng = sum(map(Tensor.numel, parameters)), np.random.default_rng(torch.initial_seed())
    positions = x.new_empty(agents, size).uniform_(-bound, bound)
    best, least_error, shortest_time = positions[0].clone(), math.inf, 1.0
    for generation in range(generations):
        if generation:
            jumps = rng.random((agents, 1)) < 0.5
            # The mean of a uniform number for each weight, by the central limit theorem.
            times = rng.normal(0.5, (12 * size) ** -0.5, (agents, 1))
            reach, shortest_time = reach_of_walks(
                jumps, times, shortest_time, generation / generations
            )
            # Walkers first, so that only they draw noise. Their order makes no difference.
            walks = x.new_tensor(reach[~jumps])[:, None]
            factors = x.new_tensor(jump(np.ones(1), times[jumps], rng))[:, None]
            positions[: len(walks)].normal_().mul_(walks).add_(best).clamp_(-bound, bound)
            torch.mul(factors, best, out=positions[len(walks) :])
        errors = squared_errors(population_logits(positions, layers, x), y, class_weights)
        error, leader = errors.nan_to_num_(math.inf).min(0)
        if error < least_error:
            best, least_error = best.copy_(positions[leader]), float(error)
        if (generations - 1 - generation) % math.ceil(generations / reports) == 0:
            nn.utils.vector_to_parameters(best.clone(), parameters)
            yield least_error
