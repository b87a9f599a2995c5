"""Search spaces, and their mapping to the unit cube in which optimizers move."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultsearch.errors import InputError, listing, suggest

Params = dict[str, Any]
Positions = NDArray[np.float64]
Key = tuple[float, ...]

# The position of a parameter that a candidate does not have.
ABSENT = 0.5


def is_same(one: Any, other: Any) -> bool:
    """Equality that also holds for arrays and for NaN."""
    if one is other:
        return True
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        return np.shape(one) == np.shape(other) and all(
            map(is_same, np.ravel(one), np.ravel(other))
        )
    try:
        return bool(one == other or (one != one and other != other))
    except (ValueError, RuntimeError):  # a tensor, or a list of arrays, has no truth value
        return repr(one) == repr(other)


@dataclass(frozen=True)
class _Conditional:
    """`when={"layers": [2, 3]}` makes a parameter exist only for those values of an earlier one."""

    when: Mapping[str, Sequence[Any]] = field(default_factory=dict, kw_only=True, repr=False)

    def applies_to(self, earlier: Params) -> bool:
        return all(
            name in earlier and any(is_same(earlier[name], value) for value in values)
            for name, values in self.when.items()
        )


@dataclass(frozen=True, repr=False)
class _Range(_Conditional):
    """With a step, each value owns the stretch of the scale from itself up to the next value."""

    low: float
    high: float
    log: bool = False
    step: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not (math.isfinite(self.low) and math.isfinite(self.high) and self.low <= self.high):
            raise InputError(f"{self} needs finite bounds, the lower one first.")
        if self.log and self.low <= 0:
            raise InputError(f"{self} is on a log scale, so its bounds must be above zero.")
        if self.step is not None and not 0 < self.step < math.inf:
            raise InputError(f"{self} needs a step above zero.")

    def __repr__(self) -> str:
        options = ", log=True" * self.log + ("" if self.step is None else f", step={self.step}")
        return f"{type(self).__name__}({self.low}, {self.high}{options})"

    @property
    def _spacing(self) -> float:
        """Zero if the range is continuous."""
        return self.step or 0

    @cached_property
    def size(self) -> float:
        """How many values it has."""
        if not self._spacing:
            return 1 if self.low == self.high else math.inf
        return (_exact(self.high) - _exact(self.low)) // _exact(self._spacing) + 1

    @property
    def _end(self) -> float:
        return self.low + self.size * self._spacing if self._spacing else self.high

    def nth(self, index: int) -> Any:
        """The value so many steps above `low`."""
        return float(_exact(self.low) + index * _exact(self._spacing))

    def index(self, value: Any) -> int:
        """How many steps above `low` a value is."""
        return round((value - self.low) / self._spacing)

    def every_value(self) -> Iterable[Any]:
        """None of a continuous range."""
        return map(self.nth, range(int(self.size))) if self.size < math.inf else ()

    def decode(self, share: float) -> Any:
        if self._spacing:
            return self.nth(int(self._steps(share)))
        return float(self.high if share >= 1 else min(self._along(share), self.high))

    def encode(self, value: Any) -> Any:
        middle = value + self._spacing / 2
        if self._end == self.low:
            return 0.5
        if self.log:
            return np.log(middle / self.low) / math.log(self._end / self.low)
        return (middle - self.low) / (self._end - self.low)

    def snap(self, shares: Positions) -> Positions:
        if self._spacing:
            return self.encode(self.low + self._steps(shares) * self._spacing)
        return np.full_like(shares, 0.5) if self.low == self.high else shares

    def code(self, value: Any) -> float:
        """A hashable stand-in for a value."""
        if not (isinstance(value, int | float | np.number) and self.low <= value <= self.high):
            raise InputError(f"{value!r} is outside {self}.")
        if not self._spacing:
            return float(value)
        if abs((nearest := self.nth(self.index(value))) - value) > 1e-6 * self._spacing:
            raise InputError(f"{value!r} lies between two values of {self}.")
        return nearest

    def _along(self, share: Any) -> Any:
        if self.log:
            return self.low * (self._end / self.low) ** share
        return self.low + share * (self._end - self.low)

    def _steps(self, share: Any) -> Any:
        return np.minimum((self._along(share) - self.low) // self._spacing, self.size - 1)


def _exact(number: float) -> Fraction:
    """The number as it was written, so that three steps of 0.1 are 0.3."""
    return Fraction(str(number))


class Float(_Range):
    """A real number from `low` to `high`. With `step`, one of `low`, `low + step` and so on."""


class Int(_Range):
    """A whole number from `low` to `high`, both included, in steps of `step` or of one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(isinstance(each, Integral) for each in (self.low, self.high, self._spacing)):
            raise InputError(f"{self} needs whole numbers.")

    @property
    def _spacing(self) -> float:
        return self.step or 1

    def nth(self, index: int) -> int:
        return int(min(self.low + index * self._spacing, self.high))


@dataclass(frozen=True)
class Choice(_Conditional):
    """One of a list of values."""

    values: Sequence[Any]

    def __post_init__(self) -> None:
        if isinstance(self.values, str) or len(self.values) == 0:
            raise InputError(f"{self} needs a list of at least one value.")
        distinct: list[Any] = []
        by_text: dict[str, list[Any]] = {}
        for value in self.values:
            alike = by_text.setdefault(repr(value), [])
            if not any(is_same(value, other) for other in alike):
                alike.append(value)
                distinct.append(value)
        object.__setattr__(self, "values", tuple(distinct))

    @property
    def size(self) -> int:
        return len(self.values)

    def decode(self, share: float) -> Any:
        return self.values[min(int(share * self.size), self.size - 1)]

    def encode(self, value: Any) -> float:
        return (self.code(value) + 0.5) / self.size

    def code(self, value: Any) -> int:
        equal = [index for index, option in enumerate(self.values) if is_same(option, value)]
        if not equal:
            raise InputError(f"{value!r} is not one of {listing(self.values)}.")
        # 1, 1.0 and True are equal, and yet different choices.
        return min(equal, key=lambda index: type(self.values[index]) is not type(value))

    def every_value(self) -> Iterable[Any]:
        return self.values

    def snap(self, shares: Positions) -> Positions:
        return (np.minimum(np.floor(shares * self.size), self.size - 1) + 0.5) / self.size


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
        # An upper bound, where some parameters are conditional.
        self.size = math.prod(dimension.size for dimension in dimensions.values())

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

    def completed(self, given: Params, defaults: Params) -> Params:
        """A candidate with the given values. The others are `defaults`, or mid-range."""
        for name in given.keys() - self.dimensions.keys():
            raise InputError(f"There is no parameter '{name}'. {suggest(name, self.dimensions)}")
        candidate: Params = {}
        for name, dimension in self.dimensions.items():
            if dimension.applies_to(candidate):
                candidate[name] = dimension.decode(0.5)
                try:
                    code = dimension.code((defaults | given).get(name, candidate[name]))
                except InputError as error:
                    if name in given:
                        raise InputError(f"'{name}': {error}") from None
                else:
                    is_choice = isinstance(dimension, Choice)
                    candidate[name] = dimension.values[code] if is_choice else code  # type: ignore
        return candidate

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
        for value in dimension.every_value():
            yield from self.candidates(chosen | {name: value}, depth + 1)
