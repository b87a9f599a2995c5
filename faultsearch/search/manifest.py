"""The file that says what a run is."""

from typing import Any, Literal

from faultsearch.manifests import Manifest
from faultsearch.optimizers.space import Params


class RunManifest(Manifest):
    """A task may add to it. Only `job`, `code` and `start` change, with the latest command."""

    kind: Literal["run"] = "run"
    # Formats 1 and 2 had no other.
    task: str = "classify"
    libraries: dict[str, str]
    job: dict[str, Any]
    # A hash of each part of the user's own code, by its name.
    code: dict[str, str]
    # The candidates that the job's `start` stood for, by problem.
    start: dict[str, list[Params]] = {}
