"""Finds the dataset of a run that has been moved."""

import re

from faultsearch.manifests import MANIFEST
from faultsearch.storage import Folder, open_folder


def moved_with(run: Folder, dataset: str) -> str:
    """Where a run's prepared dataset is now: in the run, in the store around it, or as stated."""
    if within := re.search(r"/(datasets/[^/]+/[0-9a-f]{16})$", dataset):
        # A run is in a store's `runs`, or in the folder of a job's variants there.
        store = re.sub(r"/runs(/[^/]+){1,2}$", "", run.url)
        for home in dict.fromkeys([run.url, store]):
            if (place := open_folder(home) / within[1]).read(MANIFEST):
                return place.url
    return dataset
