"""Opens runs, each as its task's own kind."""

from typing import Any

from faultsearch.errors import InputError
from faultsearch.manifests import MANIFEST, read_manifest
from faultsearch.results.run import Run
from faultsearch.results.runs import Runs
from faultsearch.search.manifest import RunManifest
from faultsearch.storage import Folder, Location, open_folder
from faultsearch.tasks import run_class


def run_in(folder: Folder) -> Run:
    if (manifest := read_manifest(folder, RunManifest)) is None:
        raise InputError(f"There is no run at {folder}.")
    return run_class(manifest.task)(folder)


def open_run(location: Location) -> Any:
    """The run in a local folder or at an `s3://` URL. Its methods depend on its task."""
    return run_in(open_folder(location))


def open_runs(*locations: Location) -> Runs:
    """The runs at these locations, each of which is a run or a folder of runs."""
    runs = []
    for folder in map(open_folder, locations):
        places = [folder] if folder.read(MANIFEST) else [folder / name for name in folder.names()]
        found = [run_in(place) for place in places if place.read(MANIFEST)]
        if not found:
            raise InputError(f"There is no run at or directly under {folder}.")
        runs += found
    return Runs(runs)
