"""What evaluates candidates, and how whatever goes wrong there becomes their outcome."""

import bdb
import errno
import math
import os
import signal
import socket
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from faultsearch.errors import FaultsearchError
from faultsearch.redaction import redacted
from faultsearch.search.output import Output, tidied
from faultsearch.search.packs import Pack
from faultsearch.search.records import Outcome

LONGEST_ERROR = 500
# A disk or a network that fails says nothing about the candidate that was using it.
MACHINE_ERRORS = {
    *(errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE),
    *(errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTUNREACH),
}


class Worker(ABC):
    """A task's part on a worker. It lives for many packs, so it loads its data once."""

    device = "cpu"

    @abstractmethod
    def evaluate(self, pack: Pack) -> list[Outcome]:
        """An outcome for each candidate. There is one, unless the problem is stacked.

        A candidate with `steps` stops there as `paused`, unless that is the last rung.
        If the outcome has a `checkpoint`, the candidate gets that back to go on from.

        An exception fails the candidate. A `FaultsearchError` stops the run.
        """


# Is told whether the trial was granted GPUs; or None, if it may take any that it finds.
StartWorker = Callable[[bool | None], Worker]
# Collects what is printed during an evaluation, and may also hold it to its deadline.
Watch = Callable[[Pack], AbstractContextManager[Output]]


def evaluate_pack(worker: Worker, pack: Pack, watch: Watch) -> list[Outcome]:
    """An outcome for each candidate, in order."""
    parts = [pack] if pack.inputs else [pack.only([each]) for each in pack.candidates]
    return [outcome for part in parts for outcome in _evaluate_together(worker, part, watch)]


def _evaluate_together(worker: Worker, pack: Pack, watch: Watch) -> list[Outcome]:
    """A stack that fails is halved, until the failure is one candidate's."""
    started, trace, candidates = time.time(), "", pack.candidates
    if started > pack.ends and not pack.final:
        return [Outcome(status="interrupted") for _ in candidates]
    with watch(pack) as output:
        try:
            outcomes = _evaluate(worker, pack)
        except (FaultsearchError, bdb.BdbQuit):
            raise
        except (Exception, SystemExit) as error:
            if _is_request_to_stop(error):
                raise
            outcomes, trace = [_failure(error)], _traceback(error)
    if len(outcomes) < len(candidates):
        halves = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        return [o for half in halves for o in _evaluate_together(worker, pack.only(half), watch)]

    share, printed = (time.time() - started) / len(candidates), tidied(output.text + trace)
    for place, outcome in enumerate(outcomes):
        outcome.started, outcome.seconds = started + place * share, share
        outcome.device, outcome.output = outcome.device or worker.device, printed
        outcome.worker = f"{socket.gethostname()}:{os.getpid()}"
    return outcomes


def _evaluate(worker: Worker, pack: Pack) -> list[Outcome]:
    if (earlier := pack.candidates[0].earlier) and earlier.checkpoint_file:
        pack = pack if earlier.checkpoint else _with_checkpoint_remade(worker, pack)
    outcomes = worker.evaluate(pack)
    for candidate, outcome in zip(pack.candidates, outcomes, strict=True):
        if candidate.earlier and outcome.unread:
            outcome.unread = sorted({*outcome.unread} & {*(candidate.earlier.unread or ())}) or None
        if outcome.checkpoint:
            outcome.checkpoint_file = pack.checkpoint_file(candidate)
            limit = math.inf if candidate.earlier else pack.checkpoint_limit
            if (outcome.loss or 0) > (limit if outcome.status == "paused" else pack.best_loss):
                outcome.checkpoint = None
    return outcomes


def _with_checkpoint_remade(worker: Worker, pack: Pack) -> Pack:
    """Trains the candidate again rung by rung, so that a lost checkpoint changes no result."""
    (candidate,), remade = pack.candidates, None
    last = (candidate.steps or 0) - (not pack.final)
    for steps in (each for each in pack.rungs if each <= last):
        leg = replace(candidate, steps=steps, earlier=remade)
        (remade,) = worker.evaluate(Pack(pack.search, (leg,), rungs=pack.rungs, ends=pack.ends))
        if remade.status != "paused":
            break
    remade = remade if remade and remade.checkpoint else None
    return replace(pack, candidates=(replace(candidate, earlier=remade),))


def _is_request_to_stop(error: BaseException) -> bool:
    """Whether the handler of a signal, such as SIGTERM, has raised it."""
    handlers = {getattr(signal.getsignal(n), "__code__", None) for n in signal.valid_signals()}
    frames = traceback.walk_tb(error.__traceback__)
    return isinstance(error, SystemExit) and any(frame.f_code in handlers for frame, _ in frames)


def _failure(error: BaseException) -> Outcome:
    kind, message = type(error).__name__, str(error).strip()
    if not message:  # a bare `assert`, for one
        frame = traceback.extract_tb(error.__traceback__)[-1]
        message = f"{frame.line} ({Path(frame.filename).name}, line {frame.lineno})".strip()
    # Torch has an error of its own for a GPU's memory, and a plain RuntimeError for a CPU's.
    is_memory = isinstance(error, MemoryError) or kind == "OutOfMemoryError"
    is_machine = isinstance(error, OSError) and error.errno in MACHINE_ERRORS
    return Outcome(
        status="out_of_memory" if is_memory or "can't allocate memory" in message else "failed",
        error=redacted(f"{kind}: {message}")[:LONGEST_ERROR],
        is_machine_fault=is_machine or isinstance(error, ConnectionError) or None,
    )


def _traceback(error: BaseException) -> str:
    """From the task's worker down."""
    frames = error.__traceback__ and error.__traceback__.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))
