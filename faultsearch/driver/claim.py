"""Makes a folder the run of a job, or checks that it already is."""

import ast
import hashlib
import inspect
import math
import platform
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Any

from faultsearch.data.audit import audit
from faultsearch.data.class_tables import SELF_CONVOLVED
from faultsearch.data.dataset import Dataset
from faultsearch.data.labels import healthy_class
from faultsearch.data.splits import Split
from faultsearch.data.splitter import Splitter
from faultsearch.errors import InputError
from faultsearch.manifests import MANIFEST, read_manifest
from faultsearch.optimizers import Budget
from faultsearch.results.manifest import DatasetFacts, RunManifest, SplitFacts
from faultsearch.specs.job import Job
from faultsearch.storage import Folder

LIBRARIES = ("faultsearch", "ray", "torch", "numpy", "scipy", "scikit-learn", "pyarrow", "pandas")
# These say where and how far a job runs. Every other field bears on its results.
FREE_TO_CHANGE = {
    "name",
    "dataset",
    "trials",
    "generations",
    "time",
    "workers",
    "gpus_per_trial",
    "trial_timeout",
    "resource_timeout",
    "report",
}
NEW_RUN = "Put it back to resume, or give another --out for a new run."


def library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def claim_run(folder: Folder, job: Job, dataset: Dataset) -> tuple[Job, RunManifest, Split]:
    """Gives the job with its sizes and its dataset filled in, and what the run has fixed."""
    manifest = read_manifest(folder, RunManifest)
    if manifest and job.population is None:
        # The default follows the budget, and must not move when that is extended.
        job = job.model_copy(update={"population": manifest.job["population"]})
    if job.healthy is None:
        facts = dataset.manifest
        healthy = (
            manifest.job["healthy"] if manifest else healthy_class(facts.classes, facts.recipe)
        )
        job = job.model_copy(update={"healthy": healthy})
    population, budget = job.sizes()
    trials = None if budget.trials == math.inf else budget.trials
    settled = {"population": population, "trials": trials, "dataset": dataset.folder.url}
    job = job.model_copy(update=settled | {"recipe": {}})

    if manifest is None:
        require_room(folder, dataset.folder.url.removeprefix(f"{folder}/").partition("/")[0])
        manifest, split = _describe(job, dataset)
        if folder.create(MANIFEST, manifest.to_bytes()):
            split.write(folder)
            return job, manifest, split
        return claim_run(folder, job, dataset)

    _refuse_changes(folder, manifest, job, dataset)
    if (stored := Split.read(folder)) is None:
        stored = _describe(job, dataset)[1]
        stored.write(folder)
    return job, manifest, stored


def require_room(folder: Folder, ours: str) -> None:
    """The folder must be a run, or hold nothing but `ours`."""
    # In this order, since a second driver may be claiming it at this moment.
    if set(folder.names()) - {ours} and folder.read(MANIFEST) is None:
        raise InputError(f"{folder} holds other files and is not a run. Give another --out.")
    read_manifest(folder, RunManifest)


def refuse_smaller_budget(folder: Folder, earlier: Budget, job: Job) -> None:
    unit = "generations" if earlier.trials is None else "trials"
    was, now = getattr(earlier, unit), getattr(job.sizes()[1], unit)
    if now is None or now < was:
        size = "unbounded" if was == math.inf else was
        raise InputError(
            f"The run at {folder} has a budget of {size} {unit}, and '{unit}' can only grow. "
            + NEW_RUN
        )


def _describe(job: Job, dataset: Dataset) -> tuple[RunManifest, Split]:
    if job.protocol != "paper" and SELF_CONVOLVED in dataset.manifest.findings:
        raise InputError(f"{SELF_CONVOLVED.found} Such data needs 'protocol: paper'.")
    splitter = Splitter.of(dataset)
    split = splitter.split(job.split, job.protocol == "paper", thorough=job.has_auto)
    levels = splitter.test_levels(split)
    level = splitter.describe(levels, dataset.manifest.unit_name)
    if job.split.hold_out:
        level += ", holding out " + " and ".join(map(" = ".join, job.split.hold_out.items()))
    if copies := splitter.copies_in_training(split):
        level += f", though {copies} test rows have an exact copy in training"
    if job.protocol == "paper":
        level += ", under the paper's protocol, which lets related rows into training"
    columns, findings = audit(dataset, splitter, split, at_random=job.protocol == "paper")
    units = splitter.index["unit"].iloc[split.test]
    manifest = RunManifest(
        columns=columns,
        audit=findings,
        libraries=library_versions(),
        dataset=DatasetFacts(**dataset.manifest.model_dump(include=set(DatasetFacts.model_fields))),
        split=SplitFacts(
            test_rows=len(split.test),
            test_units=units.nunique() if units.notna().all() else 0,
            folds=len(split.folds),
            levels=dict(levels),
            level=level,
        ),
        job=job.model_dump(mode="json"),
        code=_own_code(job),
    )
    return manifest, split


def _own_code(job: Job) -> dict[str, str]:
    """A digest of the module of each of the user's own classes, comments and layout aside."""
    digests = {}
    for name in job.own_classes:
        with suppress(OSError, TypeError):  # a notebook's class has no file
            source = inspect.getsource(sys.modules[resolve_name(name).__module__])
            digests[name] = hashlib.sha256(ast.unparse(ast.parse(source)).encode()).hexdigest()
    return digests


def _refuse_changes(folder: Folder, manifest: RunManifest, job: Job, dataset: Dataset) -> None:
    if dataset.manifest.fingerprint != manifest.dataset.fingerprint:
        changes = _differences(manifest.dataset.recipe, dataset.manifest.recipe)
        cause = next(
            (f"its '{field}' is {now}, and was {was}" for field, was, now in changes),
            "its source files have changed",
        )
        raise InputError(f"'dataset' differs from that of the run at {folder}: {cause}. {NEW_RUN}")
    for name, digest in _own_code(job).items():
        if manifest.code.get(name, digest) != digest:
            raise InputError(
                f"The code of '{name}' has changed since the run at {folder}. {NEW_RUN}"
            )
    jobs = Job.model_validate(manifest.job), job  # a key that the run predates gets its default
    stored, given = (each.model_dump(mode="json", exclude=FREE_TO_CHANGE) for each in jobs)
    for field, was, now in _differences(stored, given):
        raise InputError(f"'{field}' is {now}, but the run at {folder} has {was}. {NEW_RUN}")


def _differences(was: Any, now: Any, *path: str) -> Iterator[tuple[str, Any, Any]]:
    if path in (("models",), ("optimizers",)):
        was, now = ({entry["name"]: entry for entry in entries} for entries in (was, now))
        if was.keys() != now.keys():
            was, now = ", ".join(was), ", ".join(now)
    if isinstance(was, dict) and isinstance(now, dict):
        for key in was | now:
            yield from _differences(was.get(key), now.get(key), *path, key)
    elif was != now:
        yield ".".join(path), "no value" if was is None else was, "not set" if now is None else now
