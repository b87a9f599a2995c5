"""A Gaussian process that is fitted in milliseconds, with a length scale for each parameter."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from faultsearch.optimizers.space import Positions

FIT_STEPS = 6
# The prior standard deviation of each column's linear effect, and of its quadratic one.
MAIN_EFFECT = 0.3
# That of how they differ at the first rung, where what starts fast looks better than it will end.
EARLY_EFFECT = 0.45
# Past this many, a batch is wide enough, and the rest is chosen at once.
MOST_CHOSEN_IN_TURN = 256


def _matern(squared_distance: Positions) -> tuple[Positions, Positions]:
    """The 5/2 kernel, and minus twice its slope in the squared distance."""
    r = np.sqrt(5 * squared_distance)
    decay = np.exp(-r)
    return (1 + r + r * r / 3) * decay, 5 / 3 * (1 + r) * decay


class GaussianProcess:
    """`owners` gives each feature column's parameter. Each fit starts from the last.

    The kernel is a Matern's plus that of a regression, which carries each column's main effect to
    where nothing has been tried. With `has_fidelity`, the last column is how far training went.
    """

    def __init__(self, owners: NDArray[np.intp], has_fidelity: bool = False) -> None:
        self._owners, self._has_fidelity = owners, has_fidelity
        count = int(owners.max()) + 1
        # Logs of the length scales, the signal's variance and the noise's.
        self._prior_mean = np.r_[np.full(count, np.log(0.5 * np.sqrt(count))), 0.0, -5.0]
        self._prior_spread = np.r_[np.ones(count), 1.5, 2.0]
        self._bounds = [(-4.0, 4.0)] * count + [(-3.0, 6.0), (-13.0, 1.0)]
        self._logs = self._prior_mean.copy()

    def fit(self, x: Positions, y: Positions) -> None:
        effects = self._effects(x)
        self._logs = minimize(
            self._misfit,
            self._logs,
            (x, y, effects @ effects.T),
            method="L-BFGS-B",
            jac=True,
            bounds=self._bounds,
            options={"maxfun": FIT_STEPS, "maxiter": FIT_STEPS},
        ).x
        self._signal, self._noise = np.exp(self._logs[-2:])
        self._condition_on(x)
        self._weights = cho_solve((self._factor, True), y)

    def expect(self, pending: Positions) -> None:
        """Lowers the variance as results at these rows will. The mean stays as it is."""
        self._condition_on(np.vstack([self._x[: len(self._weights)], pending]))

    def lower_bounds(self, x: Positions, deviations: Positions | float) -> Positions:
        """The mean less so many standard deviations."""
        mean, variance, _ = self._posterior(x)
        return mean - deviations * np.sqrt(variance)

    def choose_batch(
        self, x: Positions, deviations: Positions, penalties: Positions | float = 0.0
    ) -> NDArray[np.intp]:
        """For each of `deviations`, the row with the lowest bound had those before been tried."""
        count = len(deviations)
        mean, variance, explained = self._posterior(x)
        mean += penalties
        chosen, effects = [], self._effects(x)
        learned = np.zeros((min(count, MOST_CHOSEN_IN_TURN), len(x)))
        for turn in range(len(learned)):
            chosen.append(row := int(np.argmin(mean - deviations[turn] * np.sqrt(variance))))
            shared = self._matern(x, x[row, None])[:, 0] + effects @ effects[row]
            shared -= explained[:, row] @ explained
            shared -= learned[:turn, row] @ learned[:turn]
            learned[turn] = shared / np.sqrt(variance[row] + self._noise)
            variance = np.maximum(variance - learned[turn] ** 2, 0)
            mean[row] = np.inf
        rest = np.argsort(mean - deviations.mean() * np.sqrt(variance), kind="stable")
        return np.r_[chosen, rest[: count - len(chosen)]]

    def _condition_on(self, x: Positions) -> None:
        self._x = x
        self._factor = cholesky(self._covariance(x, x) + self._noise * np.eye(len(x)), lower=True)

    def _covariance(self, a: Positions, b: Positions) -> Positions:
        return self._matern(a, b) + self._effects(a) @ self._effects(b).T

    def _matern(self, a: Positions, b: Positions) -> Positions:
        scales = np.exp(self._logs[self._owners])
        return self._signal * _matern(cdist(a / scales, b / scales, "sqeuclidean"))[0]

    def _effects(self, x: Positions) -> Positions:
        """The regression's terms: a constant, two Legendre polynomials, and the fidelity."""
        split = x.shape[1] - self._has_fidelity
        centred, fidelity = 2 * x[:, :split] - 1, x[:, split:]
        main = np.hstack([centred, 1.5 * centred**2 - 0.5])
        early = [EARLY_EFFECT * (1 - fidelity) * main] if self._has_fidelity else []
        return np.hstack([np.ones((len(x), 1)), MAIN_EFFECT * main, fidelity, *early])

    def _posterior(self, x: Positions) -> tuple[Positions, Positions, Positions]:
        """The mean, the variance, and V such that the covariance is the prior's less V^T V."""
        cross = self._covariance(self._x, x)
        explained = solve_triangular(self._factor, cross, lower=True, check_finite=False)
        prior = self._signal + (self._effects(x) ** 2).sum(axis=1)
        variance = np.maximum(prior - (explained**2).sum(axis=0), 0)
        return self._weights @ cross[: len(self._weights)], variance, explained

    def _misfit(
        self, logs: Positions, x: Positions, y: Positions, regression: Positions
    ) -> tuple[float, Positions]:
        """The negative log posterior of the hyperparameters, and its gradient."""
        scaled = x / np.exp(logs[self._owners])
        signal, noise = np.exp(logs[-2:])
        kernel, slope = _matern(cdist(scaled, scaled, "sqeuclidean"))
        covariance = signal * kernel + regression + noise * np.eye(len(x))
        factor = cholesky(covariance, lower=True, check_finite=False)
        lower = lapack.dpotri(factor, lower=True)[0]
        inverse = lower + np.tril(lower, -1).T
        weights = inverse @ y
        residual = inverse - np.outer(weights, weights)

        pull = residual * slope * signal
        by_column = pull.sum(axis=1) @ scaled**2 - (scaled * (pull @ scaled)).sum(axis=0)
        gradient = np.r_[
            np.bincount(self._owners, by_column),
            signal * (residual * kernel).sum() / 2,
            noise * np.trace(residual) / 2,
        ]
        surprise = (logs - self._prior_mean) / self._prior_spread
        value = y @ weights / 2 + np.log(factor.diagonal()).sum() + surprise @ surprise / 2
        return float(value), gradient + surprise / self._prior_spread
