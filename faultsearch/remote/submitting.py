"""Sends jobs to a cluster."""

from collections.abc import Callable

from faultsearch.remote.shipping import JOB_FILE, require_remote, ship
from faultsearch.storage import Folder
from faultsearch.tasks.task import Task


def submitter(
    address: str, store: Folder, out: Folder, quiet: bool, retry: bool
) -> Callable[[Task, Folder], None]:
    """Checks the bucket and the token. Gives a call that runs a job there, to its end."""
    from faultsearch.tune.submission import Submitter  # imports Ray

    for place, option in ((store, "--store"), (out, "--out")):
        require_remote(place, option).names()  # wrong credentials are better found here
    client = Submitter(address)

    def send(task: Task, run: Folder) -> None:
        command = ["faultsearch", "run", JOB_FILE, "--store", store.url, "--out", run.url]
        client.run(command + ["--retry"] * retry, ship(task), quiet)

    return send
