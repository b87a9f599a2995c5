"""Search spaces, and their mapping to the unit cube in which optimizers move."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultsearch.errors import InputError, listing

Params = dict[str, Any]
Positions = NDArray[np.float64]
Key = tuple[float, ...]

# The position of a parameter that a candidate does not have.
ABSENT = 0.5


@dataclass(frozen=True)
class _Conditional:
    """`when={"layers": [2, 3]}` makes a parameter exist only for those values of an earlier one."""

    when: Mapping[str, Sequence[Any]] = field(default_factory=dict, kw_only=True, repr=False)

    def applies_to(self, earlier: Params) -> bool:
        return all(
            name in earlier and earlier[name] in values for name, values in self.when.items()
        )


@dataclass(frozen=True)
class _Range(_Conditional):
    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        if not (math.isfinite(self.low) and math.isfinite(self.high) and self.low <= self.high):
            raise InputError(f"{self} needs finite bounds, the lower one first.")
        if self.log and self.low <= 0:
            raise InputError(f"{self} is on a log scale, so its bounds must be above zero.")

    def _along(self, share: Any, end: float) -> Any:
        if self.log:
            return self.low * (end / self.low) ** share
        return self.low + share * (end - self.low)

    def _share(self, value: Any, end: float) -> Any:
        if end == self.low:
            return 0.5
        if self.log:
            return np.log(value / self.low) / math.log(end / self.low)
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

    def snap(self, shares: Positions) -> Positions:
        return np.full_like(shares, 0.5) if self.low == self.high else shares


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

    def snap(self, shares: Positions) -> Positions:
        values = np.minimum(np.floor(self._along(shares, self.high + 1)), self.high)
        return self._share(values + 0.5, self.high + 1)


@dataclass(frozen=True)
class Choice(_Conditional):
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

    def snap(self, shares: Positions) -> Positions:
        count = len(self.values)
        return (np.minimum(np.floor(shares * count), count - 1) + 0.5) / count


Dimension = Float | Int | Choice


class Space:
    """Named dimensions. A candidate is a dict of their values; a position is a unit-cube point."""

    def __init__(self, dimensions: Mapping[str, Dimension]) -> None:
        if not dimensions:
            raise InputError("The search space is empty: give it at least one parameter.")
        self.dimensions: dict[str, Dimension] = {}
        for name, dimension in dimensions.items():
            if not isinstance(dimension, Dimension):
                raise InputError(f"'{name}' must be an Int, a Float or a Choice: {dimension!r}.")
            for parent, values in dimension.when.items():
                earlier = self.dimensions.get(parent)
                if not isinstance(earlier, Int | Choice) or not isinstance(values, list | tuple):
                    raise InputError(f"'{name}': 'when' lists values of an earlier Int or Choice.")
                for value in values:
                    earlier.code(value)
            self.dimensions[name] = dimension
        every = [dimension.every_value() for dimension in dimensions.values()]
        # An upper bound, where some parameters are conditional.
        self.size = math.prod(math.inf if each is None else len(each) for each in every)

    def __len__(self) -> int:
        return len(self.dimensions)

    def decode(self, position: Positions) -> Params:
        candidate: Params = {}
        for (name, dimension), share in zip(
            self.dimensions.items(), position.tolist(), strict=True
        ):
            if dimension.applies_to(candidate):
                candidate[name] = dimension.decode(share)
        return candidate

    def encode(self, candidate: Params) -> Positions:
        named = self.dimensions.items()
        return np.array([d.encode(candidate[n]) if n in candidate else ABSENT for n, d in named])

    def snap(self, positions: Positions) -> Positions:
        """Moves each row to the one position that stands for its candidate."""
        columns: dict[str, Positions] = {}
        present: dict[str, NDArray[np.bool_]] = {}
        for (name, dimension), shares in zip(self.dimensions.items(), positions.T, strict=True):
            present[name] = np.ones(len(positions), bool)
            for parent, values in dimension.when.items():
                wanted = np.array([self.dimensions[parent].encode(value) for value in values])
                present[name] &= present[parent] & np.isclose(columns[parent][:, None], wanted).any(
                    1
                )
            columns[name] = np.where(present[name], dimension.snap(shares), ABSENT)
        return np.column_stack(list(columns.values()))

    def __contains__(self, candidate: Params) -> bool:
        try:
            self.key(candidate)
        except InputError:
            return False
        return True

    def key(self, candidate: Params) -> Key:
        """What two candidates share exactly when they are the same one."""
        needed = [name for name, each in self.dimensions.items() if each.applies_to(candidate)]
        if candidate.keys() != set(needed):
            raise InputError(f"A candidate needs just {listing(needed)}: {candidate}.")
        return tuple(self.dimensions[name].code(candidate[name]) for name in needed)

    def candidates(self, chosen: Params | None = None, depth: int = 0) -> Iterator[Params]:
        """Every candidate that has no real-valued parameter."""
        chosen = chosen or {}
        if depth == len(self):
            yield chosen
            return
        name, dimension = list(self.dimensions.items())[depth]
        if not dimension.applies_to(chosen):
            yield from self.candidates(chosen, depth + 1)
            return
        for value in dimension.every_value() or ():
            yield from self.candidates(chosen | {name: value}, depth + 1)
