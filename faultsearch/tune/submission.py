"""Runs a command on a cluster through the Ray Jobs API, and follows it."""

import logging
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from unittest.mock import patch
from urllib.parse import urlsplit

from aiohttp import ClientError
from fsspec.asyn import get_loop, sync
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobStatus, JobSubmissionClient

from faultsearch.errors import FaultsearchError, InputError
from faultsearch.storage import open_folder
from faultsearch.tune.private.job_client import quieten_job_client

log = logging.getLogger(__name__)
LARGEST_FILES_BYTES = 100 << 20


class Submitter:
    """Ray finds the cluster's token in RAY_AUTH_TOKEN, RAY_AUTH_TOKEN_PATH or ~/.ray/auth_token."""

    def __init__(self, address: str) -> None:
        parts = urlsplit(address)
        if parts.scheme not in ("http", "https") or "@" in parts.netloc or parts.query:
            raise InputError(
                "--address is the cluster's dashboard, as in http://127.0.0.1:8265. "
                "A token goes in RAY_AUTH_TOKEN."
            )
        quieten_job_client()
        self._address = address
        try:
            # The client lets either variable replace the address that it is given.
            with patch.dict(os.environ, RAY_ADDRESS=address, RAY_API_SERVER_ADDRESS=address):
                self._client = JobSubmissionClient(address)
        except AuthenticationError:
            raise InputError(
                f"The cluster at {address} refused the token. Put its own in RAY_AUTH_TOKEN."
            ) from None
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(f"No Ray cluster answers at {address}: {error}") from None

    def run(self, command: Sequence[str], files: Mapping[str, bytes], quiet: bool) -> None:
        """Returns if the command succeeds. Its standard output is dropped."""
        if sum(map(len, files.values())) > LARGEST_FILES_BYTES:
            raise InputError("The job's own code is over Ray's 100 MiB. Install it on the cluster.")
        with tempfile.TemporaryDirectory() as scratch:
            for name, content in files.items():
                open_folder(scratch).write(name, content)
            try:
                job_id = self._client.submit_job(
                    entrypoint=f"{shlex.join(command)} >/dev/null",
                    runtime_env={"working_dir": scratch},
                )
            except (OSError, RuntimeError) as error:
                raise FaultsearchError(f"{self._address} did not take the job: {error}") from None
        log.info("Submitted %s", job_id)
        try:
            details = self._follow(job_id, quiet)
        except KeyboardInterrupt:
            log.warning(
                "The job goes on. To end it: ray job stop --address %s %s", self._address, job_id
            )
            raise
        except (OSError, RuntimeError, ClientError) as error:
            raise FaultsearchError(
                f"Lost contact with {self._address} ({type(error).__name__}). 'faultsearch status' "
                "shows how far the run is; if the cluster is gone, submit it again to resume."
            ) from None
        if details.status != JobStatus.SUCCEEDED:
            raise _failure(job_id, details)

    def _follow(self, job_id: str, quiet: bool) -> JobDetails:
        if not quiet:
            # On a background loop, since a notebook's thread already has one running.
            sync(get_loop(), self._copy_log, job_id)
        while not (details := self._client.get_job_info(job_id)).status.is_terminal():
            time.sleep(0.5)
        return details

    async def _copy_log(self, job_id: str) -> None:
        async for text in self._client.tail_job_logs(job_id):
            print(text, end="", file=sys.stderr, flush=True)


def _failure(job_id: str, details: JobDetails) -> FaultsearchError:
    code = details.driver_exit_code or 1
    last_line = (details.message or "").strip().rpartition("\n")[2].removeprefix("Error: ")
    cause = "was stopped" if details.status == JobStatus.STOPPED else f"failed: {last_line}"
    error = (InputError if code == InputError.exit_status else FaultsearchError)(
        f"{job_id} {cause}"
    )
    error.exit_status = code if code > 0 else 128 - code
    return error
