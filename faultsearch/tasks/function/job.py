"""The keys of a job that searches a function's parameters."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from faultsearch.errors import InputError
from faultsearch.optimizers.space import Int, Space
from faultsearch.search.rungs import rungs_for
from faultsearch.specs.job import Job
from faultsearch.specs.space import Values, dimension_of

# A loss after one step says little more than how a candidate was initialised.
FEWEST_STEPS, FIRST_RUNG_SHARE = 2, 1 / 20


class FunctionJob(Job):
    # The function is known by its code, wherever that is imported from.
    free_keys: ClassVar = Job.free_keys | {"objective", "space", "objects", "cpus_per_trial"}

    task: str = "function"
    objective: str = Field(pattern=r"^[\w.]+:\S+$")
    """The function, as `package.module:name`."""
    space: dict[str, Values] = Field(min_length=1)
    """Each parameter's [values](optimize.md#the-space)."""
    objects: list[str] = Field(default_factory=list)
    """Set by `fs.optimize`: the parameters whose choices are objects, which no file holds."""
    steps: int | None = Field(None, ge=1, le=10_000_000)
    """The most [steps](optimize.md#steps) that a candidate trains for."""
    metric: str | None = Field(None, min_length=1)
    """Which of its numbers counts. By default `loss`, or `score` with `mode: max`."""
    mode: Literal["min", "max"] = "min"
    """`min` if lower is better, or `max`."""
    early_stopping: bool = True
    """Whether weak candidates [stop early](optimize.md#steps). If not, each runs all its steps."""
    cpus_per_trial: int = Field(1, ge=1, le=1024)
    """CPUs for each trial, and the threads of the libraries in it."""

    @model_validator(mode="after")
    def _has_a_workable_space(self) -> Self:
        self.search_space()
        return self

    def search_space(self) -> Space:
        dimensions = {}
        for name, given in self.space.items():
            try:
                dimensions[name] = each = dimension_of(given)
                if isinstance(each, Int) and (each.low, each.high, each.step) == (0, 1, None):
                    raise InputError("Write 0.0 and 1.0 for a real number, or [0, 1] for a choice.")
            except InputError as error:
                raise InputError(f"The parameter '{name}': {error}") from None
        return Space(dimensions)

    @property
    def rungs(self) -> tuple[int, ...]:
        if not (self.steps and self.early_stopping):
            return ()
        return rungs_for(max(FEWEST_STEPS, round(self.steps * FIRST_RUNG_SHARE)), self.steps)

    @property
    def metric_name(self) -> str:
        return self.metric or ("loss" if self.mode == "min" else "score")

    @property
    def sign(self) -> int:
        """From the metric to the loss, and back."""
        return 1 if self.mode == "min" else -1

    @property
    def cpus(self) -> int:
        return self.cpus_per_trial

    def describe_loss(self, loss: float) -> str:
        return f"{self.metric_name} {self.sign * loss:.4g}"
