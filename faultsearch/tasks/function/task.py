"""The function task on the driver."""

import logging
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from faultsearch.errors import InputError, listing
from faultsearch.own_code import changed_settings, imports_of, keys_read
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
# For each value that an objective has changed in this process, such as a list of its calls, the
# hash that it had before. A notebook can then go on with a run, and so can a new process.
_hashes_before: dict[tuple[str, str], str] = {}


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
        if lost := [name for name in self.job.objects if name not in self._objective.choices]:
            raise InputError(
                f"The choices of {listing(lost)} are Python objects, of which a job has only the "
                "names. Run the code that called fs.optimize again."
            )

    def modules_to_preload(self) -> Sequence[str]:
        return ["faultsearch.tasks.function.worker", *self._libraries]

    def problems(self, manifest: RunManifest) -> list[Problem]:
        found, job = self._fingerprint, self.job
        named = found.texts | keys_read(found.modules - {found.home})
        rungs, prunes = job.rungs, job.early_stopping and not job.rungs
        return [Problem(MODEL, job.search_space(), readable=named, rungs=rungs, stops_early=prunes)]

    def worker_starter(self, run: Folder) -> StartWorker:
        return partial(FunctionWorker, self.job, self._to_send(), self._libraries)

    def fixed_values(self, job: Job) -> dict[str, Any]:
        assert isinstance(job, FunctionJob)
        return super().fixed_values(job) | {"metric": job.metric_name}

    def code(self) -> dict[str, str]:
        now = self._fingerprint.digests
        return super().code() | {n: _hashes_before.get((n, d), d) for n, d in now.items()}

    @contextmanager
    def evaluating_here(self) -> Iterator[None]:
        before = self.code()
        try:
            yield
        finally:
            del self._fingerprint
            for name, digest in self._fingerprint.digests.items():
                if before.get(name, digest) != digest:
                    _hashes_before[name, digest] = before[name]

    def announcement(self, manifest: RunManifest) -> Iterator[tuple[int, str]]:
        job, dimensions = self.job, self.job.search_space().dimensions
        space = ", ".join(f"{name}: {each}" for name, each in dimensions.items())
        aim = "lowest" if job.mode == "min" else "highest"
        yield logging.INFO, f"Seeking the {aim} {job.metric_name} of {job.objective}, over {space}."

    def packed(self) -> tuple[Job, Mapping[str, bytes]]:
        """A function that was given as an object travels as a module that unpickles it."""
        if self._is_named:
            return self.job, {}
        content = b64encode(pickled(self._to_send()))
        module = (
            f"import base64, pickle\n\nobjective = pickle.loads(base64.b64decode({content!r}))\n"
        )
        job = self.job.model_copy(update={"objective": f"{PICKLED_MODULE}:objective"})
        return job, {f"{PICKLED_MODULE}.py": module.encode()}

    def own_modules(self) -> list[str]:
        named = [self.job.objective.partition(":")[0]] if self._is_named else []
        return [*super().own_modules(), *named, *self._modules]

    def _to_send(self) -> Objective:
        return replace(self._objective, settings=changed_settings(self._modules))

    @cached_property
    def _fingerprint(self) -> Fingerprint:
        choices = {
            f"the choice {label} of '{name}'": value
            for name, by_label in self._objective.choices.items()
            for label, value in by_label.items()
        }
        return Fingerprint(self._objective.function, choices)

    @property
    def _modules(self) -> set[str]:
        """Those that the function uses, with its own."""
        return self._fingerprint.modules | {self._fingerprint.home}

    @cached_property
    def _libraries(self) -> list[str]:
        used = {name.partition(".")[0] for name in imports_of(self._modules)}
        return [name for name in LIBRARIES if name in used and find_spec(name)]


TASK = FunctionTask
