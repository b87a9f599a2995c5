"""The Python calls that do work. The commands are thin over these."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from faultsearch.data import prepare as preparing
from faultsearch.data.dataset import Dataset
from faultsearch.data.options import Data, DataOptions, as_file, as_list
from faultsearch.driver.claim import require_room
from faultsearch.driver.execution import execute
from faultsearch.driver.studies import conduct, for_each_available, place_of
from faultsearch.errors import InputError
from faultsearch.messages import messages
from faultsearch.registry import allow_imports_from
from faultsearch.remote.kubernetes import ray_job
from faultsearch.remote.shipping import JOB_FILE, require_remote, ship
from faultsearch.results.inspection import Inspection
from faultsearch.results.run import Run
from faultsearch.results.runs import Runs
from faultsearch.specs.files import YAML_SUFFIXES, to_yaml
from faultsearch.specs.job import Job, SplitSpec, build_job
from faultsearch.specs.recipe import Recipe, load_recipe
from faultsearch.specs.study import BUNDLED, Study, load_study
from faultsearch.storage import Folder, Location, open_folder

DEFAULT_STORE = "store"
STORE_VARIABLE, OUT_VARIABLE = "FAULTSEARCH_STORE", "FAULTSEARCH_OUT"
DEMO_JOB = BUNDLED / "jobs/demo.yaml"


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
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
    **options: Any,
) -> Run:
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
        "optimizers": as_list(optimizer) or None,
        "split": {"hold_out": given.hold_out},
        **{"healthy": healthy, "metric": metric, "repeats": repeats, "seed": seed},
        **{"trials": trials, "population": population, "time": time, "workers": workers},
    }
    values = {name: value for name, value in values.items() if value is not None}
    allow_imports_from(Path())
    with messages(quiet), _recipe_for(data, test, given) as recipe:
        job = build_job(values | {"name": recipe.name, "dataset": ""}, [set or {}], "The options")
        require_room(folder, "datasets")
        if recipe.recordings and not recipe.recordings.catalog:
            _refuse_a_run_among_classes(folder, recipe.folder)
        execute(job, partial(preparing.prepare, recipe, None, folder), folder, quiet)
    return Run(folder)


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
        dataset = preparing.prepare(recipe, _path(source), open_folder(scratch))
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
        return preparing.prepare(spec, _path(source), _store(store), rebuild=rebuild)


def run(
    job: Location,
    *,
    source: Location | None = None,
    store: Location | None = None,
    out: Location | None = None,
    set: Mapping[str, Any] | None = None,
    variant: str | Sequence[str] | None = None,
    quick: bool = False,
    quiet: bool = False,
) -> Run | Runs:
    """Runs a job file to its end, resuming whatever `out` already holds.

    `set` replaces the job's values by dotted keys, as in `{"trials": 336, "training.epochs": 10}`.
    A file with variants gives `Runs`, one for each of those that `variant` names, or for all.
    """
    study = load_study(Path(job), set, as_list(variant), quick)
    datasets, folder = _places(study, store, out)

    def run_one(spec: Job, place: Folder) -> None:
        execute(spec, partial(preparing.dataset_of, spec, _path(source), datasets), place, quiet)

    with messages(quiet):
        return conduct(study, folder, run_one)


def submit(
    job: Location,
    *,
    address: str,
    source: Location | None = None,
    store: Location | None = None,
    out: Location | None = None,
    set: Mapping[str, Any] | None = None,
    variant: str | Sequence[str] | None = None,
    quick: bool = False,
    quiet: bool = False,
) -> Run | Runs:
    """`run`, on the cluster whose dashboard is at `address`. The store has to be on S3."""
    from faultsearch.tune.submission import Submitter  # imports Ray

    study = load_study(Path(job), set, as_list(variant), quick)
    datasets, folder = _places(study, store, out)
    for place, option in ((datasets, "--store"), (folder, "--out")):
        require_remote(place, option).names()  # wrong credentials are better found here
    submitter = Submitter(address)

    def submit_one(spec: Job, place: Folder) -> None:
        command = ["faultsearch", "run", JOB_FILE, "--store", datasets.url, "--out", place.url]
        submitter.run(command, ship(spec, _path(source), datasets), quiet)

    with messages(quiet):
        return conduct(study, folder, submit_one)


def k8s(
    job: Location,
    *,
    source: Location | None = None,
    store: Location | None = None,
    out: Location | None = None,
    set: Mapping[str, Any] | None = None,
    variant: str | Sequence[str] | None = None,
    quick: bool = False,
    gpu: bool = False,
    image: str | None = None,
) -> str:
    """A RayJob for each job of a file, as YAML. Without `store` they use the cluster's own."""
    study = load_study(Path(job), set, as_list(variant), quick)
    store = store or os.environ.get(STORE_VARIABLE)
    datasets = require_remote(open_folder(store), "--store") if store else None
    folder = require_remote(open_folder(out), "--out") if out else None

    def manifest(name: str, spec: Job) -> str:
        places = {STORE_VARIABLE: datasets, OUT_VARIABLE: folder and place_of(name, folder)}
        urls = {variable: place.url for variable, place in places.items() if place}
        files = ship(spec, _path(source), datasets or folder)
        return to_yaml(ray_job(spec, files, urls, gpu, image)).decode()

    with messages(quiet=False):
        return "---\n".join(for_each_available(study, manifest))


@contextmanager
def _recipe_for(data: Data, test: Data | None, options: DataOptions) -> Iterator[Recipe]:
    with as_file(data) as path, nullcontext() if test is None else as_file(test) as test_path:
        yield options.recipe(path, test_path)


def _refuse_a_run_among_classes(run: Folder, data: Path) -> None:
    if not run.is_remote and Path(run.url).is_relative_to(data.resolve()):
        raise InputError(f"Each subfolder of {data} is a class, so give an --out outside it.")


def _store(store: Location | None) -> Folder:
    return open_folder(store or os.environ.get(STORE_VARIABLE) or DEFAULT_STORE)


def _places(study: Study, store: Location | None, out: Location | None) -> tuple[Folder, Folder]:
    """Where the datasets go, and where the run does."""
    datasets = _store(store)
    out = out or os.environ.get(OUT_VARIABLE)
    folder = open_folder(out) if out else datasets / f"runs/{study.name}"
    # Workers that are given a run on S3 may see nothing else.
    return (folder if folder.is_remote and not (store or datasets.is_remote) else datasets), folder


def _path(location: Location | None) -> Path | None:
    return None if location is None else Path(location).expanduser()
