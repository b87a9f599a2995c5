"""Scout: a swarm proposes many candidates, and a surrogate picks the few worth training."""

from collections.abc import Collection

import numpy as np
from threadpoolctl import ThreadpoolController

from faultsearch.optimizers.algorithm import AsynchronousAlgorithm
from faultsearch.optimizers.gaussian_process import MOST_CHOSEN_IN_TURN, GaussianProcess
from faultsearch.optimizers.space import Choice, Positions, Space

# The share of a range that the first generation leaves out at each end. People draw a range around
# what they expect to work, so that most candidates with several extreme values are wasted.
MARGIN = 0.12
LEADERS = 14
PROPOSALS_PER_MOVE = 100
MOST_PROPOSALS_PER_MOVE = 3000
# The surrogate learns from the best results, and from an even sample of all the others.
BEST_REMEMBERED, OTHERS_REMEMBERED = 192, 64

# The standard deviations that a candidate is given the benefit of: from the first of a batch to its
# last, and for one that is paused.
OPTIMISMS, OPTIMISM_FOR_PAUSED = (1.0, 4.0), 1.0
# Exploring pays only if enough generations follow. With fewer, the last is nearer to the first.
GENERATIONS_TO_FOLLOW_UP = 5
# In standard deviations of the scores: what a candidate must promise more for costing e times more.
PRICE_OF_COST = 0.5

# How many threads share a sum changes its rounding, and with that which candidates are picked.
_LIBRARIES = ThreadpoolController()


def swarm(leaders: Positions, count: int, rng: np.random.Generator) -> Positions:
    """`count` proposals by each of four moves, and some anywhere. The first leaders count most."""
    shape = (count, leaders.shape[1])
    a, b, c = leaders[(len(leaders) * rng.random((3, count)) ** 2).astype(int)]
    pull, push = rng.random((2, count, 1))
    flown = a + pull * (leaders.mean(axis=0) - a) / 2 + push * (b - c)
    walked = a + 10 ** rng.uniform(-2.2, -0.4, (count, 1)) * rng.standard_normal(shape)
    crossed = np.where(rng.random(shape) < 0.5, a, b)
    changed = rng.random(shape) < 0.7 / shape[1]
    changed[np.arange(count), rng.integers(shape[1], size=count)] = True
    jumped = np.where(changed, rng.random(shape), a)
    return np.vstack([flown, walked, crossed, jumped, rng.random(shape)[::3]]).clip(0, 1)


def squashed(losses: Positions) -> Positions:
    """Standard scores of g / (g + median g), where g is the gap to the best loss.

    Near the best they are linear in the loss, and no outlier or failure counts for more than 1.
    """
    gaps = losses - losses.min()
    typical = gaps[(gaps > 0) & np.isfinite(gaps)]
    scores = -1 / (1 + gaps / (np.median(typical) if len(typical) else 1))
    return (scores - scores.mean()) / (scores.std() or 1)


class Scout(AsynchronousAlgorithm):
    """A candidate has a result for each rung that it has reached, at that rung's fidelity."""

    def __init__(
        self, space: Space, population: int, rng: np.random.Generator, **settings: object
    ) -> None:
        super().__init__(space, population, rng, **settings)
        # A choice has no order, so each of its values is a feature of its own.
        self._widths = [
            len(each.values) if isinstance(each, Choice) and len(each.values) > 2 else 1
            for each in space.dimensions.values()
        ]
        self._owners = np.repeat(np.arange(len(space)), self._widths)
        self._surrogate = GaussianProcess(self._owners)
        self._seen: set[bytes] = set()
        self._awaited: set[bytes] = set()
        self._history = self._known = np.empty((0, len(space)))
        self._losses = self._fidelities = np.empty(0)
        self._highest_fidelity, self._is_fitted = 0.0, False
        # The normal equations of a ridge regression of the log cost on the features.
        self._gram, self._moments = np.eye(len(self._owners) + 1) / 100, np.zeros(1)

    def scatter(self) -> Positions:
        """A Latin hypercube. The first keeps a margin in each parameter that has an order."""
        count = len(self.positions)
        strata = np.broadcast_to(np.arange(count)[:, None], self.positions.shape)
        cube = (self.rng.permuted(strata, axis=0) + self.rng.random(strata.shape)) / count
        is_ordered = np.array([not isinstance(d, Choice) for d in self.space.dimensions.values()])
        margins = 0 if self._seen else MARGIN * is_ordered
        return margins + (1 - 2 * margins) * cube

    def observe(self, positions: Positions, losses: Positions) -> None:
        super().observe(positions, losses)
        snapped = self.space.snap(positions)
        new = self._unseen(snapped)
        self._seen.update(row.tobytes() for row in snapped[new])
        self._remember(snapped[new], 0.0, losses[new])

    def observe_later(self, position: Positions, fidelity: float, loss: float) -> None:
        super().observe_later(position, fidelity, loss)
        if not self._highest_fidelity:
            owners = np.r_[self._owners, len(self.space)]
            self._surrogate = GaussianProcess(owners, has_fidelity=True)
        self._highest_fidelity = max(self._highest_fidelity, fidelity)
        self._remember(self.space.snap(position[None]), fidelity, np.array([loss]))

    def observe_costs(self, positions: Positions, costs: Positions) -> None:
        x = self._cost_features(self.space.snap(positions))
        with _LIBRARIES.limit(limits=1):
            self._gram, self._moments = self._gram + x.T @ x, self._moments + np.log(costs) @ x

    def forecast(self, positions: Positions) -> Positions | None:
        with _LIBRARIES.limit(limits=1):
            self._fit()
            x = self._features(self.space.snap(positions), min(1, self._highest_fidelity + 0.5))
            return self._surrogate.lower_bounds(x, OPTIMISM_FOR_PAUSED)

    def suggest(self, count: int, pending: Positions, later: float) -> Positions:
        """Fewer than `count` only if the swarm finds no more that are new."""
        pending = self.space.snap(pending)
        self._awaited = {row.tobytes() for row in pending}
        with _LIBRARIES.limit(limits=1):
            self._fit()
            if len(pending):
                self._surrogate.expect(self._features(pending[:MOST_CHOSEN_IN_TURN]))
            least, most = OPTIMISMS
            share = min(1, later / GENERATIONS_TO_FOLLOW_UP)
            return self._pick(count, np.array([least, least + share * (most - least)]))

    def _remember(self, snapped: Positions, fidelity: float, losses: Positions) -> None:
        self._history = np.vstack([self._history, snapped])
        self._losses = np.r_[self._losses, losses]
        self._fidelities = np.r_[self._fidelities, np.full(len(losses), fidelity)]
        self._is_fitted = False

    def _fit(self) -> None:
        if self._is_fitted:
            return
        order = np.argsort(self._losses, kind="stable")
        others = order[BEST_REMEMBERED:]
        known = np.r_[order[:BEST_REMEMBERED], others[:: -(1 + len(others) // OTHERS_REMEMBERED)]]
        self._known, self._is_fitted = self._history[known], True
        x = self._features(self._known, self._fidelities[known])
        self._surrogate.fit(x, squashed(self._losses[known]))

    def _pick(self, count: int, optimisms: Positions) -> Positions:
        surrogate = self._surrogate
        size = min(max(PROPOSALS_PER_MOVE, count), MOST_PROPOSALS_PER_MOVE)
        tried = np.unique(self._known, axis=0)
        order = np.argsort(surrogate.lower_bounds(self._features(tried), 0), kind="stable")
        proposals = self._only_new(swarm(tried[order[: max(LEADERS, count // 4)]], size, self.rng))
        if len(proposals) <= count:
            return proposals
        # The most promising proposals lead a second flight, which costs no training.
        bounds = surrogate.lower_bounds(self._features(proposals), optimisms[:, None])
        ranks = np.argsort(np.argsort(bounds + self._prices(proposals), kind="stable"))
        order = np.argsort(ranks.min(axis=0), kind="stable")
        kept = proposals[order[: max(count, 3 * size // 4)]]
        proposals = self._only_new(
            np.vstack([kept, swarm(kept[: size // 10], size // 2, self.rng)])
        )
        x, shares = self._features(proposals), (np.arange(count) + self.rng.random()) / count
        deviations = np.interp(shares, (0, 1), optimisms)
        return proposals[surrogate.choose_batch(x, deviations, self._prices(proposals))]

    def _prices(self, snapped: Positions) -> Positions | float:
        if not self._moments.any():
            return 0.0
        slopes = np.linalg.solve(self._gram, self._moments)
        return PRICE_OF_COST * self._cost_features(snapped) @ slopes

    def _cost_features(self, snapped: Positions) -> Positions:
        return np.c_[self._features(snapped)[:, : len(self._owners)], np.ones(len(snapped))]

    def _only_new(self, positions: Positions) -> Positions:
        snapped = self.space.snap(positions)
        return snapped[self._unseen(snapped, self._awaited)]

    def _unseen(self, snapped: Positions, awaited: Collection[bytes] = ()) -> list[int]:
        rows = {row.tobytes(): number for number, row in enumerate(snapped)}
        return [n for row, n in rows.items() if row not in self._seen and row not in awaited]

    def _features(self, snapped: Positions, fidelity: Positions | float | None = None) -> Positions:
        """By default at the highest fidelity that has a result."""
        columns = [
            shares if width == 1 else np.eye(width)[(shares * width).astype(int)] / 2
            for shares, width in zip(snapped.T, self._widths, strict=True)
        ]
        if self._highest_fidelity:
            at = self._highest_fidelity if fidelity is None else fidelity
            columns.append(np.broadcast_to(at, len(snapped)))
        return np.column_stack(columns)
