"""What may change when a run is taken up again. A run grows, and nothing else about it moves."""

import math
from collections.abc import Collection, Mapping

from faultsearch.errors import InputError, listing
from faultsearch.optimizers.budget import DEFAULT_POPULATION
from faultsearch.search.history import History
from faultsearch.search.manifest import RunManifest
from faultsearch.search.records import SearchId
from faultsearch.specs.files import differences
from faultsearch.specs.job import Job
from faultsearch.storage import Folder
from faultsearch.tasks.task import NEW_RUN, Task


def with_sizes(task: Task, earlier: RunManifest | None) -> Job:
    """The job with its population and budget filled in. No default shrinks a run."""
    job, was = task.job, earlier.job if earlier else {}
    # The default population follows the budget, and must not move when that is extended.
    sizes = {"population": job.population or was.get("population")}
    if not (job.trials or job.generations or job.time):
        if was.get("generations"):
            sizes["generations"] = was["generations"]
        else:
            usual = task.default_generations() * (sizes["population"] or DEFAULT_POPULATION)
            sizes["trials"] = max(usual, was.get("trials") or 0)
    population, budget = job.model_copy(update=sizes).sizes()
    sizes |= {
        "population": population,
        "trials": None if budget.trials == math.inf else budget.trials,
    }
    return job.model_copy(update=sizes)


def refuse_other_values(run: Folder, task: Task, earlier: RunManifest, history: History) -> None:
    # A key that the run predates gets its default.
    was, now = map(task.fixed_values, (task.job_type.model_validate(earlier.job), task.job))
    for key, old, new in differences(was, now):
        if history.has_result or key not in task.keys_fixed_by_results:
            raise InputError(f"'{key}' is {new}, but the run at {run} has {old}. {NEW_RUN}")


def refuse_smaller_budget(run: Folder, history: History, job: Job) -> None:
    """A run that only time has bounded takes any budget."""
    earlier = history.starts[-1].budget if history.starts else None
    if earlier and earlier.trials != math.inf and not job.sizes()[1].covers(earlier):
        unit = "generations" if earlier.trials is None else "trials"
        raise InputError(
            f"The run at {run} has a budget of {getattr(earlier, unit)} {unit}, and '{unit}' can "
            f"only grow. {NEW_RUN}"
        )


def refuse_fewer_searches(run: Folder, history: History, planned: Collection[SearchId]) -> None:
    """One that has no result, such as that of a model that cannot be mended, may go."""
    for search in history.planned:
        if search not in planned and history.has_result_of(search):
            raise InputError(
                f"The run at {run} has {search}, which this job lacks. A run can only grow: list "
                "its models and optimizers beside the new ones, keep 'seed' and raise 'repeats' "
                "for more seeds; or give another --out for a new run."
            )


def changed_code(was: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """The names whose hashes differ. Hashes of two kinds, such as `py3.11:...`, say nothing."""
    return [
        name
        for name, digest in now.items()
        if was.get(name, digest) != digest
        and was[name].rpartition(":")[0] == digest.rpartition(":")[0]
    ]


def refuse_changed_code(run: Folder, changed: Collection[str]) -> None:
    if changed:
        names = listing(name if " " in name else f"'{name}'" for name in changed)
        raise InputError(
            f"The run at {run} was made with other code or data: {names} has changed. {NEW_RUN} If "
            "the finished trials still hold, as after a fix, give --retry (retry=True in Python)."
        )
