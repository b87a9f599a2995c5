"""The Tune trainable of a job: a warm worker that evaluates one pack after another."""

import faulthandler
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import ray
from ray import tune

from faultsearch.errors import FaultsearchError
from faultsearch.process import borrowed_process
from faultsearch.registry import allow_imports_from
from faultsearch.search.output import Output, diverted_output
from faultsearch.search.packs import Pack
from faultsearch.search.worker import Worker, evaluate_pack

KEY_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


def drivers_keys() -> "ray.ObjectRef[dict[str, str]]":
    """As an object in the cluster's memory, which no log shows."""
    return ray.put({name: os.environ[name] for name in KEY_VARIABLES if name in os.environ})


@dataclass(frozen=True)
class Assignment:
    """All that a worker is told."""

    # A pickled `StartWorker`. It may name the user's modules, so it is loaded once they can be.
    start_worker: "ray.ObjectRef[bytes]"
    cpus: int
    trial_timeout: float
    final_timeout: float
    # A folder for the output of running trials, which each node has for itself.
    scratch: Path
    keys: "ray.ObjectRef[dict[str, str]]" = field(default_factory=drivers_keys)
    working_folder: Path = field(default_factory=Path.cwd)
    # The driver's. Those inside its working folder are relative.
    import_paths: list[str] = field(default_factory=lambda: [_portable(path) for path in sys.path])

    def deadline(self, pack: Pack) -> float:
        """The seconds that one candidate, one stack, one further rung or one final fit may take."""
        is_long = pack.final or any(each.earlier for each in pack.candidates)
        return self.final_timeout if is_long else self.trial_timeout


def _portable(path: str) -> str:
    return os.path.relpath(path or ".") if Path(path).resolve().is_relative_to(Path.cwd()) else path


class Parcel:
    """A pack in a trial's config, which Tune copies, prints and keeps until the experiment ends."""

    def __init__(self, pack: Pack) -> None:
        self._pack: Pack | None = pack

    def take(self) -> Pack:
        """Empties it, so that its checkpoints are neither kept nor sent back."""
        pack, self._pack = self._pack, None
        assert pack
        return pack

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        return "pack"


def output_file(scratch: Path, actor_id: str) -> Path:
    return scratch / f"{actor_id}.txt"


class PackTrainable(tune.Trainable):
    assignment: Assignment

    def setup(self, config: dict[str, Any]) -> None:
        self._worker: Worker | None = None
        self._settings = ExitStack()

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def cleanup(self) -> None:
        # Ray's SIGTERM may meet a worker that is leaving in a destructor, which is nothing to show.
        sys.unraisablehook = lambda _: None

    def step(self) -> dict[str, Any]:
        pack = self.config["pack"].take()
        # Tune has moved to a folder of the trial's own, where the user's relative paths would fail.
        home = self.assignment.working_folder
        os.chdir(home if home.is_dir() else os.environ["TUNE_ORIG_WORKING_DIR"])
        try:
            self._worker = self._worker or self._start_worker()
            return {"done": True, "outcomes": evaluate_pack(self._worker, pack, self._watch)}
        except (FaultsearchError, OSError) as error:
            # No fault of these candidates, so the run stops and nothing is held against them.
            return {"done": True, "fatal": error}

    def _start_worker(self) -> Worker:
        assignment = self.assignment
        assignment.scratch.mkdir(0o700, parents=True, exist_ok=True)
        os.environ.update(ray.get(assignment.keys))
        allow_imports_from(*map(Path, assignment.import_paths))
        worker: Worker = pickle.loads(ray.get(assignment.start_worker))(bool(ray.get_gpu_ids()))
        self._settings.enter_context(borrowed_process(assignment.cpus))
        return worker

    @contextmanager
    def _watch(self, pack: Pack) -> Iterator[Output]:
        actor_id = ray.get_runtime_context().get_actor_id() or ""
        with diverted_output(output_file(self.assignment.scratch, actor_id)) as output:
            # Ends this process from a C thread, so it works even if the hang holds the GIL.
            faulthandler.dump_traceback_later(self.assignment.deadline(pack), exit=True, file=2)
            try:
                yield output
            finally:
                faulthandler.cancel_dump_traceback_later()
