"""What the driver needs of a task."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, ClassVar

from faultsearch.optimizers.budget import DEFAULT_GENERATIONS
from faultsearch.own_code import class_digests
from faultsearch.search.manifest import RunManifest
from faultsearch.search.problem import Problem
from faultsearch.search.worker import StartWorker
from faultsearch.specs.files import Entries
from faultsearch.specs.job import Job
from faultsearch.storage import Folder

NEW_RUN = "Put it back to resume, or give another --out for a new run."


class Task(ABC):
    """One job. Only `problems` and `worker_starter` have to be written.

    `store` is where prepared data may go, and `source` where the user has its source files.
    """

    job_type: ClassVar[type[Job]] = Job
    # The keys that may still change while a run has no result, such as a mistyped metric.
    keys_fixed_by_results: ClassVar[Sequence[str]] = ()

    def __init__(self, job: Job, store: Folder | None = None, source: Path | None = None) -> None:
        self.job, self.store, self.source = job, store, source

    @abstractmethod
    def problems(self, manifest: RunManifest) -> list[Problem]:
        """What is to be searched."""

    @abstractmethod
    def worker_starter(self, run: Folder) -> StartWorker:
        """It is pickled for a worker on Ray, and called there."""

    def modules_to_preload(self) -> Sequence[str]:
        """What every worker will import. It is imported once, while the driver starts."""
        return ()

    def prepare(self, run: Folder, earlier: RunManifest | None) -> None:  # noqa: B027
        """Gets its inputs, fills in the job's defaults, and refuses what cannot work."""

    def default_generations(self) -> int:
        """The budget of a job that states none, in populations."""
        return DEFAULT_GENERATIONS

    def new_manifest(self, **common: Any) -> RunManifest:
        return RunManifest(**common)

    def own_files(self, run: Folder) -> Sequence[str]:
        """What `prepare` may have put in the run's folder before that was a run."""
        return ()

    def store_files(self, run: Folder) -> None:  # noqa: B027
        """Writes whatever else belongs to the run and is not there yet."""

    def stored_job(self, run: Folder) -> Job:
        """The job as the run's job.yaml has it."""
        return self.job

    def fixed_values(self, job: Job) -> dict[str, Any]:
        """The job's values that finished trials depend on, which therefore cannot change."""
        values = job.model_dump(mode="json", exclude=job.free_keys)
        return values | {"optimizers": Entries({e.pop("name"): e for e in values["optimizers"]})}

    def code(self) -> dict[str, str]:
        """A hash of each part of the user's own code, by name."""
        return class_digests(self.job.own_classes)

    def evaluating_here(self) -> AbstractContextManager[object]:
        """Surrounds the trials of `workers: 0`, which may change this process's values."""
        return nullcontext()

    def announcement(self, manifest: RunManifest) -> Iterator[tuple[int, str]]:
        """What the log says at the start: lines with their levels."""
        return iter(())

    def can_use_gpu(self, is_on_this_machine: bool) -> bool:
        """Whether a job that does not say is to take a GPU, where there is one."""
        return False

    def packed(self) -> tuple[Job, Mapping[str, bytes]]:
        """The job as it runs on a cluster that sees nothing of this machine, and its files."""
        return self.job, {}

    def own_modules(self) -> list[str]:
        """Those that the job names, for shipping."""
        return [name.partition(":")[0] for name in self.job.own_classes]
