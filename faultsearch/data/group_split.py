"""Stratified group split: groups stay whole, and each part gets its share of every class."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.intp]
Shares = NDArray[np.float64]
ATTEMPTS = 20


def stratified_group_split(
    labels: Ints, groups: Ints, shares: Shares, in_order: Collection[int], rng: np.random.Generator
) -> Ints:
    """Stratified group split into parts of the given shares. Returns each row's part.

    The classes in `in_order` keep their groups' order, and the others are shuffled. Where groups
    hold several classes, placing one class can leave another out of a part, so the best of up to
    `ATTEMPTS` assignments is taken.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    members = {
        int(label): np.unique(groups[labels == label], return_counts=True)
        for label in np.unique(labels)
    }
    wanted = np.array([min(len(ids), len(shares)) for ids, _ in members.values()])
    attempts = []
    for _ in range(ATTEMPTS):
        part_of = _assign_groups(members, int(groups.max()) + 1, shares, in_order, rng)
        reached = [np.unique(part_of[ids]) for ids, _ in members.values()]
        absent_from_first = sum(parts[0] != 0 for parts in reached)
        gaps = int((wanted - [len(parts) for parts in reached]).sum())
        attempts.append(((absent_from_first, gaps), part_of))
        if not absent_from_first and not gaps:
            break
    return min(attempts, key=lambda attempt: attempt[0])[1][groups]


def _assign_groups(
    members: dict[int, tuple[Ints, Ints]],
    group_count: int,
    shares: Shares,
    in_order: Collection[int],
    rng: np.random.Generator,
) -> Ints:
    """Assigns each group to a part, class by class, starting with the class of fewest groups."""
    part_of = np.full(group_count, -1)
    for label in sorted(members, key=lambda label: len(members[label][0])):
        ids, sizes = members[label]
        placed = part_of[ids] >= 0
        has = np.bincount(part_of[ids[placed]], sizes[placed], len(shares))
        free = np.flatnonzero(~placed)
        if len(free):
            free = free if label in in_order else rng.permutation(free)
            counts = _groups_per_part(
                sizes[free], np.maximum(shares * sizes.sum() - has, 0), has == 0
            )
            part_of[ids[free]] = np.repeat(np.arange(len(shares)), counts)
    return part_of


def _groups_per_part(sizes: Ints, needs: Shares, empty: NDArray[np.bool_]) -> Ints:
    """How many consecutive groups each part takes. An empty part gets one while any is spare."""
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    ends = np.searchsorted(middles, np.cumsum(needs) / needs.sum())
    counts = np.diff(ends, prepend=0)
    for part in np.flatnonzero(empty & (counts == 0)):
        spare = counts - (empty & (np.arange(len(counts)) < part))
        donor = int(np.argmax(np.where(counts > empty, counts + len(sizes), spare)))
        if spare[donor] > 0:
            counts[donor] -= 1
            counts[part] += 1
    return counts
