"""A recipe says how source files become a dataset."""

from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from faultsearch.errors import InputError
from faultsearch.specs.files import NAME_PATTERN, Spec, read_spec
from faultsearch.validation import validate

LONGEST_WINDOW = 1 << 22


class Table(Spec):
    """A file with a row per sample. Every column that is not named here is a feature."""

    file: str
    label: str = "label"
    unit: str | None = None
    recording: str | None = None
    order: str | None = None
    in_time_order: bool = False
    keep: list[str] = []
    drop: list[str] = []
    decimal: Literal[".", ","] | None = None


class Windowed(Spec):
    rate: float = Field(gt=0, le=1e7)
    window: int = Field(ge=64, le=LONGEST_WINDOW)
    overlap: float = Field(0.0, ge=0, le=0.95)

    @property
    def hop(self) -> int:
        return round(self.window * (1 - self.overlap))


class Recordings(Windowed):
    """Files listed in a catalog, resampled to `rate` and cut into windows of `window` samples."""

    catalog: Path


class Rig(Windowed):
    """The simulated bearing rig."""

    rate: float = Field(12_000, ge=10_000, le=200_000)
    window: int = Field(2048, ge=64, le=LONGEST_WINDOW)
    bearings_per_class: int = Field(10, ge=1, le=1000)
    recordings_per_bearing: int = Field(3, ge=1, le=100)
    seconds: float = Field(3.0, gt=0, le=600)
    noise: float = Field(1.5, ge=0)
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _holds_a_window(self) -> Self:
        if self.seconds * self.rate < self.window:
            raise ValueError("'seconds' is shorter than one window")
        return self


class Recipe(Spec):
    name: str = Field(pattern=NAME_PATTERN)
    credit: str = ""
    licence: str = ""
    unit_name: str = "unit"
    url: str | None = None
    folder: Path = Path()
    allow_missing: bool = False
    table: Table | None = None
    recordings: Recordings | None = None
    rig: Rig | None = None

    @field_validator("url")
    @classmethod
    def _is_plain_http(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "https://")
        if parts.scheme not in ("http", "https") or "@" in parts.netloc or parts.query:
            raise ValueError("Give the http(s) address of a folder, without credentials or a query")
        return url

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(source is not None for source in (self.table, self.recordings, self.rig)) != 1:
            raise ValueError("Give exactly one of 'table', 'recordings' and 'rig'")
        return self


def load_recipe(path: Path) -> Recipe:
    """Reads a recipe. Its paths start at its own folder, and its sources at their catalog's."""
    if "dataset" in (values := read_spec(path)):
        raise InputError(f"{path} is a job, not a recipe. Give it to 'faultsearch run'.")
    recipe = validate(Recipe, values, str(path))
    folder, recordings = path.parent / recipe.folder.expanduser(), recipe.recordings
    if recordings:
        recordings = recordings.model_copy(update={"catalog": path.parent / recordings.catalog})
        if "folder" not in recipe.model_fields_set:
            folder = recordings.catalog.parent
    return recipe.model_copy(update={"folder": folder, "recordings": recordings})
