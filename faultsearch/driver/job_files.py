"""Reads a job file, which may hold variants of its job and a quick size."""

import os
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from faultsearch.errors import InputError, listing, suggest
from faultsearch.registry import allow_imports_from
from faultsearch.specs.files import dotted, override, read_spec
from faultsearch.specs.job import GPUS_VARIABLE, WORKERS_VARIABLE, Job
from faultsearch.specs.recipe import SOURCES
from faultsearch.tasks import implied_task, task_class
from faultsearch.validation import validate

BUNDLED = Path(__file__).parent.parent / "bundled"
MOST_VARIANTS, MOST_NESTING = 200, 4
Changes = dict[str, Any]


class JobFile(NamedTuple):
    """A file without variants has one job, whose name here is empty."""

    name: str
    jobs: dict[str, Job]


def load_job_file(
    path: Path,
    changes: Mapping[str, Any] | None = None,
    wanted: str | Sequence[str] = (),
    quick: bool = False,
) -> JobFile:
    """A path in the file starts at the file; one in `changes` does not."""
    path = _find(path)
    values = read_spec(path)
    if values.keys() & set(SOURCES):
        raise InputError(f"{path} is a recipe, not a job. Name it as a job's 'dataset'.")
    allow_imports_from(path.parent, Path())
    tree = {key: values.pop(key) for key in ("variants", "quick") if key in values}
    variants = list(islice(_leaves(tree, path, ()), MOST_VARIANTS + 1))
    if len(variants) > MOST_VARIANTS:
        raise InputError(f"{path} has over {MOST_VARIANTS} variants.")
    if quick and not any(smaller for *_, smaller in variants):
        raise InputError(f"{path} has no 'quick' size. Leave out --quick.")
    chosen = _matching(
        [name for name, *_ in variants], [wanted] if isinstance(wanted, str) else wanted, path
    )
    jobs = {}
    for name, own, smaller in variants:
        if name in chosen:
            layers = deepcopy([values, *own, *(smaller if quick else ())])
            kind = _job_type([*layers, changes or {}])
            layers = [kind.located(each, path.parent) for each in layers]
            origin = f"{path}, variant '{name}'" if name else str(path)
            jobs[name] = build_job(layers[0], [*layers[1:], changes or {}], origin)
    title = next(iter(jobs.values())).name + "-quick" * quick
    for name, job in jobs.items():
        jobs[name] = job.model_copy(update={"name": f"{title}-{name}" if name else title})
    return JobFile(title, jobs)


def _find(path: Path) -> Path:
    """A job that comes with the package is found by its path in the repository, or by its name."""
    places = (path, BUNDLED / path, BUNDLED / "jobs/papers" / f"{path}.yaml")
    return next((place for place in places if place.is_file()), path)


def _leaves(
    node: object, path: Path, names: tuple[str, ...]
) -> Iterator[tuple[str, list[Changes], list[Changes]]]:
    """Each variant's name, its changes, and those of its quick size, from the outermost in."""
    own = dict(_mapping(node, path))
    variants, smaller = (_mapping(own.pop(key, {}), path) for key in ("variants", "quick"))
    if not all(str(name).replace("-", "").isalnum() for name in variants):
        raise InputError(f"{path}: a variant's name has only letters, digits and hyphens.")
    if len(names) > MOST_NESTING:
        raise InputError(f"{path} has variants within variants over {MOST_NESTING} deep.")
    inner = (leaf for k, v in variants.items() for leaf in _leaves(v, path, (*names, str(k))))
    for name, changes, sizes in inner if variants else [("-".join(names), [], [])]:
        yield name, [dotted(own), *changes], [*filter(None, [dotted(smaller)]), *sizes]


def _mapping(node: object, path: Path) -> Changes:
    if node is not None and not isinstance(node, dict):
        raise InputError(f"{path}: 'variants', each of them, and 'quick' have lines 'key: value'.")
    return node or {}


def _matching(names: list[str], wanted: Sequence[str], path: Path) -> set[str]:
    if twice := {name for name in names if names.count(name) > 1}:
        raise InputError(f"{path} has more than one variant named {listing(twice)}.")
    chosen = set() if wanted else set(names)
    for pattern in wanted:
        found = [n for n in names if fnmatchcase(n, pattern) or fnmatchcase(n, f"{pattern}-*")]
        if not any(found):
            advice = suggest(pattern, names) if any(names) else "It has none."
            raise InputError(f"{path} has no variant '{pattern}'. {advice}")
        chosen.update(found)
    return chosen


def build_job(values: dict[str, Any], layers: Sequence[Mapping[str, Any]], origin: str) -> Job:
    """Each layer of changes is set over those before it."""
    for changes in layers:
        # A budget replaces an earlier one, in whichever unit that is.
        if changes.keys() & {"trials", "generations"}:
            values |= {"trials": None, "generations": None}
        for key in ("models", "optimizers"):
            if isinstance(entries := values.get(key), list):
                values[key] = [{"name": e} if isinstance(e, str) else e for e in entries]
        override(values, changes)
    for key, variable in (("gpus_per_trial", GPUS_VARIABLE), ("workers", WORKERS_VARIABLE)):
        if values.get(key) is None:
            values[key] = os.environ.get(variable) or None
    return validate(_job_type([values]), values, origin)


def _job_type(layers: Sequence[Mapping[str, Any]]) -> type[Job]:
    values = {key: value for layer in layers for key, value in layer.items()}
    return task_class(str(values.get("task") or implied_task(values))).job_type
