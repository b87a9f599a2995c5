"""Creates the run of a job, or opens it, and plans what is left to do."""

import logging
import platform
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version

from faultsearch.driver import changes
from faultsearch.driver.start import starting_candidates
from faultsearch.errors import InputError, listing
from faultsearch.manifests import FORMAT_VERSION, MANIFEST, read_manifest
from faultsearch.optimizers.space import Params
from faultsearch.search.history import History
from faultsearch.search.journal import Journal
from faultsearch.search.manifest import RunManifest
from faultsearch.search.plan import Plan
from faultsearch.search.problem import Problem
from faultsearch.storage import Folder
from faultsearch.tasks import run_class
from faultsearch.tasks.task import Task

log = logging.getLogger(__name__)
LIBRARIES = ("faultsearch", "ray", "torch", "numpy", "scipy", "scikit-learn", "pyarrow", "pandas")


@dataclass(frozen=True)
class OpenedRun:
    """`manifest` is as this command is to leave it."""

    manifest: RunManifest
    journal: Journal
    history: History
    plan: Plan
    has_new_code: bool


def library_versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def read_earlier(task: Task, folder: Folder) -> RunManifest | None:
    if "/runtime_resources/working_dir_files/" in folder.url:
        raise InputError(
            "This run would be written to the submitted job's working directory, which Ray deletes "
            "when the job ends. Give --store s3://bucket/folder."
        )
    if (earlier := read_manifest(folder, RunManifest)) is None:
        return None
    if earlier.task != task.job.task:
        raise InputError(f"{folder} is a run of the task '{earlier.task}'. Give another --out.")
    return read_manifest(folder, run_class(earlier.task).manifest_type)


def require_room(folder: Folder, ours: Collection[str]) -> None:
    """The folder must be a run, or hold nothing but `ours`."""
    # In this order, since a second driver may be creating the run at this moment.
    if set(folder.names()) - set(ours) and folder.read(MANIFEST) is None:
        raise InputError(f"{folder} holds other files and is not a run. Give another --out.")


def open_or_create(task: Task, folder: Folder, started: float, retry: bool) -> OpenedRun:
    """A job that is refused changes nothing in the folder."""
    given, earlier = task.job, read_earlier(task, folder)
    task.prepare(folder, earlier)
    job = task.job = changes.with_sizes(task, earlier)
    latest = {"job": job.model_dump(mode="json"), "code": task.code()}
    if earlier is None:
        require_room(folder, task.own_files(folder))
        manifest = task.new_manifest(task=job.task, libraries=library_versions(), **latest)
    else:
        manifest = earlier.model_copy(update=latest | {"format_version": FORMAT_VERSION})
    journal = Journal(folder)
    journal.check_whole()
    history, changed = History(journal.records), []
    if earlier:
        changed = changes.changed_code(earlier.code, manifest.code)
        changes.refuse_other_values(folder, task, earlier, history)
        changes.refuse_smaller_budget(folder, history, job)
        # Without a result there is nothing to mix up, so any change is taken for a fix.
        retry |= bool(changed or earlier.job != manifest.job) and not history.has_result
        changes.refuse_changed_code(folder, [] if retry else changed)

    problems = task.problems(manifest)
    # An earlier run that the job starts from may have gone on since.
    if job.start and (not earlier or earlier.job.get("start") != manifest.job["start"]):
        manifest.start = starting_candidates(job, problems)
    problems = [_starting_with(each, manifest.start.get(each.name, [])) for each in problems]
    plan = Plan(job, problems, history, started, retry, folder.read)
    changes.refuse_fewer_searches(folder, history, plan.planned)
    if earlier is None and not folder.create(MANIFEST, manifest.to_bytes()):
        task.job = given  # another driver was first, and this job has to agree with its run
        return open_or_create(task, folder, started, retry)
    task.store_files(folder)
    if changed and history.has_result:
        log.warning("Keeping the finished trials, though %s has changed.", listing(changed))
    return OpenedRun(manifest, journal, history, plan, bool(changed))


def _starting_with(problem: Problem, start: list[Params]) -> Problem:
    """Those from before the space had all its parameters are left out."""
    held = [candidate for candidate in start if candidate in problem.space]
    return replace(problem, first=[*held, *problem.first])
