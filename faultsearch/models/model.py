"""What every model has, and the base of those that are fitted in one call."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, Self

import numpy as np

from faultsearch.arrays import Array
from faultsearch.errors import InputError
from faultsearch.optimizers.budget import DEFAULT_GENERATIONS
from faultsearch.optimizers.space import Dimension, Params

if TYPE_CHECKING:
    from faultsearch.models.stack import Stack

Input = Literal["features", "signal"]
Weights = dict[str, Array]
MOST_ROWS_AT_ONCE, MOST_VALUES_AT_ONCE = 1024, 1 << 18
ONNX_IR, ONNX_OPSETS = 8, {"": 17, "ai.onnx.ml": 3}


def rows_at_once(sizes: Sequence[int]) -> int:
    """How many rows of an input of these sizes go through a model together."""
    return max(1, min(MOST_ROWS_AT_ONCE, MOST_VALUES_AT_ONCE // math.prod(sizes[1:])))


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=float)
    return odds / odds.sum(axis=1, keepdims=True)


class Shape(NamedTuple):
    """A model maps (rows, steps, channels) to (rows, classes). A feature is a one-channel step."""

    steps: int
    channels: int
    classes: int
    rate: float = 0.0  # in hertz, if each step is one sample


class DataFacts(NamedTuple):
    """What a model may know of a dataset. `width` counts the categories' flags too."""

    numbers: list[str]
    width: int
    rows: int
    is_table: bool


class Tailored(NamedTuple):
    """A model's search on one dataset."""

    space: Mapping[str, Dimension]
    # Given to every candidate, besides its own parameters.
    values: Params
    # The candidates that every search begins with.
    first: Sequence[Params] = ()
    # Those of them whose mean is the winner, unless validation clearly prefers another ensemble.
    defaults: Sequence[Params] = ()
    # How many of the first columns are also taken in pairs.
    paired: int = 0


class JobDefaults(NamedTuple):
    """What a model prefers where the job does not say."""

    generations: int = DEFAULT_GENERATIONS
    # The share of the job's `time` for the final fit.
    final_share: float = 1 / 4
    # Whether a small dataset is cross-validated, however many groups it has.
    cross_validates: bool = False
    baseline_competes: bool = True


class Model(ABC):
    """A classifier, built from one candidate's parameters."""

    space: ClassVar[Mapping[str, Dimension]]
    untuned: ClassVar[Params] = {}
    inputs: ClassVar[tuple[Input, ...]] = ("features", "signal")
    # Whether a signal comes sample by sample and only standardised, or else folded into 32 steps.
    reads_waveform: ClassVar[bool] = False
    # The extra of this package that it needs, and a module of that.
    extra: ClassVar[tuple[str, str] | None] = None
    # If not, its probabilities are weighted when its loss is taken, to compare with other models'.
    uses_class_weights: ClassVar[bool] = True
    # What trains several small candidates as one, if anything does.
    stack: ClassVar["type[Stack] | None"] = None
    # The time that a batch takes besides its arithmetic, in that of the `mlp`.
    batch_overhead: ClassVar[float] = 1
    # The class that trains models of its kind, by name, and the parameters that that class reads.
    trainer_name: ClassVar[str]
    training_space: ClassVar[Mapping[str, Dimension]] = {}
    job_defaults: ClassVar[JobDefaults] = JobDefaults()

    def __init__(self, params: Params, shape: Shape) -> None:
        super().__init__()
        self.params = params
        self.shape = shape

    @classmethod
    def multiply_adds(cls, params: Params, shape: Shape) -> float | None:
        """The rough cost of one row, by which candidates are ordered and grouped, if known."""
        return None

    @classmethod
    def tailored(cls, data: DataFacts) -> Tailored:
        return Tailored(cls.space, {})

    @classmethod
    def can_pause(cls) -> bool:
        """Whether its first epochs are the same however many follow, as rungs need."""
        return False

    @classmethod
    def for_rungs(cls, kind: Input, batch_size: int) -> Tailored:
        """What a search with rungs adds to its space or widens, and the untuned values of those."""
        return Tailored({}, {})

    @classmethod
    def finalists(cls, ranked: Sequence[Params], defaults: Sequence[Params]) -> list[int]:
        """The places, among a search's candidates from the best down, of those in the final fit."""
        return [0]

    @classmethod
    def training_defaults(cls, batch_size: int) -> Params:
        """What holds for the parameters of `training_space` where nothing sets them."""
        return {}

    def columns_used(self) -> Sequence[int]:
        return range(self.shape.steps)

    def last_hidden(self, x: Array) -> Array | None:
        """For each row, the input of its last linear layer, if it has one."""
        return None

    @abstractmethod
    def probabilities(self, x: Array) -> Array:
        """A probability for each row and class."""

    @abstractmethod
    def weights(self) -> Weights:
        """All that was learned, as plain arrays."""

    @abstractmethod
    def with_weights(self, weights: Weights) -> Self:
        """Takes back what `weights` gave."""

    def to_onnx(self) -> bytes:
        """A graph from `x`, as `probabilities` takes it, to the probabilities in float32."""
        raise InputError(f"{type(self).__name__} has no 'to_onnx' method, which export needs.")


class Estimator(Model):
    """A model without epochs. It keeps what it learns in `learned`."""

    trainer_name = "faultsearch.training.estimators:EstimatorTrainer"
    learned: Weights

    @abstractmethod
    def fit(self, x: Array, y: Array, class_weights: Array, seed: int) -> None:
        """Fills `learned` from rows and their class numbers."""

    def weights(self) -> Weights:
        return self.learned

    def with_weights(self, weights: Weights) -> Self:
        self.learned = weights
        return self
