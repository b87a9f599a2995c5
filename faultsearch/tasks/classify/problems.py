"""Poses each of a job's models to the engine as a problem."""

import math
from collections.abc import Sequence

from faultsearch.data.splits import Split
from faultsearch.models import BASELINE
from faultsearch.optimizers.space import Params
from faultsearch.own_code import class_digests
from faultsearch.search.packs import PACK_WORK
from faultsearch.search.problem import FinalFit, Problem
from faultsearch.search.records import Trial
from faultsearch.search.rungs import rungs_for
from faultsearch.tasks.classify.job import ClassifyJob
from faultsearch.training.resolved import ResolvedModel

# A rough CPU core. Only proportions matter, and they must not depend on the machine.
SECONDS_PER_BATCH = 3e-4
SECONDS_PER_MULTIPLY_ADD = 1e-10
# In batches' overheads: what each member adds to a stack's step, and what a full one takes.
STACKED_OVERHEAD, FULL_STACK = 0.15, 8
# A network usually stops early, at about this share of its most epochs.
SHARE_OF_FINAL_EPOCHS = 0.25


def problem_of(name: str, resolved: ResolvedModel, job: ClassifyJob, split: Split) -> Problem:
    model, training = resolved.model, job.training
    optimizers = next((each.optimizers for each in job.models if each.name == name), [])
    rows = training.epochs * sum(len(fold.train) for fold in split.folds)
    defaults = model.training_defaults(training.batch_size) | resolved.values
    has_rungs = job.has_rungs and model.can_pause()
    rungs = rungs_for(training.epochs, training.final_epochs) if has_rungs else ()
    is_stacked = bool(model.stack) and not rungs

    def work(params: Params) -> float:
        if (multiply_adds := model.multiply_adds(resolved.values | params, resolved.shape)) is None:
            return math.inf
        size = max(1, (defaults | params).get("batch_size", training.batch_size))
        overhead = SECONDS_PER_BATCH * (STACKED_OVERHEAD if is_stacked else model.batch_overhead)
        return (overhead + SECONDS_PER_MULTIPLY_ADD * multiply_adds * size) * (rows / size)

    def finalists(ranked: Sequence[Trial]) -> list[Trial]:
        places = model.finalists([trial.params for trial in ranked], resolved.defaults)
        return [ranked[place] for place in places]

    # A stack gains in every batch, however long it trains.
    full_stack = FULL_STACK * SECONDS_PER_BATCH * (rows / training.batch_size)
    usual_epochs = SHARE_OF_FINAL_EPOCHS * training.final_epochs
    is_baseline = name == BASELINE or job.untuned or optimizers == []
    return Problem(
        name,
        resolved.space,
        optimizers,
        resolved.first or (_untuned(resolved, defaults) if job.has_rungs else ()),
        defaults,
        baseline=resolved.untuned if is_baseline else None,
        final_fit=FinalFit(
            finalists,
            # A model that is kept must be of the code that `run.model` will build it with.
            [job.refit, class_digests([resolved.name] if ":" in resolved.name else [])],
            model.job_defaults.final_share,
            usual_epochs / training.epochs if model.training_space and not rungs else 2,
        ),
        rungs=rungs,
        usual_steps=usual_epochs,
        stops_early=job.stops_early and not rungs,
        work=work,
        pack_work=max(PACK_WORK, full_stack if is_stacked else 0),
        is_stacked=is_stacked,
    )


def _untuned(resolved: ResolvedModel, defaults: Params) -> list[Params]:
    """The untuned model as a candidate, if the space holds it apart from what the job has fixed."""
    untuned = defaults | resolved.untuned
    candidate = resolved.space.completed({}, untuned)
    searched = {n: v for n, v in candidate.items() if resolved.space.dimensions[n].size > 1}
    return [candidate] if searched.items() <= untuned.items() else []
