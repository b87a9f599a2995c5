"""The second argument of an objective."""

import math
import pickle
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import cloudpickle

from faultsearch.errors import InputError, listing
from faultsearch.process import random_states, set_random_states
from faultsearch.search.packs import Pack
from faultsearch.search.records import RESULTS, Curve, Status
from faultsearch.tasks.function.job import FunctionJob


class Stopped(BaseException):
    """Ends an objective that reports on after its last step. `except Exception` lets it pass."""


class Checkpoint(NamedTuple):
    """What an objective kept after so many steps, and the global generators as they then were."""

    steps: int
    kept: bytes
    random_states: dict[str, Any]


class Steps:
    """The numbers of the steps to run now. Its length is that of the whole training."""

    def __init__(self, numbers: Callable[[], Iterator[int]], count: int) -> None:
        self._numbers, self._count = numbers, count

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[int]:
        return self._numbers()


class Trial:
    """One stretch of a candidate's training.

    `seed` follows from the search's seed and the parameters. `device` is `cuda` if the trial has
    GPUs, and else `cpu`.
    """

    def __init__(self, job: FunctionJob, pack: Pack, seed: int, device: str) -> None:
        (self._candidate,) = pack.candidates
        self.number, self.seed, self.device = self._candidate.number, seed, device
        self.status: Status = "ok"
        self.checkpoint: Checkpoint | None = None
        # Whether it can go on from a checkpoint. One that never asks for it starts again instead.
        self.has_read_state = False
        self._job, self._pack, self._state = job, pack, None
        self._pauses_at = self._candidate.steps if self._candidate.steps != job.steps else None
        # The steps that have been begun. Each report ends one, unless `steps` counts them.
        self._first_step, self._step, self._counts_steps = 0, 0, False
        self._is_at_rung = False
        self._reports: list[dict[str, float | None]] = []
        self._report_steps: list[int] = []
        self._losses: list[float] = []
        self._best = math.inf

    @property
    def state(self) -> Any:
        """What the candidate kept before it was paused, or else None."""
        is_first = not (self.has_read_state or self._step)
        self.has_read_state |= is_first
        if is_first and (earlier := self._candidate.earlier) and earlier.checkpoint:
            self.checkpoint, reports = pickle.loads(earlier.checkpoint)
            assert self.checkpoint
            self._state = pickle.loads(self.checkpoint.kept)
            for self._step, numbers in reports:
                self._note(numbers)
            self._step = self._first_step = self.checkpoint.steps
            set_random_states(self.checkpoint.random_states)
        return self._state

    @property
    def steps(self) -> Steps:
        if self._job.steps is None:
            raise InputError("The objective uses trial.steps, so say how many with 'steps'.")
        return Steps(self._step_numbers, self._job.steps)

    def report(self, value: Any = None, /, **numbers: Any) -> None:
        """Ends a step, with a number or a dict of numbers. The best step's counts."""
        if self.status != "ok" or (self._step == self._job.steps and not self._counts_steps):
            raise Stopped
        if value is not None:
            numbers |= value if isinstance(value, Mapping) else {self._job.metric_name: value}
        found = named_numbers(numbers, self._job)
        if found[self._job.metric_name] is None:
            self.status = "diverged"
            return
        self._step += not self._counts_steps
        self._note(found)
        done, cutoffs = len(self._losses), self._pack.cutoffs
        if done <= len(cutoffs) and self._best > cutoffs[done - 1]:
            self.status = "pruned"
        elif self._step == self._pauses_at and not self._counts_steps:
            self.status = "paused"
        elif time.time() > self._pack.ends and self._step not in (self._job.steps, self._pauses_at):
            self.status = "interrupted"

    def keep(self, state: Any) -> None:
        """Takes a copy of anything that can be pickled. The run stores the best candidate's."""
        if self.status in RESULTS:
            kept = cloudpickle.dumps(state)
            self.checkpoint = Checkpoint(self._step, kept, random_states(self.device))

    def end(self) -> None:
        """One that has left its loop before the rung has converged, and is complete."""
        if self.status == "ok" and self._is_at_rung:
            self.status = "paused"

    @property
    def curves(self) -> list[Curve]:
        names = dict.fromkeys(name for report in self._reports for name in report)
        values = {name: [report.get(name) for report in self._reports] for name in names}
        return [Curve(validation=self._losses, values=values)] if self._losses else []

    def pickled(self, checkpoint: Checkpoint) -> bytes:
        """With the reports that led up to it."""
        reports = zip(self._report_steps, self._reports, strict=True)
        return pickle.dumps((checkpoint, [each for each in reports if each[0] <= checkpoint.steps]))

    def _step_numbers(self) -> Iterator[int]:
        """A function may loop over them several times, as for the folds of a cross-validation."""
        if self.checkpoint and self._first_step and not self._counts_steps:
            set_random_states(self.checkpoint.random_states)  # whatever it has drawn to set up
        self._counts_steps = True
        for step in range(self._first_step, self._job.steps or 0):
            # A function that reports only now and then runs on until it has.
            has_reported = self._report_steps[-1:] > [self._first_step]
            self._is_at_rung = has_reported and step >= (self._pauses_at or math.inf)
            if self.status != "ok" or self._is_at_rung:
                return
            self._step = step + 1
            yield step

    def _note(self, numbers: dict[str, float | None]) -> None:
        self._reports.append(numbers)
        self._report_steps.append(self._step)
        self._losses.append(self._job.sign * (numbers[self._job.metric_name] or 0.0))
        self._best = min(self._best, self._losses[-1])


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
