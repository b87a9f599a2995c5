"""Resolves a job's models against a dataset: their inputs, spaces and first candidates."""

from collections.abc import Mapping
from dataclasses import replace

from faultsearch.data.columns import Columns
from faultsearch.data.dataset import DatasetManifest
from faultsearch.errors import InputError, suggest
from faultsearch.models import BASELINE, load_model
from faultsearch.models.model import DataFacts, Tailored
from faultsearch.models.pairs import added_columns
from faultsearch.optimizers.space import Choice, Dimension, Space
from faultsearch.serving.preprocessing import input_shape
from faultsearch.specs.space import dimension_of, plain
from faultsearch.tasks.classify.job import ClassifyJob, ModelSpec
from faultsearch.training.resolved import InputSpec, ResolvedModel


def resolve_models(
    job: ClassifyJob, dataset: DatasetManifest, columns: Columns | None = None
) -> dict[str, ResolvedModel]:
    """The job's models and the baseline, by name. To check a job, `columns` is not needed."""
    if job.healthy is not None and job.healthy not in dataset.classes:
        raise InputError(
            f"No class is named '{job.healthy}'. {suggest(job.healthy, dataset.classes)}"
        )
    columns = columns or Columns(numbers=dataset.features)
    specs = {BASELINE: ModelSpec(name=BASELINE)} | {spec.name: spec for spec in job.models}
    return {name: _resolve(spec, job, dataset, columns) for name, spec in specs.items()}


def _resolve(
    spec: ModelSpec, job: ClassifyJob, dataset: DatasetManifest, columns: Columns
) -> ResolvedModel:
    model = load_model(spec.class_name)
    kind = spec.input or model.inputs[0]
    if kind not in model.inputs:
        raise InputError(f"The model '{spec.name}' does not take 'input: {kind}'.")
    if kind == "signal" and not dataset.windows:
        raise InputError(f"'{spec.name}' is to read signals, and {dataset.name} is a table.")
    if not getattr(model, "space", None):
        raise InputError(f"The model '{spec.name}' needs a 'space' with at least one parameter.")
    shape = input_shape(kind, model.reads_waveform, dataset, columns)
    own = model.tailored(
        DataFacts(columns.numbers, columns.width, dataset.rows, not dataset.windows)
    )
    shape = shape._replace(steps=shape.steps + added_columns(own.paired))
    wide = model.for_rungs(kind, job.training.batch_size) if job.has_rungs else Tailored({}, {})
    space = Space(
        _dimensions(spec, own.space, wide.space, {**model.training_space, **model.untuned})
    )
    first, defaults = ([c for c in each if c in space] for each in (own.first, own.defaults))
    # Compressing the peaks of a waveform would add lines to its spectrum.
    scaling = "standard" if shape.rate else job.training.scaling
    values, given = (
        model.untuned | wide.values | own.values | spec.untuned,
        InputSpec(kind, scaling, shape.steps, own.paired),
    )
    return ResolvedModel(spec.class_name, model, given, shape, space, values, first, defaults)


def _dimensions(
    spec: ModelSpec,
    own: Mapping[str, Dimension],
    wide: Mapping[str, Dimension],
    others: Mapping[str, object],
) -> dict[str, Dimension]:
    """The model's own and the `wide` ones, with the job's in their place.

    `others` may be searched too. A job's range has the same scale with rungs as without.
    """
    space = {
        name: replace(each, values=plain(each.values)) if isinstance(each, Choice) else each
        for name, each in {**own, **wide}.items()
    }
    Space(space)  # refuses a condition of the model's own that can never hold
    known = {**others, **own}
    for name in (spec.space | spec.untuned).keys() - known.keys():
        raise InputError(f"'{spec.name}' has no parameter '{name}'. {suggest(name, known)}")
    for name, given in spec.space.items():
        try:
            space[name] = dimension_of(given, known[name])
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
    return narrowed


def _reachable(space: dict[str, Dimension]) -> dict[str, Dimension]:
    """Without the conditions, and the parameters, that a narrower space has ruled out."""
    kept: dict[str, Dimension] = {}
    for name, dimension in space.items():
        when = {
            parent: [v for v in values if parent in kept and v in kept[parent].every_value()]
            for parent, values in dimension.when.items()
        }
        if all(when.values()):
            kept[name] = replace(dimension, when=when)
    return kept
