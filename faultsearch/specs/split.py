"""How a job splits its rows into training, validation and test."""

from typing import Literal

from pydantic import Field

from faultsearch.specs.files import Spec


class SplitSpec(Spec):
    test: float = Field(0.2, gt=0, lt=1)
    """The share of all rows. See [splits](datasets.md#splits)."""
    validation: float = Field(0.2, gt=0, lt=1)
    """The share of those left, if there is one fold."""
    folds: int | None = Field(None, ge=1, le=20)
    """Validation folds. By default 3 with few units, or for `auto` up to 10,000 rows; else 1."""
    hold_out: dict[str, str] = {}
    """The test set by value, as in `{load: 3}`."""
    leave_out: list[Literal["incomplete", "duplicates", "outliers"]] = []
    """Any of `incomplete`, `duplicates` and `outliers`. Only [training rows](datasets.md#splits)
    go, unless `protocol: paper`."""
    seed: int = Field(0, ge=0)
    """Draws the split."""
