"""The files that a job needs on the cluster."""

from faultsearch.errors import InputError
from faultsearch.own_code import files_to_ship
from faultsearch.specs.files import to_yaml
from faultsearch.storage import Folder, open_folder
from faultsearch.tasks.task import Task

JOB_FILE = "job.yaml"


def ship(task: Task) -> dict[str, bytes]:
    """Files by relative path, from which `faultsearch run job.yaml` works on any node.

    Installed packages are left out: the cluster's image has to hold them.
    """
    if isinstance(task.job.start, str):
        require_remote(open_folder(task.job.start), "'start'")
    job, files = task.packed()
    return {**files_to_ship(task.own_modules()), **files, JOB_FILE: to_yaml(job)}


def require_remote(folder: Folder, option: str) -> Folder:
    if not folder.is_remote:
        raise InputError(f"The cluster cannot see {folder}. Give {option} as an s3:// URL.")
    return folder
