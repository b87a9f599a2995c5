"""A run of a function."""

import pickle
from functools import cached_property
from typing import Any

from faultsearch.errors import InputError
from faultsearch.optimizers.space import Params
from faultsearch.results.run import Run
from faultsearch.results.snapshot import Snapshot
from faultsearch.results.tables import column_for
from faultsearch.tasks.function.job import FunctionJob
from faultsearch.tasks.function.objective import Objective


class FunctionSnapshot(Snapshot):
    @cached_property
    def job(self) -> FunctionJob:
        # Not validated, which would import the user's own optimizer.
        return FunctionJob.model_construct(**self.manifest.job)

    @property
    def loss_name(self) -> str:
        return column_for(self.job.metric_name)

    @property
    def sign(self) -> int:
        return self.job.sign

    @property
    def subtitle(self) -> str:
        return self.job.objective

    @property
    def is_repeatable(self) -> bool:
        name = self.job.objective
        return not (name.startswith("__main__:") or "<" in name or self.job.objects)


class FunctionRun(Run):
    snapshot_type = FunctionSnapshot
    # Known only to the process that has called `fs.optimize`.
    objective: Objective | None = None

    @property
    def best(self) -> Params:
        """The best trial's parameters. After `open_run`, an object that was chosen is its label."""
        space = self.snapshot().manifest.job["space"]
        best = {name: value for name, value in super().best.items() if name in space}
        return self.objective.real(best) if self.objective else best

    def best_state(self) -> Any:
        """What the best trial kept. This unpickles it, so trust the run's folder as code."""
        best = super().best
        winners = (each.fit for each in self.snapshot().winners if each.fit.params == best)
        file = next(filter(None, (trial.outcome.state_file for trial in winners)), None)
        if file is None:
            raise InputError(
                "The best trial kept nothing. An objective does so by trial.keep(state)."
            )
        if (content := self.folder.read(file)) is None:
            raise InputError(f"{self.folder}/{file} is missing.")
        return pickle.loads(content)


RUN = FunctionRun
