"""Runs a job, or resumes it. All that can be refused is refused before Ray starts."""

import logging
import os
import shlex
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress

from faultsearch.driver.opening import OpenedRun, library_versions, open_or_create
from faultsearch.driver.progress import Progress
from faultsearch.driver.recorder import Recorder, RunLog
from faultsearch.driver.reporting import leave_report, write_tables
from faultsearch.driver.runs import run_in
from faultsearch.errors import FaultsearchError
from faultsearch.manifests import MANIFEST
from faultsearch.messages import handled_by
from faultsearch.redaction import redacted
from faultsearch.results.run import Run
from faultsearch.results.snapshot import Snapshot
from faultsearch.search.history import History
from faultsearch.search.in_process import run_in_process
from faultsearch.search.packs import CHECKPOINTS
from faultsearch.search.pickling import pickled
from faultsearch.search.plan import Plan
from faultsearch.search.records import Ended, Started
from faultsearch.specs.files import to_yaml
from faultsearch.storage import Folder
from faultsearch.tasks import run_class
from faultsearch.tasks.task import Task
from faultsearch.tune.private.fork_server import fork_server

log = logging.getLogger(__name__)


def execute(task: Task, folder: Folder, quiet: bool, retry: bool = False) -> Run:
    """`retry` takes changed code for a fix, and runs the failed trials again."""
    started, run_log = time.time(), RunLog()
    modules = ["faultsearch.tune.trainable", *task.modules_to_preload()]
    forks = nullcontext() if task.job.workers == 0 else fork_server(modules, task.job.cpus)
    with forks as fork_socket, handled_by(run_log):
        opened = open_or_create(task, folder, started, retry)
        job, plan, end = task.job, opened.plan, opened.history.end

        def snapshot() -> Snapshot:
            kind, history = run_class(job.task), History(opened.journal.records)
            return kind.snapshot_type(folder.name, folder, opened.manifest, history, kind.contents)

        _announce(task, folder, opened)
        if not plan.width and end and end.state == "finished" and not opened.has_new_code:
            log.info("Its budget is spent. A larger one extends it.")
            write_tables(opened.journal, snapshot())
            leave_report(job, snapshot, plan.clock)
            return run_in(folder)
        opened.journal.append([_started(task, plan, started)])
        folder.write(MANIFEST, opened.manifest.to_bytes())
        folder.write("job.yaml", to_yaml(task.stored_job(folder)))
        run_log.send_to(recorder := Recorder(folder, opened.journal, snapshot))
        try:
            _drive(task, plan, folder, recorder, quiet, fork_socket)
        finally:
            if not plan.width:  # all its work is done, even if a search has failed
                leave_report(job, snapshot, plan.clock)
    return run_in(folder)


def _announce(task: Task, folder: Folder, opened: OpenedRun) -> None:
    history, restarts = opened.history, opened.plan.restarts
    for level, line in task.announcement(opened.manifest):
        log.log(level, "%s", line)
    verb = f"Resuming after {history.trials_done} trials in" if history.starts else "Writing to"
    log.info("%s %s", verb, folder)
    if reruns := sum(map(len, restarts.values())):
        log.info("Failed trials that will run again: %d.", reruns)
    if changed := sum(not numbers for numbers in restarts.values()):
        log.info(
            "Searches whose population, space or libraries have changed: %d. Each goes on with a "
            "new optimizer, which is told all its finished trials.",
            changed,
        )


def _started(task: Task, plan: Plan, started: float) -> Started:
    return Started(
        time=started,
        driver=f"{socket.gethostname()}:{os.getpid()}",
        trials=task.job.trials,
        generations=task.job.generations,
        time_limit=task.job.time,
        planned=list(plan.planned.items()),
        libraries=library_versions(),
        restarts=list(plan.restarts.items()),
    )


def _drive(
    task: Task, plan: Plan, folder: Folder, recorder: Recorder, quiet: bool, fork_socket: str | None
) -> None:
    with ExitStack() as cluster:
        # The journal is closed first: after SIGTERM there may be no time left to leave Ray.
        try:
            if plan.width:
                with Progress(plan, task.job, quiet) as progress:
                    plan.listeners += [recorder.record, progress.note]
                    _evaluate(task, plan, folder, recorder, progress.tick, cluster, fork_socket)
                recorder.log(progress.line())
            if failure := plan.failure():
                log.warning("%s", _after_failures(folder))
                raise FaultsearchError(failure)
        except Exception as error:
            cause, is_complete = redacted(str(error)), not plan.width or None
            recorder.end(
                Ended(time=time.time(), state="failed", error=cause, is_complete=is_complete)
            )
            raise
        except BaseException:
            log.warning("Stopped. The same command resumes the run.")
            recorder.end(Ended(time=time.time(), state="stopped"))
            raise
        if failed := plan.failed:
            log.warning("Trials that have failed: %d. %s", failed, _after_failures(folder))
        recorder.end(Ended(time=time.time(), state="finished"))
        with suppress(FaultsearchError, OSError):  # a store need not allow deleting
            (folder / CHECKPOINTS).delete()


def _after_failures(folder: Folder) -> str:
    command = shlex.join(["faultsearch", "logs", folder.url, "--failed"])
    return f"The tracebacks: {command}. After a fix, --retry (retry=True) runs them again."


def _evaluate(
    task: Task,
    plan: Plan,
    folder: Folder,
    recorder: Recorder,
    tick: Callable[[], None],
    cluster: ExitStack,
    fork_socket: str | None,
) -> None:
    job, start_worker = task.job, task.worker_starter(folder)

    def on_step() -> None:
        # In this process the next trial could take the journal's thread down with it.
        recorder.check(wait=job.workers == 0)
        tick()

    if job.workers == 0:
        with task.evaluating_here():
            run_in_process(plan, job, start_worker, on_step)
        return
    content = pickled(start_worker)
    from faultsearch.tune import connect  # imports Ray

    is_embedded = cluster.enter_context(connect(fork_socket=fork_socket))
    from faultsearch.tune.experiment import run_experiment
    from faultsearch.tune.resources import Demand

    demand = Demand.of(job, lambda: task.can_use_gpu(is_embedded))
    run_experiment(plan, job, content, demand, is_embedded, on_step)
