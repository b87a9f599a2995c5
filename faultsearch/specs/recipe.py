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
    """A [table](your-data.md#tables) with a row per sample."""
    test: str | None = None
    """A second table, which is the test set."""
    label: str = "label"
    """The column of classes."""
    flags: list[str] = []
    """Columns of 0 and 1 that make the label: the first that is set, or `none`."""
    unit: str | None = None
    """The column that names the physical bearing or machine."""
    recording: str | None = None
    """The column that names the recording."""
    order: str | None = None
    """A column of numbers or dates that orders the rows in time."""
    in_time_order: bool = False
    """The file's order is that of time."""
    keep: list[str] = []
    """Columns that are no features, and can be used in `split.hold_out`."""
    drop: list[str] = []
    """Columns to ignore."""
    features: list[str] = []
    """Columns to train on, whatever the [audit](audit.md) makes of them."""
    decimal: Literal[".", ","] | None = None
    """`.` or `,`. Needed only with nothing but numbers such as `1,234`."""


class ClassTables(Spec):
    """A table of numbers for each class, with its rows in the order of time."""

    files: dict[str, str] = Field(min_length=2)
    """Each class's table of numbers, as in `{normal: a.csv, worn: b.csv}`."""
    recording_rows: int | None = Field(None, ge=1)
    """So many consecutive rows are one recording. By default a file is one."""
    self_convolved: bool = False
    """Convolves each table with itself, which [leaks the label](papers.md#rbso-mrfo). Only under
    `protocol: paper`."""


class Reading(Spec):
    """What holds for each file, unless it or its row in a catalog says otherwise."""

    label: str = "label"
    """The catalog's column of classes."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of a table that a model was fitted on. Recordings need none."""
    channels: list[str] = []
    """As `--channel`."""
    source_rate: Hertz | None = None
    """As `--rate`."""
    rpm: Rpm | None = None
    """As `--rpm`."""
    bearing: Bearing | None = None
    """As `--bearing`."""


class Recordings(Reading):
    """The files of a catalog, or else those in a subfolder for each class."""

    catalog: Path | None = None
    """A [catalog](your-data.md#recordings). Without one, each subfolder is a class."""
    classes: dict[str, str] = {}
    """In place of both: each class's folder, as in `{ball: underhang/ball_fault}`."""
    test: Path | None = None
    """A catalog or a folder, which is the test set."""
    unit: str | None = None
    """The catalog's column of units, if it has another name."""
    ignore: list[str] = []
    """Columns of the catalog that the [audit](audit.md#units) must not take for units."""
    named_by_shaft_hz: bool = False
    """Each file's name is its shaft's speed in hertz."""
    rate: Hertz | None = None
    """What all are resampled to. By default [chosen from them](your-data.md#recordings)."""
    window: Samples | None = None
    """A window's samples. By default chosen too."""
    seconds: WindowSeconds | None = None
    """A window's length, in place of `window`."""
    overlap: Overlap = 0.0
    """The share of a window that the next one repeats."""
    first_seconds: float | None = Field(None, gt=0)
    """Takes only so much of each recording."""
    resample: bool = True
    """`false` takes each recording to be at `rate`, as some papers do. Its own rate then shows."""
    features: FeatureSets = []
    """[Sets of features](datasets.md#features). By default all that speed and geometry allow."""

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
    """In hertz."""
    window: Samples = 2048
    """In samples."""
    overlap: Overlap = 0.0
    """As for recordings."""
    bearings_per_class: int = Field(10, ge=1, le=1000)
    """There are four classes."""
    recordings_per_bearing: int = Field(3, ge=1, le=100)
    """Each is at another speed."""
    seconds: float = Field(3.0, gt=0, le=600)
    """Of each recording."""
    noise: float = Field(1.5, ge=0)
    """Its standard deviation."""
    seed: int = Field(0, ge=0)
    """Draws the bearings and the noise."""
    features: FeatureSets = []
    """As for recordings."""

    @model_validator(mode="after")
    def _holds_a_window(self) -> Self:
        if self.seconds * self.rate < self.window:
            raise ValueError("'seconds' is shorter than one window")
        return self


class Recipe(Spec):
    name: str = Field(pattern=NAME_PATTERN)
    """Names the dataset. By default the file's."""
    credit: str = ""
    """Kept with the dataset."""
    licence: str = ""
    """Kept with the dataset."""
    simulated: bool = False
    """Marks every score as on simulated data."""
    unit_name: str = "unit"
    """What a unit is, as in "on unseen bearings", without the s."""
    url: str | None = None
    """The folder to download the sources from, unless `--source` names one."""
    folder: Path = Path()
    """Where the sources are otherwise. By default beside the recipe, or its catalog."""
    subfolder: str | None = None
    """Is taken within `--source` if it is there, so that one folder serves several recipes."""
    allow_missing: bool = False
    """Missing recordings are always listed. They are left out only if this is `true`."""
    binary: str | None = None
    """The healthy class. All others become `faulty`."""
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
