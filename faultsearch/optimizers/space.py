"""Search spaces, and their mapping to the unit cube in which optimizers move."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultsearch.errors import InputError, listing

Params = dict[str, Any]
Positions = NDArray[np.float64]
Key = tuple[float, ...]


@dataclass(frozen=True)
class _Range:
    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        if not (math.isfinite(self.low) and math.isfinite(self.high) and self.low <= self.high):
            raise InputError(f"{self} needs finite bounds, the lower one first.")
        if self.log and self.low <= 0:
            raise InputError(f"{self} is on a log scale, so its bounds must be above zero.")

    def _along(self, share: float, end: float) -> float:
        if self.log:
            return float(self.low * (end / self.low) ** share)
        return self.low + share * (end - self.low)

    def _share(self, value: float, end: float) -> float:
        if end == self.low:
            return 0.5
        if self.log:
            return math.log(value / self.low) / math.log(end / self.low)
        return (value - self.low) / (end - self.low)

    def code(self, value: Any) -> float:
        """A hashable stand-in for a value."""
        if not self.low <= value <= self.high:
            raise InputError(f"{value!r} is outside {self}.")
        return float(value)


class Float(_Range):
    """A real number from `low` to `high`."""

    def decode(self, share: float) -> float:
        return float(self.high if share >= 1 else min(self._along(share, self.high), self.high))

    def encode(self, value: float) -> float:
        return self._share(value, self.high)

    def every_value(self) -> Sequence[float] | None:
        return [float(self.low)] if self.low == self.high else None


class Int(_Range):
    """A whole number from `low` to `high`, both included and as likely as any other."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.low, Integral) and isinstance(self.high, Integral)):
            raise InputError(f"{self} needs whole numbers as bounds.")

    def decode(self, share: float) -> int:
        return int(min(math.floor(self._along(share, self.high + 1)), self.high))

    def encode(self, value: int) -> float:
        return self._share(value + 0.5, self.high + 1)

    def every_value(self) -> Sequence[int]:
        return range(int(self.low), int(self.high) + 1)


@dataclass(frozen=True)
class Choice:
    """One of a list of values."""

    values: Sequence[Any]

    def __post_init__(self) -> None:
        if isinstance(self.values, str) or len(self.values) == 0:
            raise InputError(f"{self} needs a list of at least one value.")
        distinct = {repr(value): value for value in self.values}
        object.__setattr__(self, "values", tuple(distinct.values()))

    def decode(self, share: float) -> Any:
        return self.values[min(int(share * len(self.values)), len(self.values) - 1)]

    def encode(self, value: Any) -> float:
        return (self.code(value) + 0.5) / len(self.values)

    def code(self, value: Any) -> int:
        equal = [index for index, option in enumerate(self.values) if option == value]
        if not equal:
            raise InputError(f"{value!r} is not one of {listing(self.values)}.")
        # 1, 1.0 and True are equal, and yet different choices.
        return min(equal, key=lambda index: type(self.values[index]) is not type(value))

    def every_value(self) -> Sequence[Any]:
        return self.values


Dimension = Float | Int | Choice


class Space:
    """Named dimensions. A candidate is a dict of their values; a position is a unit-cube point."""

    def __init__(self, dimensions: Mapping[str, Dimension]) -> None:
        if not dimensions:
            raise InputError("The search space is empty: give it at least one parameter.")
        for name, dimension in dimensions.items():
            if not isinstance(dimension, Dimension):
                raise InputError(f"'{name}' must be an Int, a Float or a Choice: {dimension!r}.")
        self.dimensions = dict(dimensions)
        values = [dimension.every_value() for dimension in dimensions.values()]
        self.size = math.prod(math.inf if each is None else len(each) for each in values)

    def __len__(self) -> int:
        return len(self.dimensions)

    def decode(self, position: Positions) -> Params:
        shares = zip(self.dimensions.items(), position.tolist(), strict=True)
        return {name: dimension.decode(share) for (name, dimension), share in shares}

    def encode(self, candidate: Params) -> Positions:
        return np.array([each.encode(candidate[name]) for name, each in self.dimensions.items()])

    def key(self, candidate: Params) -> Key:
        """What two candidates share exactly when they are the same one."""
        if candidate.keys() != self.dimensions.keys():
            raise InputError(f"A candidate needs just {listing(self.dimensions)}: {candidate}.")
        return tuple(each.code(candidate[name]) for name, each in self.dimensions.items())

    def candidates(self) -> Iterator[Params]:
        """Every candidate of a finite space, and none of an infinite one."""
        values = (dimension.every_value() or () for dimension in self.dimensions.values())
        for combination in itertools.product(*values):
            yield dict(zip(self.dimensions, combination, strict=True))
