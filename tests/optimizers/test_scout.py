import numpy as np
import pytest
from numpy.polynomial.legendre import legvander
from numpy.testing import assert_allclose
from scipy.optimize import check_grad
from scipy.stats import zscore
from sklearn.gaussian_process.kernels import DotProduct, Matern

from faultsearch import Choice, Float
from faultsearch.optimizers import create
from faultsearch.optimizers.gaussian_process import GaussianProcess
from faultsearch.optimizers.scout import squashed

from support.optimizing import best_on_shifted, flat, run_out, sphere

RNG = np.random.default_rng(0)
X, NEW = RNG.random((40, 3)), RNG.random((60, 3))
Y = np.sin(6 * X[:, 0]) + RNG.normal(0, 0.05, 40)


@pytest.fixture
def process():
    process = GaussianProcess(np.array([0, 1, 1]))
    process.fit(X, Y)
    return process


def predictions_of_peer(process, x, y):
    """Its Matern kernel sees only the columns, and its linear one only their polynomials."""

    def kernel(a, b):
        scales, signal = np.exp(process._logs[[0, 1, 1]]), np.exp(process._logs[-2])
        terms = [0.3 * legvander(2 * each - 1, 2)[..., 1:].reshape(-1, 6) for each in (a, b)]
        return signal * Matern(scales, nu=2.5)(a, b) + DotProduct(1)(*terms)

    inverse = np.linalg.inv(kernel(x, x) + np.exp(process._logs[-1]) * np.eye(len(x)))
    cross = kernel(NEW, x)
    return cross @ inverse @ y, np.sqrt(np.diag(kernel(NEW, NEW) - cross @ inverse @ cross.T))


def test_the_surrogate_predicts_by_the_equations_with_scikit_learns_kernels(process):
    mean, deviation = predictions_of_peer(process, X, Y)
    assert_allclose(process.lower_bounds(NEW, 2), mean - 2 * deviation, atol=1e-8)


def test_pending_rows_lower_the_deviation_and_leave_the_mean(process):
    mean, _ = predictions_of_peer(process, X, Y)
    _, deviation = predictions_of_peer(process, np.vstack([X, NEW[:5]]), np.r_[Y, np.zeros(5)])
    process.expect(NEW[:5])
    assert_allclose(process.lower_bounds(NEW, 1), mean - deviation, atol=1e-8)


def test_the_surrogate_finds_the_parameter_that_matters(process):
    assert process._logs[1] > process._logs[0] + 1


def test_the_gradient_is_that_of_the_misfit(process):
    value, gradient = (lambda logs, i=i: process._misfit(logs, X, Y, X @ X.T)[i] for i in (0, 1))
    assert check_grad(value, gradient, np.array([-1.0, 0.3, 0.2, -2.0])) < 1e-4


def test_a_batch_is_what_refitting_after_each_choice_would_give(process):
    (mean, _), expected, optimisms = predictions_of_peer(process, X, Y), [], np.linspace(1, 4, 8)
    for optimism in optimisms:
        x, y = np.vstack([X, NEW[expected]]), np.r_[Y, mean[expected]]
        scores = mean - optimism * predictions_of_peer(process, x, y)[1]
        scores[expected] = np.inf
        expected.append(int(scores.argmin()))
    assert list(process.choose_batch(NEW, optimisms)) == expected


def test_scores_are_bounded_and_do_not_depend_on_the_losses_scale():
    losses = np.array([3, np.inf, 1, 2, 1e30])  # gaps of 2, 1 and 1e30, whose median is 2
    assert_allclose(squashed(losses), zscore([1 / 2, 1, 0, 1 / 3, 1]))
    assert_allclose(squashed(7 * losses - 100), squashed(losses))


def test_the_first_generation_is_a_latin_hypercube_within_margins_and_has_every_choice():
    space = {"a": Float(0, 100), "b": Float(0, 100), "c": Choice(range(19))}
    first = create("scout", space, population=19).ask()
    # From 12 to 88, in strata of 4.
    strata = [[(each["a"] - 12) // 4, (each["b"] - 12) // 4, each["c"]] for each in first]
    assert np.sort(strata, axis=0).T.tolist() == [list(range(19))] * 3


def test_the_margins_are_tried_when_all_else_fails():
    optimizer = create("scout", {"a": Float(0, 100)}, population=10)
    optimizer.tell(optimizer.ask(), [None] * 10)
    assert sorted(each["a"] // 10 for each in optimizer.ask()) == list(range(10))


def test_is_far_ahead_of_random_search():
    own, chance = ([best_on_shifted(n, sphere, s) for s in range(5)] for n in ("scout", "random"))
    assert max(own) < 0.05 * np.median(chance)


def test_finds_the_best_of_unordered_choices_through_noise_and_failures():
    penalties = dict(zip("abcdefgh", [3, 1, 4, 2, 5, 0, 6, 2], strict=True))
    rng = np.random.default_rng(1)

    def loss(c):
        value = penalties[c["kind"]] + abs(np.log10(c["lr"]) + 3) + rng.normal(0, 0.1)
        return None if c["lr"] > 0.05 else value

    optimizer = create("scout", {"kind": Choice(list(penalties)), "lr": Float(1e-6, 1, log=True)})
    last = run_out(optimizer, loss)[-1]
    assert sum(c["kind"] == "f" and 3e-4 < c["lr"] < 3e-3 for c in last) >= 10


@pytest.mark.parametrize("population", [4, 1000])
def test_takes_small_and_large_populations(population):
    space = {"x": Float(0, 1), "y": Float(0, 1)}
    optimizer = create("scout", space, population=population, budget=max(60, 2 * population))
    generations = run_out(optimizer, lambda c: abs(c["x"] - 0.7) + abs(c["y"] - 0.2))
    assert {len(set(flat([each]))) for each in generations} == {population}
    assert np.median([abs(c["x"] - 0.7) for c in generations[-1]]) < 0.1
