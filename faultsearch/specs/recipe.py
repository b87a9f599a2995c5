"""A recipe says how source files become a dataset."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from faultsearch.errors import InputError, suggest
from faultsearch.specs.files import NAME_PATTERN, Spec, override, read_spec
from faultsearch.validation import validate

SOURCES = ("table", "tables", "recordings", "rig")
SHORTEST_WINDOW, LONGEST_WINDOW = 64, 1 << 22
Hertz = Annotated[float, Field(gt=0, le=1e7)]
Rpm = Annotated[float, Field(gt=0, le=1e6)]
WindowSeconds = Annotated[float, Field(gt=0, le=3600)]
Order = Annotated[float, Field(gt=0, le=100)]
Samples = Annotated[int, Field(ge=SHORTEST_WINDOW, le=LONGEST_WINDOW)]
Overlap = Annotated[float, Field(ge=0, le=0.95)]
# BPFI, BPFO, BSF and FTF, in orders of the shaft's speed.
Bearing = tuple[Order, Order, Order, Order]


def _known_sets(names: list[str]) -> list[str]:
    from faultsearch.features import FEATURE_SETS  # imports SciPy

    if unknown := next((name for name in names if name not in FEATURE_SETS), None):
        raise ValueError(f"There is no set '{unknown}'. {suggest(unknown, FEATURE_SETS)}")
    return names


FeatureSets = Annotated[list[str], AfterValidator(_known_sets)]


class Table(Spec):
    """A file with a row per sample. What the columns not named here are is seen from them."""

    file: str
    test: str | None = None
    label: str = "label"
    flags: list[str] = []
    unit: str | None = None
    recording: str | None = None
    order: str | None = None
    in_time_order: bool = False
    keep: list[str] = []
    drop: list[str] = []
    features: list[str] = []
    decimal: Literal[".", ","] | None = None


class ClassTables(Spec):
    """A table of numbers for each class, with its rows in the order of time."""

    files: dict[str, str] = Field(min_length=2)
    recording_rows: int | None = Field(None, ge=1)
    self_convolved: bool = False


class Reading(Spec):
    """What holds for each file, unless it or its row in a catalog says otherwise."""

    label: str = "label"
    decimal: Literal[".", ","] | None = None
    channels: list[str] = []
    source_rate: Hertz | None = None
    rpm: Rpm | None = None
    bearing: Bearing | None = None


class Recordings(Reading):
    """The files of a catalog, or else those in a subfolder for each class."""

    catalog: Path | None = None
    classes: dict[str, str] = {}
    test: Path | None = None
    unit: str | None = None
    named_by_shaft_hz: bool = False
    rate: Hertz | None = None
    window: Samples | None = None
    seconds: WindowSeconds | None = None
    overlap: Overlap = 0.0
    first_seconds: float | None = Field(None, gt=0)
    resample: bool = True
    features: FeatureSets = []

    @model_validator(mode="after")
    def _says_each_thing_once(self) -> Self:
        for one, other in (("window", "seconds"), ("catalog", "classes")):
            if getattr(self, one) and getattr(self, other):
                raise ValueError(f"Give '{one}' or '{other}', not both")
        if not self.resample and not self.rate:
            raise ValueError("'resample: false' needs the 'rate' that all are taken to be at")
        return self


class Rig(Spec):
    """The simulated bearing rig."""

    rate: float = Field(12_000, ge=10_000, le=200_000)
    window: Samples = 2048
    overlap: Overlap = 0.0
    bearings_per_class: int = Field(10, ge=1, le=1000)
    recordings_per_bearing: int = Field(3, ge=1, le=100)
    seconds: float = Field(3.0, gt=0, le=600)
    noise: float = Field(1.5, ge=0)
    seed: int = Field(0, ge=0)
    features: FeatureSets = []

    @model_validator(mode="after")
    def _holds_a_window(self) -> Self:
        if self.seconds * self.rate < self.window:
            raise ValueError("'seconds' is shorter than one window")
        return self


class Recipe(Spec):
    name: str = Field(pattern=NAME_PATTERN)
    credit: str = ""
    licence: str = ""
    simulated: bool = False
    unit_name: str = "unit"
    url: str | None = None
    folder: Path = Path()
    subfolder: str | None = None
    allow_missing: bool = False
    binary: str | None = None
    table: Table | None = None
    tables: ClassTables | None = None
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
        if sum(each is not None for each in map(vars(self).get, SOURCES)) != 1:
            raise ValueError("Give exactly one of 'table', 'tables', 'recordings' and 'rig'")
        return self


def load_recipe(path: Path, changes: Mapping[str, Any] | None = None) -> Recipe:
    """Reads a recipe. Its paths start at its own folder, and its sources at their catalog's."""
    if "dataset" in (values := read_spec(path)):
        raise InputError(f"{path} is a job, not a recipe. Give it to 'faultsearch run'.")
    override(values, changes or {})
    recipe = validate(Recipe, values, str(path))
    folder, recordings = path.parent / recipe.folder.expanduser(), recipe.recordings
    if recordings:
        given = {name: getattr(recordings, name) for name in ("catalog", "test")}
        places = {name: path.parent / place for name, place in given.items() if place}
        recordings = recordings.model_copy(update=places)
        if recordings.catalog and "folder" not in recipe.model_fields_set:
            folder = recordings.catalog.parent
    return recipe.model_copy(update={"folder": folder, "recordings": recordings})
