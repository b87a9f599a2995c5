"""What every job has: optimizers, a budget, seeds and resources. Each task adds its own keys."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from faultsearch.optimizers import DEFAULT_OPTIMIZER, load_algorithm
from faultsearch.optimizers.budget import LARGEST_POPULATION, Budget, settle_sizes
from faultsearch.specs.files import NAME_PATTERN, Spec

# Set by a cluster that has GPUs to give, even while it has no node that shows one.
GPUS_VARIABLE = "FAULTSEARCH_GPUS_PER_TRIAL"
WORKERS_VARIABLE = "FAULTSEARCH_WORKERS"
MOST_TRIALS = 1_000_000
SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600}


def _seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    if parts := re.fullmatch(r"(\d+\.?\d*) ?([smh]?)", value.lower()):
        return float(parts[1]) * SECONDS_PER_UNIT[parts[2] or "s"]
    raise ValueError("Write a time as 90s, 30m or 1.5h")


Duration = Annotated[float, BeforeValidator(_seconds), Field(gt=0, le=30 * 86_400)]


class Named(Spec):
    """Written as a bare name where nothing else is to be said."""

    name: str
    """As registered, or `package.module:Name`."""

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, given: object) -> object:
        return {"name": given} if isinstance(given, str) else given


class OptimizerSpec(Named):
    settings: dict[str, Any] = {}
    """The [optimizer's](optimizers.md) own."""


def _split_names(given: object) -> object:
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else given


def _distinct(entries: list[Named]) -> list[Named]:
    names = [entry.name for entry in entries]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"'{twice}' is listed twice")
    return entries


N = TypeVar("N", bound=Named)
NamedList = Annotated[list[N], BeforeValidator(_split_names), AfterValidator(_distinct)]


class Job(Spec):
    # The keys that may differ when a run is taken up again. No finished trial depends on them.
    free_keys: ClassVar[set[str]] = {
        *("name", "time", "population", "trials", "generations", "seed", "repeats", "start"),
        *("workers", "gpus_per_trial", "trial_timeout", "resource_timeout", "report"),
    }

    task: str
    """`function` if the job has an `objective`, and else `classify`."""
    name: str = Field(pattern=NAME_PATTERN)
    """Names the run's folder. By default the file's."""
    optimizers: NamedList[OptimizerSpec] = Field(
        [OptimizerSpec(name=DEFAULT_OPTIMIZER)], min_length=1
    )
    """Names, or entries with the keys below."""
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
    """Every search runs with so many seeds."""
    start: list[dict[str, Any]] | str = []
    """Candidates to [begin with](jobs.md#where-a-search-starts), or an earlier run."""
    workers: int | None = Field(None, ge=0, le=100_000)
    """The most trials at once. By default as many as fit. With 0 they run in the calling
    process, without Ray."""
    gpus_per_trial: float | None = Field(None, ge=0, le=64)
    """A share of one [GPU](clusters.md#gpus), or for a function several. By default a classifier
    takes 1 if the cluster has GPUs, and a function none."""
    trial_timeout: Duration = 3600.0
    """A candidate's deadline, in seconds or as `1h`. A final fit's is `final_epochs / epochs` times
    as long."""
    resource_timeout: Duration = 900.0
    """How long the run waits when no trial can start."""
    report: bool = True
    """Whether the run ends by writing its [report](reports.md)."""

    @field_validator("start", mode="before")
    @classmethod
    def _from_one_candidate(cls, given: object) -> object:
        if isinstance(given, str | list) or given is None:
            return given or []
        if isinstance(given, dict):
            return [given]
        raise ValueError("Give parameters, a list of them, or the folder of an earlier run")

    @field_validator("gpus_per_trial")
    @classmethod
    def _is_a_share_or_whole(cls, gpus: float | None) -> float | None:
        if gpus and gpus > 1 and gpus % 1:
            raise ValueError("Several GPUs must be a whole number")
        return gpus

    @model_validator(mode="after")
    def _has_workable_sizes(self) -> Self:
        self.sizes()
        return self

    @classmethod
    def located(cls, values: dict[str, Any], folder: Path) -> dict[str, Any]:
        """A job file's values, with the paths among them starting at its folder."""
        if isinstance(start := values.get("start"), str) and "://" not in start:
            return values | {"start": str((folder / Path(start).expanduser()).resolve())}
        return values

    def sizes(self) -> tuple[int, Budget]:
        """The population and the budget of each search, with defaults filled in."""
        algorithms = [load_algorithm(each.name, each.settings) for each in self.optimizers]
        fewest = max(algorithm.fewest_generations for algorithm in algorithms)
        trials = self.trials or (math.inf if self.time and not self.generations else None)
        return settle_sizes(self.population, trials, self.generations, fewest)

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + self.repeats)

    @property
    def cpus(self) -> int:
        """For each trial."""
        return 1

    @property
    def most_at_once(self) -> int:
        """How many trials it could keep running."""
        return self.sizes()[0] * len(self.optimizers) * self.repeats

    @property
    def final_timeout(self) -> float:
        return self.trial_timeout

    @property
    def own_classes(self) -> list[str]:
        """The classes that are named as `package.module:Name`."""
        return [each.name for each in self.optimizers if ":" in each.name]

    def describe_loss(self, loss: float) -> str:
        """A loss in the user's terms."""
        return f"loss {loss:.4g}"


def trials_per_gpu(gpus_per_trial: float) -> float:
    """Under one where a trial takes several."""
    if gpus_per_trial > 1:
        return 1 / gpus_per_trial
    return int(1 / gpus_per_trial + 1e-9)  # the quotient can fall just short of a whole number
