"""The calls that take a user's own data."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, cast

from faultsearch.api.options import Start, local_path, open_store, start_value
from faultsearch.data import prepare as preparing
from faultsearch.data.dataset import Dataset
from faultsearch.data.options import Data, DataOptions, as_file, as_list
from faultsearch.driver.execution import execute
from faultsearch.driver.job_files import build_job
from faultsearch.driver.opening import require_room
from faultsearch.errors import InputError
from faultsearch.messages import messages
from faultsearch.registry import allow_imports_from
from faultsearch.specs.files import YAML_SUFFIXES
from faultsearch.specs.recipe import Recipe, load_recipe
from faultsearch.specs.split import SplitSpec
from faultsearch.storage import Folder, Location, open_folder
from faultsearch.tasks.classify.inspection import Inspection
from faultsearch.tasks.classify.run import ClassifyRun
from faultsearch.tasks.classify.task import ClassifyTask


def fit(
    data: Data,
    *,
    out: Location,
    test: Data | None = None,
    healthy: str | int | None = None,
    metric: str | None = None,
    repeats: int | None = None,
    model: str | Sequence[str] | None = None,
    optimizer: str | Sequence[str] | None = None,
    trials: int | None = None,
    population: int | None = None,
    time: str | float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    start: Start = None,
    retry: bool = False,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
    **options: Any,
) -> ClassifyRun:
    """Finds the best classifier for a table, a folder of recordings or a catalog.

    `options` say how to read it, as the command's do: `label`, `unit`, `drop`, `feature`, `order`,
    `decimal`, `rate`, `rpm`, `bearing`, `channel`, `window` and `hold_out`.
    """
    given, folder = DataOptions.of(**options), open_folder(out)
    if isinstance(healthy, bool):  # a DataFrame's truth values are stored in lower case
        healthy = str(healthy) if isinstance(data, str | os.PathLike) else str(healthy).lower()
    values = {
        "models": list(dict.fromkeys(as_list(model))) or None,
        "baseline_competes": False,
        "start": start_value(start),
        "optimizers": as_list(optimizer) or None,
        "split": {"hold_out": given.hold_out},
        **{"healthy": healthy, "metric": metric, "repeats": repeats, "seed": seed},
        **{"trials": trials, "population": population, "time": time, "workers": workers},
    }
    values = {name: value for name, value in values.items() if value is not None}
    allow_imports_from(Path())
    with messages(quiet), _recipe_for(data, test, given) as recipe:
        job = build_job(values | {"name": recipe.name, "dataset": ""}, [set or {}], "The options")
        require_room(folder, ["datasets"])
        if recipe.recordings and not recipe.recordings.catalog:
            _refuse_a_run_among_classes(folder, recipe.folder)
        return cast(
            ClassifyRun, execute(ClassifyTask(job, folder, recipe=recipe), folder, quiet, retry)
        )


def inspect(
    data: Data, *, test: Data | None = None, source: Location | None = None, **options: Any
) -> Inspection:
    """The classes, the statistics and the leakage audit of a recipe, or of what `fit` takes."""
    given = DataOptions.of(**options)
    is_recipe = isinstance(data, str | os.PathLike) and Path(data).suffix.lower() in YAML_SUFFIXES
    if is_recipe and (test is not None or given != DataOptions(hold_out=given.hold_out)):
        raise InputError("A recipe says by itself how its data is read. Leave those options out.")
    described = (
        nullcontext(load_recipe(Path(str(data)))) if is_recipe else _recipe_for(data, test, given)
    )
    with messages(quiet=True), described as recipe, tempfile.TemporaryDirectory() as scratch:
        dataset = preparing.prepare(recipe, local_path(source), open_folder(scratch))
        return Inspection.of(dataset, SplitSpec(hold_out=given.hold_out))


def prepare(
    recipe: Location,
    *,
    source: Location | None = None,
    store: Location | None = None,
    rebuild: bool = False,
    quiet: bool = False,
) -> Dataset:
    """Turns a recipe's sources into Parquet shards in the store, unless they are there already."""
    with messages(quiet):
        spec = load_recipe(Path(recipe))
        return preparing.prepare(spec, local_path(source), open_store(store), rebuild=rebuild)


@contextmanager
def _recipe_for(data: Data, test: Data | None, options: DataOptions) -> Iterator[Recipe]:
    with as_file(data) as path, nullcontext() if test is None else as_file(test) as test_path:
        yield options.recipe(path, test_path)


def _refuse_a_run_among_classes(run: Folder, data: Path) -> None:
    if not run.is_remote and Path(run.url).is_relative_to(data.resolve()):
        raise InputError(f"Each subfolder of {data} is a class, so give an --out outside it.")
