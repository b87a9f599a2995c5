"""Calls a user's function on a worker."""

from collections.abc import Collection
from contextlib import suppress
from copy import deepcopy
from importlib import import_module
from inspect import ismodule

from faultsearch.parameters import WatchedParams
from faultsearch.process import seed_everything
from faultsearch.search.packs import Pack, candidate_seed
from faultsearch.search.records import RESULTS, Outcome
from faultsearch.search.worker import Worker
from faultsearch.tasks.function.job import FunctionJob
from faultsearch.tasks.function.objective import Objective
from faultsearch.tasks.function.trial import Stopped, Trial, named_numbers


class FunctionWorker(Worker):
    """`libraries` are imported first, so that they are seeded and their threads limited."""

    def __init__(
        self,
        job: FunctionJob,
        objective: Objective,
        libraries: Collection[str],
        has_gpu: bool | None,
    ) -> None:
        self._job, self._objective, self.device = job, objective, "cuda" if has_gpu else "cpu"
        for name in libraries:
            import_module(name)

    def evaluate(self, pack: Pack) -> list[Outcome]:
        (candidate,), job, objective = pack.candidates, self._job, self._objective
        seed = candidate_seed(pack.search.seed, candidate.params)
        seed_everything(seed, self.device)
        # A copy, since the function may change a list or train a module that is one of the choices.
        given = objective.real(candidate.params).items()
        params = WatchedParams({n: v if ismodule(v) else deepcopy(v) for n, v in given})
        trial, returned = Trial(job, pack, seed, self.device), None
        with suppress(Stopped):
            returned = objective.function(*(params, trial)[: 1 + objective.takes_trial])
        trial.end()
        outcome = Outcome(status=trial.status, curves=trial.curves)
        outcome.unread = sorted(candidate.params.keys() - params.read) or None
        for curve in outcome.curves:
            outcome.epochs = len(curve.validation)
            outcome.loss = min(curve.validation) if trial.status in (*RESULTS, "pruned") else None
        if trial.status in RESULTS and (returned is not None or not outcome.curves):
            if returned is None:
                raise TypeError("The objective returned nothing, and reported nothing.")
            outcome.values = named_numbers(returned, job, outcome.loss is None)
            if (score := outcome.values.get(job.metric_name, ...)) is None:
                outcome.status, outcome.loss = "diverged", None
            elif score is not ...:
                outcome.loss = job.sign * score
        if outcome.status in RESULTS and (checkpoint := trial.checkpoint):
            outcome.state = checkpoint.kept if (outcome.loss or 0) <= pack.best_loss else None
            if outcome.status == "paused" and trial.has_read_state:
                outcome.checkpoint = trial.pickled(checkpoint)
                outcome.checkpoint_steps = checkpoint.steps
        return [outcome]
