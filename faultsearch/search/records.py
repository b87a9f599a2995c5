"""The journal's records. A field that an earlier format lacks has a default or an alias."""

import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AliasChoices, BaseModel, Field

from faultsearch.optimizers import Budget

UNTUNED = "untuned"
# `interrupted` is never recorded: the clock ended the search, and the candidate is still to do.
Status = Literal[
    "ok",
    "paused",
    "pruned",
    "over_limit",
    "diverged",
    "out_of_memory",
    "timed_out",
    "crashed",
    "failed",
    "interrupted",
]
FAILURES: tuple[Status, ...] = ("diverged", "out_of_memory", "timed_out", "crashed", "failed")
# Those of a trial that can be a search's best.
RESULTS: tuple[Status, ...] = ("ok", "paused")
ENDINGS = {
    "ok": "finished",
    "paused": "is paused",
    "pruned": "was pruned",
    "over_limit": "is over a limit",
    "diverged": "diverged: its loss was not finite",
    "out_of_memory": "ran out of memory",
    "timed_out": "timed out",
    "crashed": "crashed",
    "failed": "failed",
}
State = Literal["finished", "stopped", "failed"]
# One stretch of a trial's training: the trial's number, and the rung that it runs up to, or 0.
Leg = tuple[int, int]


class SearchId(NamedTuple):
    """A search, or a baseline if its optimizer is `untuned`."""

    model: str
    optimizer: str
    seed: int

    def __str__(self) -> str:
        return f"{self.model} ({self.optimizer}, seed {self.seed})"


class Curve(BaseModel):
    """One fold's losses by epoch, and any other numbers that were reported with them."""

    train: list[float] | None = None
    validation: list[float]
    values: dict[str, list[float | None]] | None = None


class Outcome(BaseModel):
    """The result of evaluating one candidate. A lower `loss` is better."""

    status: Status
    loss: float | None = None
    values: dict[str, float | None] | None = None
    epochs: int = 0
    curves: list[Curve] = []
    error: str | None = None
    started: float | None = None
    seconds: float = 0.0
    device: str | None = None
    worker: str | None = None
    # Whatever else the task keeps. The engine does not look into it.
    payload: dict[str, Any] | None = Field(None, validation_alias=AliasChoices("payload", "scored"))
    # The searched parameters that nothing read.
    unread: list[str] | None = None
    # A failure that says nothing about the candidate, which therefore runs again.
    is_machine_fault: bool | None = None
    # A final fit that the clock did not let finish.
    is_cut_short: bool | None = None
    # The file in the run with what it printed and its traceback, and its place in that file.
    log: tuple[str, int] | None = None
    # The file in the run with what it kept.
    state_file: str | None = None
    # The file that it can go on from, and the steps that this holds. The file is only a cache.
    checkpoint_file: str | None = None
    checkpoint_steps: int | None = None
    # The contents of those three, on their way from the worker to the store.
    output: str = Field("", exclude=True, repr=False)
    state: bytes | None = Field(None, exclude=True, repr=False)
    checkpoint: bytes | None = Field(None, exclude=True, repr=False)

    @property
    def ended(self) -> float | None:
        return self.started and self.started + self.seconds

    def describe(self) -> str:
        return ENDINGS[self.status] + (f": {self.error}" if self.error else ".")


class Trial(BaseModel):
    """A finished candidate of a search or, if `final`, the final fit that follows the search."""

    kind: Literal["trial"] = "trial"
    search: SearchId
    number: int
    generation: int
    params: dict[str, Any]
    final: bool = False
    outcome: Outcome
    # The rung that it was to reach. A trial has a record for each, with all its curves until then.
    steps: int | None = None
    # A hash of the candidates that a final fit, or the stack that trained this one, was given.
    inputs: str | None = None
    # The optimizer of the search that evaluated it, if that was another one.
    shared_from: str | None = None

    @property
    def leg(self) -> Leg:
        return self.number, self.steps or 0

    @property
    def title(self) -> str:
        return f"{'The final fit' if self.final else f'Trial {self.number}'} of {self.search}"


class Started(BaseModel):
    """A driver took up the run, with this budget."""

    kind: Literal["started"] = "started"
    time: float
    driver: str
    trials: int | None = None
    generations: int | None = None
    time_limit: float | None = None
    planned: list[tuple[SearchId, int]]
    libraries: dict[str, str]
    # The searches that begin a new stage here, each with its failed trials that are to run again.
    restarts: list[tuple[SearchId, list[int]]] = []

    @property
    def budget(self) -> Budget:
        """With neither trials nor generations, only time bounds the run."""
        return Budget(self.trials or (None if self.generations else math.inf), self.generations)


class Ended(BaseModel):
    """That driver is done. One that was killed leaves no such record."""

    kind: Literal["ended"] = "ended"
    time: float
    state: State
    error: str | None = None
    # Set for a run that has failed with no work left, so that its other searches' results stand.
    is_complete: bool | None = None


class Logged(BaseModel):
    """A line of the driver's log."""

    kind: Literal["logged"] = "logged"
    time: float
    text: str


Record = Annotated[Trial | Started | Ended | Logged, Field(discriminator="kind")]


def best_of(trials: Iterable[Trial]) -> Trial | None:
    """The complete or paused trial with the lowest loss, and the earliest of equals."""
    return min((each for each in trials if each.outcome.status in RESULTS), key=rank, default=None)


def rank(trial: Trial) -> tuple[float, int]:
    return math.inf if trial.outcome.loss is None else trial.outcome.loss, trial.number
