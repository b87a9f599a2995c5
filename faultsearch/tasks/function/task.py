"""The function task on the driver."""

import logging
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from faultsearch.own_code import imports_of
from faultsearch.search.manifest import RunManifest
from faultsearch.search.pickling import pickled
from faultsearch.search.problem import Problem
from faultsearch.search.worker import StartWorker
from faultsearch.specs.job import Job
from faultsearch.storage import Folder
from faultsearch.tasks.function.fingerprint import Fingerprint
from faultsearch.tasks.function.job import FunctionJob
from faultsearch.tasks.function.objective import Objective
from faultsearch.tasks.function.worker import FunctionWorker
from faultsearch.tasks.task import Task

MODEL = "objective"
# Slow to import, and known to work after a fork.
LIBRARIES = ("torch", "sklearn", "lightgbm", "xgboost")
PICKLED_MODULE = "faultsearch_objective"


class FunctionTask(Task):
    """`objective` stands in for the one that the job names."""

    job_type = FunctionJob
    keys_fixed_by_results = ("metric", "mode", "steps", "early_stopping")
    job: FunctionJob

    def __init__(
        self,
        job: Job,
        store: Folder | None = None,
        source: Path | None = None,
        objective: Objective | None = None,
    ) -> None:
        super().__init__(job, store, source)
        self._is_named = objective is None
        self._objective = objective or Objective.named(self.job.objective)

    def modules_to_preload(self) -> Sequence[str]:
        return ["faultsearch.tasks.function.worker", *self._libraries]

    def problems(self, manifest: RunManifest) -> list[Problem]:
        return [Problem(MODEL, self.job.search_space(), stops_early=self.job.early_stopping)]

    def worker_starter(self, run: Folder) -> StartWorker:
        return partial(FunctionWorker, self.job, self._objective, self._libraries)

    def fixed_values(self, job: Job) -> dict[str, Any]:
        assert isinstance(job, FunctionJob)
        return super().fixed_values(job) | {"metric": job.metric_name}

    def code(self) -> dict[str, str]:
        return super().code() | Fingerprint(self._objective.function).digests

    def announcement(self, manifest: RunManifest) -> Iterator[tuple[int, str]]:
        job, dimensions = self.job, self.job.search_space().dimensions
        space = ", ".join(f"{name}: {each}" for name, each in dimensions.items())
        aim = "lowest" if job.mode == "min" else "highest"
        yield logging.INFO, f"Seeking the {aim} {job.metric_name} of {job.objective}, over {space}."

    def packed(self) -> tuple[Job, Mapping[str, bytes]]:
        """A function that was given as an object travels as a module that unpickles it."""
        if self._is_named:
            return self.job, {}
        content = b64encode(pickled(self._objective))
        module = (
            f"import base64, pickle\n\nobjective = pickle.loads(base64.b64decode({content!r}))\n"
        )
        job = self.job.model_copy(update={"objective": f"{PICKLED_MODULE}:objective"})
        return job, {f"{PICKLED_MODULE}.py": module.encode()}

    def own_modules(self) -> list[str]:
        named = [self.job.objective.partition(":")[0]] if self._is_named else []
        return [*super().own_modules(), *named, *self._modules]

    @cached_property
    def _modules(self) -> set[str]:
        """Those that the function uses, with its own."""
        found = Fingerprint(self._objective.function)
        return found.modules | {found.home}

    @cached_property
    def _libraries(self) -> list[str]:
        used = {name.partition(".")[0] for name in imports_of(self._modules)}
        return [name for name in LIBRARIES if name in used and find_spec(name)]


TASK = FunctionTask
