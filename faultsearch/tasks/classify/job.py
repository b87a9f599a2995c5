"""The keys of a classification job: a dataset, models, a split and how to train."""

from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from faultsearch.errors import InputError
from faultsearch.models import DEFAULT_MODEL
from faultsearch.models.model import Input
from faultsearch.specs.files import YAML_SUFFIXES, dotted
from faultsearch.specs.job import Job, Named, NamedList
from faultsearch.specs.recipe import Recipe, load_recipe
from faultsearch.specs.space import Values
from faultsearch.specs.split import SplitSpec
from faultsearch.specs.training import Limits, Metric, TrainingSpec
from faultsearch.storage import open_folder
from faultsearch.tasks.classify.places import moved_with


class ModelSpec(Named):
    """With `model`, the name is only a label, so that one model can be listed in several forms."""

    model: str | None = None
    """The [model](models.md), if `name` is only a label."""
    input: Input | None = None
    """`features` or `signal`. By default the first that the model takes."""
    space: dict[str, Values] = {}
    """In place of the model's own: `{low: 1, high: 9}` is a range, on the model's scale unless
    `log` is given, and in steps if `step` is; a list is a choice; one value is fixed. Any untuned
    value can be searched, and a network's `lr`, `weight_decay` and `batch_size`."""
    untuned: dict[str, Any] = {}
    """In place of the model's own untuned values, which also hold where nothing is searched."""
    optimizers: list[str] | None = None
    """Which of the job's tune it: by default all. With `[]` it is trained once as it is."""

    @property
    def class_name(self) -> str:
        return self.model or self.name


class ClassifyJob(Job):
    free_keys: ClassVar = Job.free_keys | {"dataset", "recipe", "untuned", "refit"}

    task: str = "classify"
    dataset: str
    """A recipe, relative to the job; or the folder or URL of a prepared dataset."""
    recipe: dict[str, Any] = {}
    """Changes to that recipe, as in `{recordings: {overlap: 0.5}}`."""
    models: NamedList[ModelSpec] = Field([ModelSpec(name=DEFAULT_MODEL)], min_length=1)
    """Names, or entries with the keys below."""
    untuned: bool = False
    """Also train each model with its untuned values. An untuned `forest` is always there."""
    baseline_competes: bool | None = None
    """Whether that forest can be the chosen model. It can, unless the job has `auto`."""
    refit: bool = True
    """Whether each winner [learns from all rows](winner.md) after its test, for deployment."""
    limits: Limits = Limits()
    metric: Metric = "log_loss"
    """What validation judges by; or `accuracy`, `balanced_accuracy`, `macro_f1`, `auroc`."""
    healthy: str | None = None
    """The [healthy class](unknown.md#the-healthy-class). By default one with a plain name."""
    protocol: Literal["strict", "paper"] = "strict"
    """`paper` splits rows at random, and says so beside every score."""
    split: SplitSpec = SplitSpec()
    training: TrainingSpec = TrainingSpec()

    @model_validator(mode="after")
    def _lists_each_optimizer(self) -> Self:
        listed = [optimizer.name for optimizer in self.optimizers]
        for model in self.models:
            for name in set(model.optimizers or ()) - set(listed):
                raise ValueError(f"'{model.name}' asks for '{name}', which 'optimizers' lacks")
        return self

    @model_validator(mode="after")
    def _takes_one_gpu(self) -> Self:
        if (self.gpus_per_trial or 0) > 1:
            raise ValueError("A classifier trains on one GPU, so 'gpus_per_trial' is 1 at most")
        return self

    @classmethod
    def located(cls, values: dict[str, Any], folder: Path) -> dict[str, Any]:
        if isinstance(dataset := values.get("dataset"), str) and "://" not in dataset:
            stated = (folder / Path(dataset).expanduser()).resolve()
            values = values | {"dataset": moved_with(open_folder(folder), str(stated))}
        return super().located(values, folder)

    @property
    def cpus(self) -> int:
        return self.training.threads

    @property
    def most_at_once(self) -> int:
        searches = sum(
            len(self.optimizers if m.optimizers is None else m.optimizers) for m in self.models
        )
        return max(self.sizes()[0] * searches, len(self.models)) * self.repeats

    @property
    def final_timeout(self) -> float:
        return self.trial_timeout * max(1, self.training.final_epochs / self.training.epochs)

    @property
    def own_classes(self) -> list[str]:
        return [m.class_name for m in self.models if ":" in m.class_name] + super().own_classes

    @property
    def stops_early(self) -> bool:
        wanted = self.training.early_stopping
        return self.protocol != "paper" if wanted is None else wanted

    @property
    def has_rungs(self) -> bool:
        return self.stops_early if self.training.rungs is None else self.training.rungs

    @property
    def recipe_path(self) -> Path | None:
        """The recipe, unless the job names a dataset that is already prepared."""
        is_recipe = "://" not in self.dataset and self.dataset.lower().endswith(YAML_SUFFIXES)
        return Path(self.dataset) if is_recipe else None

    def load_recipe(self) -> Recipe | None:
        if self.recipe and not self.recipe_path:
            raise InputError("'recipe' changes a recipe, and this job's dataset is prepared.")
        return load_recipe(self.recipe_path, dotted(self.recipe)) if self.recipe_path else None
