"""What the journal holds."""

import math
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from faultsearch.optimizers import Budget

UNTUNED = "untuned"
Status = Literal[
    "ok", "pruned", "over_limit", "diverged", "out_of_memory", "timed_out", "crashed", "failed"
]
State = Literal["finished", "stopped", "failed"]


class SearchId(NamedTuple):
    """A search, or a baseline if its optimizer is `untuned`."""

    model: str
    optimizer: str
    seed: int


class Curve(BaseModel):
    """One fold's losses, by epoch."""

    train: list[float] = []
    validation: list[float] = []


class Finalist(BaseModel):
    """A model's validation scores and its cost. `share` is its weight in the winner."""

    number: int | None = None
    params: dict[str, Any] = {}
    share: float = 1.0
    loss: float
    accuracy: float
    macro_f1: float
    size_bytes: int | None = None
    latency_ms: float | None = None


class Scored(BaseModel):
    """What a final fit leaves: files in the run's folder, and scores on the test set."""

    bundle: str
    bundle_bytes: int
    predictions: str
    predict_seconds_per_row: float
    metrics: dict[str, float | None]
    confusion: list[list[int]]
    # The same model after learning from the test rows too. No score is of this one.
    deployed: str | None = None
    # The winner itself, and then the candidates that it was blended from, if any.
    finalists: list[Finalist] = []
    importance: dict[str, float] = {}
    is_over_limit: bool = False
    # The file with what a network's last linear layer takes, for a sample of the test rows.
    embedding: str | None = None
    # The share of the test rows for which `predict` would say unknown. The scores are without that.
    unknown: float | None = None
    # Whether it has a candidate that the optimizer proposed, and not only built-in ones.
    is_tuned: bool | None = None


class Outcome(BaseModel):
    """How one candidate fared. `loss` is the mean over folds of the best validation loss."""

    status: Status
    loss: float | None = None
    epochs: int = 0
    curves: list[Curve] = []
    error: str | None = None
    started: float | None = None
    seconds: float = 0.0
    device: str | None = None
    worker: str | None = None
    scored: Scored | None = None

    @property
    def ended(self) -> float | None:
        return self.started and self.started + self.seconds


class Trial(BaseModel):
    """A finished candidate of a search or, if `final`, its winner trained to convergence."""

    kind: Literal["trial"] = "trial"
    search: SearchId
    number: int
    generation: int
    params: dict[str, Any]
    final: bool = False
    outcome: Outcome


class Started(BaseModel):
    """A driver took up the run, with this budget."""

    kind: Literal["started"] = "started"
    time: float
    driver: str
    trials: int | None
    generations: int | None
    planned: list[tuple[SearchId, int]]
    libraries: dict[str, str]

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


Record = Annotated[Trial | Started | Ended, Field(discriminator="kind")]
