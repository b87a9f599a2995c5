"""A job says what to search: a dataset, models, optimizers and a budget."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from faultsearch.errors import InputError
from faultsearch.models import AUTO
from faultsearch.models.model import Input
from faultsearch.optimizers import DEFAULT_OPTIMIZER, load_algorithm
from faultsearch.optimizers.budget import (
    DEFAULT_POPULATION,
    LARGEST_POPULATION,
    Budget,
    settle_sizes,
)
from faultsearch.specs.files import NAME_PATTERN, YAML_SUFFIXES, Spec, dotted, override
from faultsearch.specs.recipe import Recipe, load_recipe
from faultsearch.validation import validate

# Set by a cluster that has GPUs to give, even while it has no node that shows one.
GPUS_VARIABLE = "FAULTSEARCH_GPUS_PER_TRIAL"
MOST_TRIALS = 1_000_000
AUTO_GENERATIONS = 3
SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600}


def _seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    if parts := re.fullmatch(r"(\d+\.?\d*) ?([smh]?)", value.lower()):
        return float(parts[1]) * SECONDS_PER_UNIT[parts[2] or "s"]
    raise ValueError("Write a time as 90s, 30m or 1.5h")


Duration = Annotated[float, BeforeValidator(_seconds), Field(gt=0, le=30 * 86_400)]
Metric = Literal["log_loss", "accuracy", "balanced_accuracy", "macro_f1", "auroc"]


class Range(Spec):
    low: int | float
    high: int | float
    log: bool | None = None


Values = Annotated[
    Annotated[Range, Tag("range")] | Annotated[list[Any], Tag("choices")],
    Discriminator(lambda given: "choices" if isinstance(given, list) else "range"),
    BeforeValidator(lambda given: given if isinstance(given, dict | Range | list) else [given]),
]


class Named(Spec):
    """Written as a bare name where nothing else is to be said."""

    name: str
    """As registered, or `package.module:Name`."""

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, given: object) -> object:
        return {"name": given} if isinstance(given, str) else given


class ModelSpec(Named):
    """With `model`, the name is only a label, so that one model can be listed in several forms."""

    model: str | None = None
    """The [model](models.md), if `name` is only a label."""
    input: Input | None = None
    """`features` or `signal`. By default the first that the model takes."""
    space: dict[str, Values] = {}
    """In place of the model's own: `{low: 1, high: 9}` is a range, on the model's scale unless
    `log` is given; a list is a choice; one value is fixed. Any untuned value can be searched."""
    untuned: dict[str, Any] = {}
    """In place of the model's own untuned values, which also hold where nothing is searched."""
    optimizers: list[str] | None = None
    """Which of the job's tune it: by default all. With `[]` it is trained once as it is."""

    @property
    def class_name(self) -> str:
        return self.model or self.name


class OptimizerSpec(Named):
    settings: dict[str, Any] = {}
    """The [optimizer's](optimizers.md) own."""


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


class TrainingSpec(Spec):
    epochs: int = Field(6, ge=1, le=100_000)
    """For each candidate."""
    batch_size: int = Field(128, ge=2)
    """An epoch's last batch is filled up from its first."""
    plateau: int = Field(3, ge=1)
    """Epochs without improvement that halve the learning rate."""
    early_stopping: bool | None = None
    """Stops weak candidates [early](speed.md#early-stopping). On, unless `protocol: paper`."""
    final_epochs: int = Field(300, ge=1, le=100_000)
    """A winner's most epochs."""
    final_plateau: int = Field(8, ge=1)
    """A winner's plateau."""
    final_patience: int = Field(25, ge=1)
    """Epochs without improvement that stop a winner."""
    scaling: Literal["robust", "standard", "minmax"] = "robust"
    """`robust` is median, half the interquartile range, then asinh; or `standard`, or `minmax`. A
    waveform is always `standard`."""
    threads: int = Field(1, ge=1, le=1024)
    """CPUs for each trial."""


class Limits(Spec):
    """On the exported ONNX file, and on its time for one row."""

    size_kb: float | None = Field(None, gt=0)
    """The most for the exported `model.onnx`. See [the trade-off](auto.md#size-and-latency)."""
    latency_ms: float | None = Field(None, gt=0)
    """The most for one row, on one thread of a worker."""

    def __bool__(self) -> bool:
        return bool(self.size_kb or self.latency_ms)

    def excess(self, size_bytes: int, latency_ms: float) -> str:
        """Empty for a model that is within them."""
        found = {"size_kb": size_bytes / 1000, "latency_ms": latency_ms}
        return " ".join(
            f"Its {name} of {value:.3g} is over the limit of {limit:g}."
            for name, value in found.items()
            if value > (limit := getattr(self, name) or math.inf)
        )


def _has_auto(models: Sequence[ModelSpec]) -> bool:
    return any(model.class_name == AUTO for model in models)


class Job(Spec):
    name: str = Field(pattern=NAME_PATTERN)
    """Names the run's folder. By default the file's."""
    dataset: str
    """A recipe, relative to the job; or the folder or URL of a prepared dataset."""
    recipe: dict[str, Any] = {}
    """Changes to that recipe, as in `{recordings: {overlap: 0.5}}`."""
    models: list[ModelSpec] = Field([ModelSpec(name=AUTO)], min_length=1)
    """Names, or entries with the keys below."""
    optimizers: list[OptimizerSpec] = Field([OptimizerSpec(name=DEFAULT_OPTIMIZER)], min_length=1)
    """Names, or entries with the keys below."""
    untuned: bool = False
    """Also train each model with its untuned values. An untuned `forest` is always there."""
    # `auto` has weighed a forest already, and with more care than one validation loss does.
    baseline_competes: bool = Field(
        default_factory=lambda job: not _has_auto(job.get("models", ()))
    )
    """Whether that forest can be the chosen model. It can, unless the job has `auto`."""
    limits: Limits = Limits()
    metric: Metric = "log_loss"
    """What validation judges by; or `accuracy`, `balanced_accuracy`, `macro_f1`, `auroc`."""
    healthy: str | None = None
    """The [healthy class](unknown.md#the-healthy-class). By default one with a plain name."""
    time: Duration | None = None
    """A [bound on the command](jobs.md#time), as in `5m`."""
    population: int | None = Field(None, ge=1, le=LARGEST_POPULATION)
    """Candidates in a generation. By default 14, or half of `trials` if that is less."""
    trials: int | None = Field(None, ge=1, le=MOST_TRIALS)
    """Distinct candidates for each search. By default 12 x `population`, or 3 x for `auto` alone. A
    swarm needs two generations."""
    generations: int | None = Field(None, ge=1, le=MOST_TRIALS)
    """In place of `trials`, as papers count: repeats then use up the budget."""
    seed: int = Field(0, ge=0)
    """The first seed."""
    repeats: int = Field(1, ge=1, le=1000)
    """Every search runs with so many seeds, on one split."""
    protocol: Literal["strict", "paper"] = "strict"
    """`paper` splits rows at random, and says so beside every score."""
    split: SplitSpec = SplitSpec()
    training: TrainingSpec = TrainingSpec()
    workers: int | None = Field(None, ge=1, le=100_000)
    """The most trials at once. By default as many as fit."""
    gpus_per_trial: float | None = Field(None, ge=0, le=1)
    """By default 1 if the cluster has [GPUs](clusters.md#gpus), else 0."""
    trial_timeout: Duration = 3600.0
    """A candidate's deadline, in seconds or as `1h`. A final fit's is `final_epochs / epochs` times
    as long."""
    resource_timeout: Duration = 900.0
    """How long the run waits when no trial can start."""
    report: bool = True
    """Whether the run ends by writing its [report](reports.md)."""

    @field_validator("models", "optimizers", mode="before")
    @classmethod
    def _from_one_or_several(cls, given: object) -> object:
        return [name.strip() for name in given.split(",")] if isinstance(given, str) else given

    @field_validator("models", "optimizers")
    @classmethod
    def _are_distinct(cls, entries: list[Named]) -> list[Named]:
        names = [entry.name for entry in entries]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"'{twice}' is listed twice")
        return entries

    @model_validator(mode="after")
    def _has_workable_sizes(self) -> Self:
        self.sizes()
        return self

    @model_validator(mode="after")
    def _lists_each_optimizer(self) -> Self:
        listed = [optimizer.name for optimizer in self.optimizers]
        for model in self.models:
            for name in set(model.optimizers or ()) - set(listed):
                raise ValueError(f"'{model.name}' asks for '{name}', which 'optimizers' lacks")
        return self

    @property
    def searches(self) -> list[tuple[ModelSpec, OptimizerSpec]]:
        return [
            (model, optimizer)
            for model in self.models
            for optimizer in self.optimizers
            if model.optimizers is None or optimizer.name in model.optimizers
        ]

    def sizes(self) -> tuple[int, Budget]:
        """The population and the budget of each search, with defaults filled in."""
        algorithms = [load_algorithm(each.name, each.settings) for each in self.optimizers]
        fewest = max(algorithm.fewest_generations for algorithm in algorithms)
        trials = self.trials or (math.inf if self.time and not self.generations else None)
        if not (trials or self.generations) and _has_auto(self.models) and len(self.models) == 1:
            trials = AUTO_GENERATIONS * (self.population or DEFAULT_POPULATION)
        return settle_sizes(self.population, trials, self.generations, fewest)

    @property
    def has_auto(self) -> bool:
        return _has_auto(self.models)

    @property
    def stops_early(self) -> bool:
        wanted = self.training.early_stopping
        return self.protocol != "paper" if wanted is None else wanted

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + self.repeats)

    @property
    def own_classes(self) -> list[str]:
        """The models and optimizers that are named as `package.module:Name`."""
        names = [each.class_name for each in self.models] + [each.name for each in self.optimizers]
        return [name for name in names if ":" in name]

    @property
    def recipe_path(self) -> Path | None:
        """The recipe, unless the job names a dataset that is already prepared."""
        is_recipe = "://" not in self.dataset and self.dataset.lower().endswith(YAML_SUFFIXES)
        return Path(self.dataset) if is_recipe else None

    def load_recipe(self) -> Recipe | None:
        if self.recipe and not self.recipe_path:
            raise InputError("'recipe' changes a recipe, and this job's dataset is prepared.")
        return load_recipe(self.recipe_path, dotted(self.recipe)) if self.recipe_path else None


def trials_per_gpu(gpus_per_trial: float) -> int:
    return int(1 / gpus_per_trial + 1e-9)  # the quotient can fall just short of a whole number


def build_job(values: dict[str, Any], layers: Sequence[Mapping[str, Any]], origin: str) -> Job:
    """Each layer of changes is set over those before it."""
    for changes in layers:
        # A budget replaces an earlier one, in whichever unit that is.
        if changes.keys() & {"trials", "generations"}:
            values |= {"trials": None, "generations": None}
        for key in ("models", "optimizers"):
            if isinstance(entries := values.get(key), list):
                values[key] = [{"name": e} if isinstance(e, str) else e for e in entries]
        override(values, changes)
    if values.get("gpus_per_trial") is None:
        values["gpus_per_trial"] = os.environ.get(GPUS_VARIABLE) or None
    return validate(Job, values, origin)


def plain(value: Any) -> Any:
    """A parameter's value as it comes back from the journal: tuples, for one, are lists."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError):
        raise InputError(f"A choice must be text, a number or a list of them: {value!r}.") from None
