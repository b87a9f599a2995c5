"""L-BFGS in single precision, with the stopping rules of MATLAB's `fitcnet`.

SciPy's works in double precision and spends longer on its own bookkeeping than a network does on
its gradient.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from faultsearch.models.model import Array

HISTORY, HALVINGS = 10, 20
TOLERANCE, SUFFICIENT_DECREASE = 1e-6, 1e-4
Pair = tuple[Array, Array, float]


def minimise(objective: Callable[[Array], tuple[float, Array]], x: Array, iterations: int) -> Array:
    """`objective` gives a loss that is never negative, and its gradient."""
    loss, gradient = objective(x)
    history: deque[Pair] = deque(maxlen=HISTORY)
    for _ in range(iterations):
        if loss < TOLERANCE or np.abs(gradient).max() < TOLERANCE:
            break
        step = _direction(gradient, history)
        for _ in range(HALVINGS):
            new_loss, new_gradient = objective(moved := x + step)
            if new_loss <= loss + SUFFICIENT_DECREASE * float(gradient @ step):
                break
            step *= 0.5
        else:
            break
        change = new_gradient - gradient
        if (curvature := float(step @ change)) > 1e-20:
            history.append((step, change, curvature))
        else:
            history.clear()
        x, loss, gradient = moved, new_loss, new_gradient
        if step @ step < TOLERANCE**2:
            break
    return x


def _direction(gradient: Array, history: deque[Pair]) -> Array:
    """The two-loop recursion."""
    if not history:
        return gradient / -np.linalg.norm(gradient)
    direction, shares = -gradient, []
    for step, change, curvature in reversed(history):
        shares.append(float(step @ direction) / curvature)
        direction -= shares[-1] * change
    _, change, curvature = history[-1]
    direction *= curvature / float(change @ change)
    for step, change, curvature in history:
        direction += (shares.pop() - float(change @ direction) / curvature) * step
    return direction
