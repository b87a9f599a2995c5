"""The difference and the product of each two of a small table's numbers.

What trips a machine is often one of these, such as a rise over the ambient temperature or a power,
and a tree would need many splits to follow it.
"""

from collections.abc import Sequence

import numpy as np

from faultsearch.models.model import Array

MOST_NUMBERS, MOST_ROWS = 10, 200_000


def added_columns(count: int) -> int:
    return count * (count - 1)


def pairs_of(count: int) -> tuple[Array, Array]:
    first, second = np.triu_indices(count, 1)
    return first, second


def with_pairs(x: Array, count: int) -> Array:
    """Appends those of the first `count` columns."""
    if not count:
        return x
    a, b = (x[:, places] for places in pairs_of(count))
    return np.hstack([x, a - b, a * b])


def pair_names(numbers: Sequence[str]) -> list[str]:
    pairs = list(zip(*pairs_of(len(numbers)), strict=True))
    return [f"({numbers[a]}) {sign} ({numbers[b]})" for sign in "-*" for a, b in pairs]
