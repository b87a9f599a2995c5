"""The Tune trial of a job: a warm worker that evaluates one pack after another."""

import faulthandler
import os
import pickle
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray
from ray import tune

from faultsearch.errors import FaultsearchError
from faultsearch.registry import allow_imports_from
from faultsearch.search.packs import Pack
from faultsearch.search.records import Outcome
from faultsearch.specs.job import Job

if TYPE_CHECKING:
    from faultsearch.training.worker import Worker


@dataclass(frozen=True)
class Assignment:
    """All that a worker is told. It reads the rest from the store."""

    job: Job
    run_url: str
    # The driver's, for a user's own model. Those inside its working directory are relative.
    import_paths: list[str] = field(default_factory=lambda: [_portable(path) for path in sys.path])


def _portable(path: str) -> str:
    return os.path.relpath(path or ".") if Path(path).resolve().is_relative_to(Path.cwd()) else path


def pack_config(pack: Pack) -> dict[str, str]:
    """As one string, which Tune does not copy, flatten and format value by value."""
    return {"pack": pickle.dumps(pack).hex()}


def deadline(job: Job, pack: Pack) -> float:
    """The seconds that one candidate, or one stack, may take. A final fit gets more."""
    longer = max(1, job.training.final_epochs / job.training.epochs) if pack.final else 1
    return job.trial_timeout * longer


class PackTrainable(tune.Trainable):
    assignment: Assignment
    _worker: "Worker | None" = None

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def cleanup(self) -> None:
        # Ray's SIGTERM may meet a worker that is leaving in a destructor, which is nothing to show.
        sys.unraisablehook = lambda _: None

    def step(self) -> dict[str, Any]:
        pack = pickle.loads(bytes.fromhex(self.config["pack"]))
        try:
            return {"done": True, "outcomes": self._evaluate(pack)}
        except (FaultsearchError, OSError) as error:
            # No fault of these candidates, so the run stops and nothing is held against them.
            return {"done": True, "fatal": error}

    def _evaluate(self, pack: Pack) -> list[Outcome]:
        worker = self._worker = self._worker or self._start_worker()
        outcomes, coming = [], worker.evaluate(pack)
        for _ in pack.candidates:
            # Ends this process from a C thread, so it works even if the hang holds the GIL.
            seconds = deadline(self.assignment.job, pack)
            faulthandler.dump_traceback_later(seconds, exit=True, file=sys.__stderr__ or 2)
            try:
                outcomes.append(next(coming))
            finally:
                faulthandler.cancel_dump_traceback_later()
        return outcomes

    def _start_worker(self) -> "Worker":
        from faultsearch.training.worker import start_worker  # imports torch

        home = Path(os.environ["TUNE_ORIG_WORKING_DIR"])
        allow_imports_from(*(home / path for path in self.assignment.import_paths))
        return start_worker(self.assignment.job, self.assignment.run_url, bool(ray.get_gpu_ids()))
