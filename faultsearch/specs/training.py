"""How a job trains and judges classifiers, and how large or slow they may be."""

import math
from typing import Literal

from pydantic import Field

from faultsearch.specs.files import Spec

Metric = Literal["log_loss", "accuracy", "balanced_accuracy", "macro_f1", "auroc"]


class TrainingSpec(Spec):
    epochs: int = Field(6, ge=1, le=100_000)
    """For each candidate. With rungs, the promising ones then go on."""
    rungs: bool | None = None
    """Whether the promising candidates [train on](speed.md#rungs) up to convergence, in the
    [wider spaces](models.md#spaces). On, unless `early_stopping` is off."""
    batch_size: int = Field(128, ge=2)
    """An epoch's last batch is filled up from its first."""
    plateau: int = Field(3, ge=1)
    """Without rungs, the epochs without improvement that halve the learning rate."""
    early_stopping: bool | None = None
    """Stops weak candidates early, at rungs or by [pruning](speed.md#pruning). On, unless
    `protocol: paper`."""
    final_epochs: int = Field(300, ge=1, le=100_000)
    """The most epochs of a winner, and with rungs of any candidate."""
    final_plateau: int = Field(8, ge=1)
    """Their plateau."""
    final_patience: int = Field(25, ge=1)
    """Epochs without improvement that stop them."""
    scaling: Literal["robust", "standard", "minmax"] = "robust"
    """`robust` is median, half the interquartile range, then asinh; or `standard`, or `minmax`. A
    waveform is always `standard`."""
    threads: int = Field(1, ge=1, le=1024)
    """CPUs for each trial."""


class Limits(Spec):
    """On the exported ONNX file, and on its time for one row."""

    size_kb: float | None = Field(None, gt=0)
    """The most for the exported `model.onnx`. See [the trade-off](winner.md#size-and-latency)."""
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
