"""Scout: a swarm proposes many candidates, and a surrogate picks the few worth training."""

import numpy as np
from threadpoolctl import ThreadpoolController

from faultsearch.optimizers.algorithm import Algorithm
from faultsearch.optimizers.gaussian_process import GaussianProcess
from faultsearch.optimizers.space import Choice, Positions, Space

LEADERS = 14
PROPOSALS_PER_MOVE = 200
MOST_PROPOSALS_PER_MOVE = 3000
# The surrogate learns from the best results, and from an even sample of all the others.
BEST_REMEMBERED, OTHERS_REMEMBERED = 192, 64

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


def standard_ranks(losses: Positions) -> Positions:
    """Ranks care neither for the losses' scale nor for how badly a trial failed."""
    _, places, ties = np.unique(losses, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - ties / 2)[places]
    return (ranks - ranks.mean()) / (ranks.std() or 1)


class Scout(Algorithm):
    def __init__(
        self, space: Space, population: int, rng: np.random.Generator, **settings: object
    ) -> None:
        super().__init__(space, population, rng, **settings)
        # A choice has no order, so each of its values is a feature of its own.
        self._widths = [
            len(each.values) if isinstance(each, Choice) and len(each.values) > 2 else 1
            for each in space.dimensions.values()
        ]
        self._surrogate = GaussianProcess(np.repeat(np.arange(len(space)), self._widths))
        self._seen: set[bytes] = set()
        self._history = np.empty((0, len(space)))
        self._losses = np.empty(0)

    def scatter(self) -> Positions:
        """A Latin hypercube."""
        count = len(self.positions)
        strata = np.broadcast_to(np.arange(count)[:, None], self.positions.shape)
        return (self.rng.permuted(strata, axis=0) + self.rng.random(strata.shape)) / count

    def observe(self, positions: Positions, losses: Positions) -> None:
        super().observe(positions, losses)
        snapped = self.space.snap(positions)
        new = self._unseen(snapped)
        self._seen.update(row.tobytes() for row in snapped[new])
        self._history = np.vstack([self._history, snapped[new]])
        self._losses = np.r_[self._losses, losses[new]]

    def move(self, best: Positions, progress: float) -> Positions:
        with _LIBRARIES.limit(limits=1):
            picked = self._pick(len(self.positions))
        return np.vstack([picked, self.scatter()[len(picked) :]])

    def _pick(self, count: int) -> Positions:
        """Fewer than `count` only if the swarm finds no more that are new."""
        order = np.argsort(self._losses, kind="stable")
        others = order[BEST_REMEMBERED:]
        known = np.r_[order[:BEST_REMEMBERED], others[:: -(1 + len(others) // OTHERS_REMEMBERED)]]
        self._surrogate.fit(
            self._features(self._history[known]), standard_ranks(self._losses[known])
        )

        size = min(max(PROPOSALS_PER_MOVE, count), MOST_PROPOSALS_PER_MOVE)
        leaders = self._history[order[: max(LEADERS, count // 4)]]
        proposals = self._only_new(swarm(leaders, size, self.rng))
        if len(proposals) <= count:
            return proposals
        # The most promising proposals lead a second flight, which costs no training.
        promise = self._surrogate.optimistic_losses(self._features(proposals))
        kept = proposals[np.argsort(promise, kind="stable")[: max(count, 3 * size // 4)]]
        proposals = self._only_new(
            np.vstack([kept, swarm(kept[: size // 10], size // 2, self.rng)])
        )
        return proposals[self._surrogate.choose_batch(self._features(proposals), count)]

    def _only_new(self, positions: Positions) -> Positions:
        snapped = self.space.snap(positions)
        return snapped[self._unseen(snapped)]

    def _unseen(self, snapped: Positions) -> list[int]:
        rows = {row.tobytes(): number for number, row in enumerate(snapped)}
        return [number for row, number in rows.items() if row not in self._seen]

    def _features(self, snapped: Positions) -> Positions:
        columns = [
            shares if width == 1 else np.eye(width)[(shares * width).astype(int)] / 2
            for shares, width in zip(snapped.T, self._widths, strict=True)
        ]
        return np.column_stack(columns)
