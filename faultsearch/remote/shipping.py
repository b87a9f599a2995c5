"""The files that a job needs on the cluster. Data that only this machine has goes to the store."""

import logging
import sys
from pathlib import Path

from faultsearch.data.catalog import read_catalog, unit_column
from faultsearch.data.prepare import dataset_of
from faultsearch.errors import InputError
from faultsearch.models import load_model
from faultsearch.search.setups import set_up_models
from faultsearch.specs.files import to_yaml
from faultsearch.specs.job import Job
from faultsearch.specs.recipe import Recipe
from faultsearch.storage import Folder

log = logging.getLogger(__name__)
JOB_FILE, RECIPE_FILE = "job.yaml", "recipe.yaml"


def ship(job: Job, source: Path | None, store: Folder | None) -> dict[str, bytes]:
    """Files by relative path, from which `faultsearch run job.yaml` works on any node."""
    for model in job.models:
        load_model(model.class_name)
    recipe = job.load_recipe()
    files = _own_code(job)
    if recipe and _needs_no_local_data(recipe, source):
        files |= _recipe_files(recipe)
        dataset = RECIPE_FILE
    else:
        dataset = job.dataset if "://" in job.dataset else _upload(job, source, store)
    return files | {JOB_FILE: to_yaml(job.model_copy(update={"dataset": dataset, "recipe": {}}))}


def _needs_no_local_data(recipe: Recipe, source: Path | None) -> bool:
    has_local_data = source or (recipe.recordings and recipe.recordings.test)
    return bool(recipe.rig or (recipe.url and not has_local_data))


def _recipe_files(recipe: Recipe) -> dict[str, bytes]:
    files, recordings = {}, recipe.recordings
    if recordings and recordings.catalog:
        # Its faults are better found here.
        unit = unit_column(recordings.catalog, recordings.unit, recordings.ignore)
        read_catalog(recordings.catalog, recordings.label, unit)
        name = f"catalog{recordings.catalog.suffix}"
        files[name] = recordings.catalog.read_bytes()
        recordings = recordings.model_copy(update={"catalog": Path(name)})
    portable = recipe.model_copy(update={"folder": Path(), "recordings": recordings})
    return files | {RECIPE_FILE: to_yaml(portable)}


def _upload(job: Job, source: Path | None, store: Folder | None) -> str:
    if store is None:
        raise InputError(
            "This job's data is on this machine, where the cluster cannot see it. "
            "Give --store s3://bucket/folder, and it is uploaded there."
        )
    dataset = dataset_of(job, source, store)
    set_up_models(job, dataset.manifest)
    if not dataset.folder.is_remote:
        log.info("Uploading %s", dataset.folder)
        dataset = dataset.copy_to(store)
    return dataset.folder.url


def _own_code(job: Job) -> dict[str, bytes]:
    """The modules that the job names, with those beside them that they have imported.

    Installed packages are left out: the cluster's image has to hold them.
    """
    homes = {_home(name.split(":")[0].split(".")[0]) for name in job.own_classes}
    homes = {home for home in homes if home and not home.is_relative_to(sys.prefix)}
    files = {}
    for name in [name for name in sys.modules if name.isidentifier() and name[:2] != "__"]:
        if name != "faultsearch" and (home := _home(name)) and home in homes:
            for path in [home / f"{name}.py", *sorted((home / name).rglob("*.py"))]:
                if path.is_file():
                    files[path.relative_to(home).as_posix()] = path.read_bytes()
    return files


def _home(top_level_module: str) -> Path | None:
    """The folder that it was imported from."""
    spec = getattr(sys.modules[top_level_module], "__spec__", None)
    if spec is None:
        return None
    places = spec.submodule_search_locations or ([spec.origin] if spec.has_location else [])
    return next((Path(place).resolve().parent for place in places), None)


def require_remote(folder: Folder, option: str) -> Folder:
    if not folder.is_remote:
        raise InputError(f"The cluster cannot see {folder}. Give {option} as an s3:// URL.")
    return folder
