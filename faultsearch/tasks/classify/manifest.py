"""What is fixed about a classification run from its first start."""

from typing import Any

from pydantic import BaseModel

from faultsearch.data.columns import Columns
from faultsearch.data.dataset import Dataset, Finding
from faultsearch.data.labels import healthy_class
from faultsearch.search.manifest import RunManifest
from faultsearch.storage import Folder, open_folder
from faultsearch.tasks.classify.places import moved_with


class DatasetFacts(BaseModel):
    name: str
    fingerprint: str
    credit: str
    simulated: bool
    classes: list[str]
    recipe: dict[str, Any]


class SplitFacts(BaseModel):
    test_rows: int
    test_units: int
    folds: int
    levels: dict[str, str]
    level: str


class ClassifyManifest(RunManifest):
    dataset: DatasetFacts
    split: SplitFacts
    columns: Columns
    audit: list[Finding]

    @property
    def healthy(self) -> str | None:
        """The job's. Format version 1 did not fill in a class with a plain name."""
        return self.job["healthy"] or healthy_class(self.dataset.classes, self.dataset.recipe)

    def open_dataset(self, run: Folder) -> Dataset:
        return Dataset(open_folder(moved_with(run, self.job["dataset"])))
