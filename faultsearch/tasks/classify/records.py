"""The payload of a classifier's final fit in the journal."""

from typing import Any

from pydantic import BaseModel


class Finalist(BaseModel):
    """A model's validation scores and its cost. `share` is its weight in the ensemble."""

    number: int | None = None
    params: dict[str, Any] = {}
    share: float = 1.0
    loss: float
    accuracy: float
    macro_f1: float
    size_bytes: int | None = None
    latency_ms: float | None = None

    @property
    def family(self) -> str | None:
        """Its kind, in an ensemble of several kinds."""
        return self.params.get("family")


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
    # The winner itself, and then the candidates that its ensemble was selected from, if any.
    finalists: list[Finalist] = []
    importance: dict[str, float] = {}
    is_over_limit: bool = False
    # The file with what a network's last linear layer takes, for a sample of the test rows.
    embedding: str | None = None
    # The share of the test rows for which `predict` would say unknown. The scores are without that.
    unknown: float | None = None
    # Whether it has a candidate that the optimizer proposed, and not only built-in ones.
    is_tuned: bool | None = None
