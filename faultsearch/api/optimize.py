"""The call that searches any function's parameters."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from faultsearch.api.options import Start, places, start_value
from faultsearch.driver.execution import execute
from faultsearch.driver.job_files import build_job
from faultsearch.driver.runs import run_in
from faultsearch.errors import InputError
from faultsearch.messages import messages
from faultsearch.registry import allow_imports_from
from faultsearch.remote.submitting import submitter
from faultsearch.storage import Location
from faultsearch.tasks.function.objective import Objective, importing, label_of, space_as_job
from faultsearch.tasks.function.run import FunctionRun
from faultsearch.tasks.function.task import FunctionTask


def optimize(
    objective: Callable[..., Any] | str,
    space: Mapping[str, Any],
    *,
    out: Location | None = None,
    trials: int | None = None,
    steps: int | None = None,
    optimizer: str | Sequence[str | Mapping[str, Any]] | None = None,
    repeats: int | None = None,
    metric: str | None = None,
    mode: str | None = None,
    start: Start = None,
    population: int | None = None,
    time: str | float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    cpus_per_trial: int | None = None,
    gpus_per_trial: float | None = None,
    address: str | None = None,
    retry: bool = False,
    set: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> FunctionRun:
    """Finds the parameters in `space` for which `objective(params)` is lowest, or highest.

    The same call resumes the run in `out`, and a larger one extends it. `workers=0` runs it in this
    process. With `address`, a cluster's dashboard, it runs there. `set` takes a job's other keys.
    """
    if name := importing.get():
        raise InputError(
            f"Importing '{name}' calls fs.optimize. Put that call under: if __name__ == '__main__':"
        )
    allow_imports_from(Path())
    written, choices = space_as_job(space)
    function = Objective.named(objective).function if isinstance(objective, str) else objective
    target = Objective(function, choices)
    words = re.findall(r"[^\W_]+", target.name.removeprefix("__main__"))
    values = {
        "name": "-".join(words)[-100:].strip("-"),
        **{"objective": target.name, "space": written, "start": label_of(start_value(start))},
        "objects": list(choices),
        "optimizers": list(optimizer) if isinstance(optimizer, tuple) else optimizer,
        **{"trials": trials, "steps": steps, "repeats": repeats, "metric": metric, "mode": mode},
        **{"population": population, "time": time, "seed": seed, "workers": workers},
        **{"cpus_per_trial": cpus_per_trial, "gpus_per_trial": gpus_per_trial},
    }
    given = {name: value for name, value in values.items() if value is not None}
    job = build_job(given, [set or {}], "The options")
    task, (store, folder) = FunctionTask(job, objective=target), places(job.name, None, out)
    with messages(quiet):
        if address:
            submitter(address, store, folder, quiet, retry)(task, folder)
        run = cast(FunctionRun, run_in(folder) if address else execute(task, folder, quiet, retry))
    run.objective = target
    return run
