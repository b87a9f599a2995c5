"""The second argument of an objective."""

import math
import time
from collections.abc import Iterator, Mapping
from typing import Any

import cloudpickle

from faultsearch.errors import InputError, listing
from faultsearch.search.packs import Pack
from faultsearch.search.records import Curve, Status
from faultsearch.tasks.function.job import FunctionJob


class Stopped(BaseException):
    """Ends an objective that reports on after its last step. `except Exception` lets it pass."""


class Steps:
    """The numbers of the steps to run. They end early for a candidate that is stopped."""

    def __init__(self, trial: "Trial", count: int) -> None:
        self._trial, self._count = trial, count

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[int]:
        for step in range(self._count):
            if self._trial.status != "ok":
                return
            yield step


class Trial:
    """One evaluation of a candidate.

    `seed` follows from the search's seed and the parameters. `device` is `cuda` if the trial has
    GPUs, and else `cpu`. `state` is what the candidate kept before: None, as it starts at step 0.
    """

    def __init__(self, job: FunctionJob, pack: Pack, seed: int, device: str) -> None:
        self.number, self.seed, self.device = pack.candidates[0].number, seed, device
        self.state: Any = None
        self.status: Status = "ok"
        self.kept: bytes | None = None
        self._job, self._pack = job, pack
        self._reports: list[dict[str, float | None]] = []
        self._losses: list[float] = []
        self._best = math.inf

    @property
    def steps(self) -> Steps:
        if self._job.steps is None:
            raise InputError("The objective uses trial.steps, so say how many with 'steps'.")
        return Steps(self, self._job.steps)

    def report(self, value: Any = None, /, **numbers: Any) -> None:
        """Ends a step, with a number or a dict of numbers. The best step's counts."""
        if self.status != "ok":
            raise Stopped
        if value is not None:
            numbers |= value if isinstance(value, Mapping) else {self._job.metric_name: value}
        found = named_numbers(numbers, self._job)
        if (score := found[self._job.metric_name]) is None:
            self.status = "diverged"
            return
        self._reports.append(found)
        self._losses.append(self._job.sign * score)
        self._best, done, cutoffs = (
            min(self._best, self._losses[-1]),
            len(self._losses),
            self._pack.cutoffs,
        )
        if done <= len(cutoffs) and self._best > cutoffs[done - 1]:
            self.status = "pruned"
        elif time.time() > self._pack.ends and done != self._job.steps:
            self.status = "interrupted"

    def keep(self, state: Any) -> None:
        """Takes a copy of anything that can be pickled. The run stores the best candidate's."""
        if self.status == "ok":
            self.kept = cloudpickle.dumps(state)

    @property
    def curves(self) -> list[Curve]:
        names = dict.fromkeys(name for report in self._reports for name in report)
        values = {name: [report.get(name) for report in self._reports] for name in names}
        return [Curve(validation=self._losses, values=values)] if self._losses else []


def named_numbers(
    given: Any, job: FunctionJob, needs_metric: bool = True
) -> dict[str, float | None]:
    """What an objective gave, by name. A number that is not finite becomes None."""
    named, found = given if isinstance(given, Mapping) else {job.metric_name: given}, {}
    if needs_metric and job.metric_name not in named:
        raise InputError(
            f"The objective gives {listing(named) or 'an empty dict'}, and no '{job.metric_name}'. "
            "Name the number that counts with 'metric'."
        )
    for name, value in named.items():
        try:
            number = float(value.item() if hasattr(value, "item") else value)
        except (TypeError, ValueError, RuntimeError):
            kind = type(value).__name__
            raise TypeError(
                f"The objective must give numbers, and its '{name}' is a {kind}."
            ) from None
        found[str(name)] = number if math.isfinite(number) else None
    return found
