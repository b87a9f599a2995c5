"""A recipe as files from which any node can prepare its dataset."""

from pathlib import Path

from faultsearch.data.catalog import read_catalog_and_unit
from faultsearch.specs.files import to_yaml
from faultsearch.specs.recipe import Recipe

RECIPE_FILE = "recipe.yaml"


def needs_no_local_data(recipe: Recipe, source: Path | None) -> bool:
    has_local_data = source or (recipe.recordings and recipe.recordings.test)
    return bool(recipe.rig or (recipe.url and not has_local_data))


def recipe_files(recipe: Recipe) -> tuple[str, dict[str, bytes]]:
    """The name of the recipe's own file, and all the files."""
    files, recordings = {}, recipe.recordings
    if recordings and recordings.catalog:
        # Its faults are better found here.
        read_catalog_and_unit(
            recordings.catalog, recordings.label, recordings.unit, recordings.ignore
        )
        name = f"catalog{recordings.catalog.suffix}"
        files[name] = recordings.catalog.read_bytes()
        recordings = recordings.model_copy(update={"catalog": Path(name)})
    portable = recipe.model_copy(update={"folder": Path(), "recordings": recordings})
    return RECIPE_FILE, files | {RECIPE_FILE: to_yaml(portable)}
