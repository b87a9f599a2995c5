"""What evaluates candidates, and how whatever goes wrong there becomes their outcome."""

import bdb
import errno
import os
import signal
import socket
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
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
            outcomes = worker.evaluate(pack)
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
