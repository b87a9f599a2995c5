"""Each move against its equation, worked by hand with scripted random numbers."""

import math

import numpy as np
from numpy.testing import assert_allclose

from faultsearch.optimizers.fox import Fox
from faultsearch.optimizers.rbso_mrfo import (
    Mrfo,
    Rbso,
    RbsoMrfo,
    brainstorm,
    chain,
    somersault,
    spiral,
)
from faultsearch.optimizers.space import Float, Space

X = np.array([[0.2, 0.4], [0.6, 0.8]])
BEST = np.array([0.5, 0.1])


def cube(dimensions):
    return Space({f"x{number}": Float(0, 1) for number in range(dimensions)})


class Script:
    """Stands in for a generator: each kind of draw gives the next of its listed values."""

    def __init__(self, uniform=(), normal=(), integers=()):
        self.left = {"uniform": list(uniform), "normal": list(normal), "integers": list(integers)}

    def _next(self, kind, shape):
        return np.broadcast_to(self.left[kind].pop(0), shape).copy()

    def random(self, shape):
        return self._next("uniform", shape)

    def standard_normal(self, shape):
        return self._next("normal", shape)

    def integers(self, high, size):
        return self._next("integers", size)


def test_brainstorm_is_equation_1():
    rng = Script(integers=[1], normal=[0.2, -1.0], uniform=[0.5, 0.25])
    # Mean (0.4, 0.6), so the idea is (0.5, 0.7); the leader is (0.6, 0.8).
    # 0.2 + 0.5 (0.5 - 0.2) + 0.25 (0.6 - 0.2) - 0.1 = 0.35
    # 0.4 + 0.5 (0.7 - 0.4) + 0.25 (0.8 - 0.4) - 0.1 = 0.55
    assert_allclose(brainstorm(X[:1], X, rng), [[0.35, 0.55]])


def test_chain_is_equation_2():
    beta = 2 / math.e  # Equation 5 at t / T = 1 / 4
    first = [0.5 + beta * (0.25 - 0.2), 0.1 + beta * (0.05 - 0.4)]
    second = [0.2 + beta * (0.1 - 0.6), 0.4 + beta * (0.2 - 0.8)]
    assert_allclose(chain(X, BEST, 0.25, Script(uniform=[0.5])), [first, second])


def test_spiral_is_equation_3():
    # cos + sin is sqrt(2) at r = 1/8, and -1 at r = 1/2.
    step = spiral(X[:1], BEST, Script(uniform=[[0.125, 0.5]]))
    assert_allclose(step, [[0.1 * math.sqrt(2) * -0.3, 0.1 * -1 * 0.3]])


def test_somersault_is_equation_4():
    rng = Script(uniform=[[[0.29], [0.31]], [0.75, 0.0]])
    # S = 2 (1 - 1/4) = 1.5 and H = (0.5, -1). Only the first member's draw is under 0.3.
    expected = [[1.5 * (0.25 - 0.2), 1.5 * (-0.1 - 0.4)], [0, 0]]
    assert_allclose(somersault(X, BEST, 0.25, 0.3, rng), expected)


def test_the_hybrid_moves_half_each_way_and_clips():
    rng = Script(integers=[1], normal=[0.2, -1.0], uniform=[X, 0.5, 0.25, 0.5, 0.5, 0.0, 1.0])
    swarm = RbsoMrfo(cube(2), 2, rng)
    swarm.best = BEST
    beta = 2 / math.e
    ray = 0.5 + beta * (0.25 - 0.6) - 0.1 * (0.6 - 0.5) + 1.5 * (0.5 - 0.6)
    assert_allclose(swarm.propose(0.25), [[0.35, 0.55], [ray, 0.0]])


def test_rbso_and_mrfo_are_shares_one_and_zero():
    for alone, share in ((Rbso, 1), (Mrfo, 0)):
        pure = alone(cube(3), 6, np.random.default_rng(1))
        hybrid = RbsoMrfo(cube(3), 6, np.random.default_rng(1), rbso_share=share)
        assert_allclose(pure.move(pure.positions[0], 0.5), hybrid.move(pure.positions[0], 0.5))


def fox_draws():
    jumps = [[0.9], [0.1], [0.9], [0.1]]
    times = [[0.1, 0.1], [0.3, 0.5], [0.1, 0.1], [0.5, 0.7]]
    return [0.0, jumps, times, [[0.0], [0.81], [0.0], [0.83]]]


def test_fox_jumps_and_walks():
    fox = Fox(cube(2), 4, Script(uniform=fox_draws(), normal=[[0.1, -0.1]]))
    expected = [
        [0.5 + 0.15, 0.1 - 0.15],  # a = 1.5, and MinT is still 1
        [0.25 * 0.035316, 0.05 * 0.035316],  # 0.5 x 9.81 x 0.2^2 x 0.18; MinT becomes 0.4
        [0.5 + 0.06, 0.1 - 0.06],  # 0.4 x 1.5 x 0.1
        [0.25 * 0.361989, 0.05 * 0.361989],  # 0.5 x 9.81 x 0.3^2 x 0.82
    ]
    assert_allclose(fox.move(BEST, 0.25), expected)
    assert fox.shortest_time == 0.4


def test_the_printed_walk_multiplies():
    fox = Fox(cube(2), 4, Script(uniform=[*fox_draws(), 0.5]), walk="printed")
    assert_allclose(fox.move(BEST, 0.25)[2], [0.5 * 0.5 * 0.4 * 1.5, 0.1 * 0.5 * 0.4 * 1.5])
