"""A job's model as it is searched on one dataset: its input, its space and its cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from faultsearch.data.columns import Columns
from faultsearch.data.dataset import DatasetManifest
from faultsearch.data.splits import Split
from faultsearch.errors import InputError, suggest
from faultsearch.models import BASELINE, Model, Shape, load_model
from faultsearch.models.auto import Auto, Tailored
from faultsearch.models.model import Input
from faultsearch.optimizers.space import Choice, Dimension, Float, Int, Params, Space
from faultsearch.search.packs import PACK_WORK
from faultsearch.search.views import views_of
from faultsearch.serving.preprocessing import input_shape
from faultsearch.specs.job import Job, ModelSpec, Range, TrainingSpec, plain

# A rough CPU core. Only proportions matter, and they must not depend on the machine.
SECONDS_PER_BATCH = 3e-4
SECONDS_PER_MULTIPLY_ADD = 1e-10
# In batches' overheads: what each member adds to a stack's step, and what a full one takes.
STACKED_OVERHEAD, FULL_STACK = 0.15, 8


class Form(NamedTuple):
    """Models that take their rows in one form share them."""

    input: Input
    scaling: str
    steps: int
    paired: int = 0


@dataclass(frozen=True)
class Setup:
    """`name` is the one that loads the model. `values` are for what is not searched."""

    name: str
    model: type[Model]
    form: Form
    shape: Shape
    space: dict[str, Dimension]
    values: Params
    first: Sequence[Params] = ()
    defaults: int = 0

    @property
    def untuned(self) -> Params:
        """The model's own values, and the middle of the space where it has none."""
        middle = Space(self.space).decode(np.full(len(self.space), 0.5))
        return plain(self.first[0] if self.first else middle | self.values)

    def is_built_in(self, params: Params) -> bool:
        """Whether this is one of the model's own candidates, or the only one that there is."""
        is_fixed = all(len(each.every_value() or ((), ())) == 1 for each in self.space.values())
        own = (self.untuned, *map(plain, self.first))
        return is_fixed or any(plain(params).items() <= each.items() for each in own)

    def work(self, params: Params, split: Split, training: TrainingSpec) -> float:
        """Estimated core-seconds to evaluate a candidate, or infinity if the model does not say."""
        multiply_adds = self.model.multiply_adds(self.values | params, self.shape)
        if multiply_adds is None:
            return math.inf
        overhead = SECONDS_PER_BATCH * (STACKED_OVERHEAD if self.model.stack else 1)
        per_batch = overhead + SECONDS_PER_MULTIPLY_ADD * multiply_adds * training.batch_size
        return per_batch * _batches(split, training)

    def pack_work(self, split: Split, training: TrainingSpec) -> float:
        """The work of a full pack. A stack gains in every batch, however long it trains."""
        full_stack = FULL_STACK * SECONDS_PER_BATCH * _batches(split, training)
        return max(PACK_WORK, full_stack if self.model.stack else 0)


def _batches(split: Split, training: TrainingSpec) -> float:
    return training.epochs * sum(len(fold.train) for fold in split.folds) / training.batch_size


def set_up_models(
    job: Job, dataset: DatasetManifest, columns: Columns | None = None
) -> dict[str, Setup]:
    """The job's models and the baseline, by name. To check a job, `columns` is not needed."""
    if job.healthy is not None and job.healthy not in dataset.classes:
        raise InputError(
            f"No class is named '{job.healthy}'. {suggest(job.healthy, dataset.classes)}"
        )
    columns = columns or Columns(numbers=dataset.features)
    specs = {BASELINE: ModelSpec(name=BASELINE)} | {spec.name: spec for spec in job.models}
    return {name: _set_up(spec, job, dataset, columns) for name, spec in specs.items()}


def _set_up(spec: ModelSpec, job: Job, dataset: DatasetManifest, columns: Columns) -> Setup:
    model = load_model(spec.class_name)
    kind = spec.input or model.inputs[0]
    if kind not in model.inputs:
        raise InputError(f"The model '{spec.name}' does not take 'input: {kind}'.")
    if kind == "signal" and not dataset.windows:
        raise InputError(f"'{spec.name}' is to read signals, and {dataset.name} is a table.")
    if not getattr(model, "space", None):
        raise InputError(f"The model '{spec.name}' needs a 'space' with at least one parameter.")
    shape = input_shape(kind, model.reads_waveform, dataset, columns)
    own, paired = Tailored(dict(model.space), {}, [], 0), 0
    if issubclass(model, Auto):
        views, paired = views_of(dataset, columns)
        own, shape = (
            model.tailored(views, is_table=not dataset.windows),
            shape._replace(steps=shape.steps + paired * (paired - 1)),
        )
    space = {
        name: replace(each, values=plain(each.values)) if isinstance(each, Choice) else each
        for name, each in own.space.items()
    }
    Space(space)  # refuses a condition of the model's own that can never hold
    known = {**model.untuned, **own.space}
    for name in (spec.space | spec.untuned).keys() - known.keys():
        raise InputError(f"'{spec.name}' has no parameter '{name}'. {suggest(name, known)}")
    for name, given in spec.space.items():
        try:
            space[name] = (
                _range(given, known[name])
                if isinstance(given, Range)
                else _choice(given, known[name])
            )
            space[name] = replace(space[name], when=getattr(known[name], "when", {}))
        except InputError as error:
            raise InputError(f"The parameter '{name}' of '{spec.name}': {error}") from None
    narrowed = _reachable(space)
    for name in spec.space.keys() - narrowed.keys():
        needed = " and ".join(
            f"'{k}' is {' or '.join(map(str, v))}" for k, v in space[name].when.items()
        )
        raise InputError(
            f"The parameter '{name}' of '{spec.name}' counts only where {needed}, "
            "and the job's space rules that out."
        )
    space = narrowed
    allowed = [each in Space(space) for each in own.first]
    first, defaults = list(compress(own.first, allowed)), sum(allowed[: own.defaults])
    # Compressing the peaks of a waveform would add lines to its spectrum.
    form = Form(kind, "standard" if shape.rate else job.training.scaling, shape.steps, paired)
    values = model.untuned | own.values | spec.untuned
    return Setup(spec.class_name, model, form, shape, space, values, first, defaults)


def _reachable(space: dict[str, Dimension]) -> dict[str, Dimension]:
    """Without the conditions, and the parameters, that a narrower space has ruled out."""
    kept: dict[str, Dimension] = {}
    for name, dimension in space.items():
        when = {
            parent: [
                v for v in values if parent in kept and v in (kept[parent].every_value() or ())
            ]
            for parent, values in dimension.when.items()
        }
        if all(when.values()):
            kept[name] = replace(dimension, when=when)
    return kept


def _choice(given: list[Any], usual: object) -> Dimension:
    """Values of the kind that the model's own are."""
    kinds = (int,) if isinstance(usual, Int) else (int, float)
    for value in given if isinstance(usual, Int | Float) or type(usual) in (int, float) else ():
        if type(value) not in kinds:
            kind = "a whole number" if kinds == (int,) else "a number"
            raise InputError(f"{value!r} is not {kind}. Write several as [8, 16].")
    return Choice(plain(given))


def _range(given: Range, usual: object) -> Dimension:
    """A range of the kind and on the scale that the model's own has."""
    log = getattr(usual, "log", False) if given.log is None else given.log
    whole = isinstance(given.low + given.high, int)
    if isinstance(usual, Int) or (whole and not isinstance(usual, Float | float)):
        return Int(given.low, given.high, log)
    return Float(given.low, given.high, log)
