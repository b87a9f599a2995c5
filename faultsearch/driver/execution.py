"""Runs a job, or resumes it. All that can be refused is refused before Ray starts."""

import logging
import os
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack

from faultsearch.data.dataset import Dataset
from faultsearch.data.labels import about_healthy
from faultsearch.driver.claim import claim_run, library_versions, refuse_smaller_budget
from faultsearch.driver.progress import Progress
from faultsearch.driver.recorder import Recorder, write_tables
from faultsearch.driver.reporting import leave_report
from faultsearch.errors import FaultsearchError, InputError, listing
from faultsearch.formats import printable
from faultsearch.manifests import read_manifest
from faultsearch.models import load_model
from faultsearch.results.manifest import RunManifest
from faultsearch.search.clock import Clock
from faultsearch.search.history import History
from faultsearch.search.journal import Journal
from faultsearch.search.plan import Plan
from faultsearch.search.records import Ended, Started
from faultsearch.search.setups import set_up_models
from faultsearch.specs.files import to_yaml
from faultsearch.specs.job import Job
from faultsearch.storage import Folder
from faultsearch.tune.nursery import nursery

log = logging.getLogger(__name__)
WORKER_MODULES = ("faultsearch.tune.trainable", "faultsearch.training.worker")


def execute(
    job: Job, get_dataset: Callable[[str | None], Dataset], folder: Folder, quiet: bool
) -> None:
    """`get_dataset` is given the fingerprint of the run's dataset, if there is a run already."""
    started = time.time()
    with nursery(WORKER_MODULES, job.training.threads) as nursery_socket:
        for model in job.models:
            load_model(model.class_name)  # a mistyped name should not wait for a download
        _refuse_a_passing_folder(folder)
        earlier = read_manifest(folder, RunManifest)
        dataset = get_dataset(earlier.dataset.fingerprint if earlier else None)
        set_up_models(job, dataset.manifest)  # nor should a job that cannot run claim a folder
        job, manifest, split = claim_run(folder, job, dataset)

        journal = Journal(folder)
        journal.check_whole()
        history = History(journal.records)
        if history.budgets:
            refuse_smaller_budget(folder, history.budgets[-1], job)
        setups = set_up_models(job, dataset.manifest, manifest.columns)
        plan = Plan(job, setups, split, history, Clock.of(job, started, history))
        _announce(folder, manifest, dataset, history)

        if not plan.width and history.end and history.end.state == "finished":
            write_tables(folder, manifest, journal)
            leave_report(job, folder, manifest, journal, plan.clock)
            return
        journal.append([_started(job, plan, started)])
        place = job.dataset if folder.is_remote else job.dataset.removeprefix(f"{folder}/")
        folder.write("job.yaml", to_yaml(job.model_copy(update={"dataset": place})))
        try:
            _drive(job, plan, folder, Recorder(folder, manifest, journal), quiet, nursery_socket)
        finally:
            if not plan.width:  # all its work is done, even if a search has failed
                leave_report(job, folder, manifest, journal, plan.clock)


def _refuse_a_passing_folder(folder: Folder) -> None:
    if "/runtime_resources/working_dir_files/" in folder.url:
        raise InputError(
            "This run would be written to the submitted job's working directory, which Ray deletes "
            "when the job ends. Give --store s3://bucket/folder."
        )


def _announce(folder: Folder, manifest: RunManifest, dataset: Dataset, history: History) -> None:
    facts, split = dataset.manifest, manifest.split
    log.info(
        "%s%s: %d rows of %d classes; %d are kept for testing %s.",
        facts.name,
        " (simulated)" if facts.simulated else "",
        facts.rows,
        len(facts.classes),
        split.test_rows,
        split.level,
    )
    for finding in manifest.audit:
        log.info("Audit, %s: %s %s", finding.check, finding.found, finding.action)
    if not manifest.audit:
        log.info("Audit: no leak found.")
    log.info("%s", printable(about_healthy(manifest.healthy)))
    if untested := [name for name in facts.classes if name not in split.levels]:
        log.warning("No test rows for %s, so the scores leave these out.", listing(untested))
    done = sum(map(len, history.trials.values()))
    log.info(
        "%s %s", f"Resuming after {done} trials in" if history.starts else "Writing to", folder
    )


def _started(job: Job, plan: Plan, started: float) -> Started:
    return Started(
        time=started,
        driver=f"{socket.gethostname()}:{os.getpid()}",
        trials=job.trials,
        generations=job.generations,
        planned=list(plan.planned.items()),
        libraries=library_versions(),
    )


def _drive(
    job: Job,
    plan: Plan,
    folder: Folder,
    recorder: Recorder,
    quiet: bool,
    nursery_socket: str | None,
) -> None:
    with ExitStack() as cluster:
        # The journal is closed first: after SIGTERM there may be no time left to leave Ray.
        try:
            if plan.width:
                _run_on_ray(job, plan, folder, recorder, quiet, cluster, nursery_socket)
            if failure := plan.failure():
                raise FaultsearchError(failure)
        except Exception as error:
            recorder.end(Ended(time=time.time(), state="failed", error=str(error)))
            raise
        except BaseException:
            recorder.end(Ended(time=time.time(), state="stopped"))
            log.warning("Stopped. The same command resumes the run.")
            raise
        recorder.end(Ended(time=time.time(), state="finished"))


def _run_on_ray(
    job: Job,
    plan: Plan,
    folder: Folder,
    recorder: Recorder,
    quiet: bool,
    cluster: ExitStack,
    nursery_socket: str | None,
) -> None:
    from faultsearch.tune import connect  # a run that is finished needs no Ray
    from faultsearch.tune.experiment import run_experiment
    from faultsearch.tune.trainable import Assignment

    assignment = Assignment(job, folder.url)
    embedded = cluster.enter_context(connect(nursery_socket=nursery_socket))
    with Progress(plan, job.training.final_epochs / job.training.epochs, quiet) as progress:
        plan.listeners += [recorder.record, progress.note]

        def on_step() -> None:
            recorder.check()
            progress.tick()

        run_experiment(plan, assignment, embedded, on_step)
