"""The kinds of job. Each joins the engine to what it searches.

A task is a package, with its `Task` as `TASK` in task.py and its `Run` as `RUN` in run.py. They are
apart so that reading a run imports nothing that only running it needs.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING

from faultsearch.errors import InputError, suggest
from faultsearch.importing import imported

if TYPE_CHECKING:
    from faultsearch.results.run import Run
    from faultsearch.tasks.task import Task

TASKS = {
    "classify": "faultsearch.tasks.classify",
    "function": "faultsearch.tasks.function",
}


def implied_task(keys: Collection[str]) -> str:
    """The task of a job that has these keys, and does not name one."""
    is_function = "objective" in keys or ("space" in keys and "dataset" not in keys)
    return "function" if is_function else "classify"


def task_class(name: str) -> type["Task"]:
    return imported(f"{_package(name)}.task:TASK")


def run_class(name: str) -> type["Run"]:
    return imported(f"{_package(name)}.run:RUN")


def _package(name: str) -> str:
    if name not in TASKS:
        raise InputError(f"There is no task '{name}'. {suggest(name, TASKS)}")
    return TASKS[name]
