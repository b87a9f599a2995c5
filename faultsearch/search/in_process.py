"""The executor for `workers: 0`: evaluates a plan's packs one after another, without Ray."""

import logging
from collections.abc import Callable

from faultsearch.process import borrowed_process
from faultsearch.search.output import copied_output
from faultsearch.search.plan import Plan
from faultsearch.search.worker import StartWorker, evaluate_pack
from faultsearch.specs.job import Job

log = logging.getLogger(__name__)


def run_in_process(
    plan: Plan, job: Job, start_worker: StartWorker, on_step: Callable[[], None]
) -> None:
    """No candidate has a deadline here, since it may be waiting in a debugger."""
    if job.trial_timeout != Job.model_fields["trial_timeout"].default:
        log.warning("With 'workers: 0' nothing can stop a trial, so 'trial_timeout' does not hold.")
    worker = start_worker(None if job.gpus_per_trial is None else bool(job.gpus_per_trial))
    with borrowed_process(job.cpus):
        while pack := plan.take():
            plan.settle(pack, evaluate_pack(worker, pack, lambda _: copied_output()))
            on_step()
