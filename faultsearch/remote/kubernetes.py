"""A job as one self-contained KubeRay RayJob, made from the manifests in k8s/."""

import hashlib
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jsonpatch

from faultsearch.errors import InputError
from faultsearch.remote.shipping import JOB_FILE
from faultsearch.specs.files import parse_yaml
from faultsearch.specs.job import GPUS_VARIABLE, Job, trials_per_gpu

MANIFESTS = Path(__file__).parent.parent / "bundled" / "k8s"
JOB_FOLDER = "/etc/faultsearch"
LONGEST_NAME = 47
LARGEST_FILES_BYTES = 100_000
GIB_PER_CPU = 2

Manifest = dict[str, Any]


def ray_job(
    job: Job,
    files: Mapping[str, bytes],
    variables: Mapping[str, str],
    gpu: bool,
    image: str | None,
    retry: bool = False,
) -> Manifest:
    """`variables` are set for the driver. No text of the user's goes into a command line."""
    gpus = job.gpus_per_trial or float(gpu)
    if job.workers == 0:
        raise InputError("With 'workers: 0' the job would run on the head. Give --workers N.")
    if gpu and job.gpus_per_trial == 0:
        raise InputError("--gpu asks for GPUs, and the job has 'gpus_per_trial: 0'. Drop one.")
    cluster, manifest = _read("base/raycluster.yaml"), _read("base/rayjob.yaml")
    if gpus:
        cluster = jsonpatch.apply_patch(cluster, _read("overlays/gpu/gpus.yaml"))
        variables = {**variables, GPUS_VARIABLE: str(gpus)}
    head = cluster["spec"]["headGroupSpec"]["template"]
    (workers,) = cluster["spec"]["workerGroupSpecs"]
    _size(workers, job, gpus)
    for pod in (head, workers["template"]):  # workers need a user's own model
        _mount(pod, files)
    _set_variables(head["spec"]["containers"][0], variables)

    spec = manifest["spec"]
    spec |= {
        "entrypoint": f"faultsearch run {JOB_FOLDER}/{JOB_FILE}" + " --retry" * retry,
        "rayClusterSpec": cluster["spec"],
    }
    image = image or head["spec"]["containers"][0]["image"]
    for pod in (head, workers["template"], spec["submitterPodTemplate"]):
        pod["spec"]["containers"][0]["image"] = image
    manifest["metadata"]["name"] = _name(job.name, repr(spec))
    return manifest


def _read(name: str) -> Any:
    return parse_yaml((MANIFESTS / name).read_bytes(), name)


def _size(workers: Manifest, job: Job, gpus: float) -> None:
    """Room for a whole generation of every search, and no more."""
    at_once = min(job.most_at_once, job.workers or job.most_at_once)
    resources = workers["template"]["spec"]["containers"][0]["resources"]
    usual_cpus, threads = resources["requests"]["cpu"], job.cpus
    per_pod = max(1, int(trials_per_gpu(gpus) if gpus else usual_cpus // threads))
    per_pod = min(per_pod, at_once)
    if (cpus := per_pod * threads) > usual_cpus or not gpus:
        for bound in resources.values():
            bound |= {"cpu": cpus, "memory": f"{GIB_PER_CPU * max(cpus, 2)}Gi"}
    if gpus > 1:
        for bound in resources.values():
            bound["nvidia.com/gpu"] = int(gpus)
    workers["maxReplicas"] = math.ceil(at_once / per_pod)


def _mount(pod: Manifest, files: Mapping[str, bytes]) -> None:
    """The files travel as the pod's annotations, so that nothing else has to be applied first."""
    if sum(map(len, files.values())) > LARGEST_FILES_BYTES:
        raise InputError(
            "The job's files are over 100 kB, too much for a manifest. Install your own code in "
            "the image, or name a dataset that 'faultsearch prepare' has put in the store."
        )
    annotations = pod.setdefault("metadata", {}).setdefault("annotations", {})
    items = []
    for number, (path, content) in enumerate(files.items()):
        key = f"faultsearch/file-{number}"
        try:
            annotations[key] = content.decode()
        except UnicodeDecodeError:
            raise InputError(
                f"The job's {path} must be saved as UTF-8 to go in a manifest."
            ) from None
        items.append({"path": path, "fieldRef": {"fieldPath": f"metadata.annotations['{key}']"}})
    pod["spec"].setdefault("volumes", []).append({"name": "job", "downwardAPI": {"items": items}})
    mounts = pod["spec"]["containers"][0].setdefault("volumeMounts", [])
    mounts.append({"name": "job", "mountPath": JOB_FOLDER, "readOnly": True})


def _set_variables(container: Manifest, variables: Mapping[str, str]) -> None:
    kept = [each for each in container.get("env", []) if each["name"] not in variables]
    # Kubernetes would expand $(NAME) to a secret's value.
    added = [{"name": name, "value": text.replace("$", "$$")} for name, text in variables.items()]
    container["env"] = kept + added


def _name(job_name: str, content: str) -> str:
    """A DNS label that differs with the content, since a RayJob that has run cannot be changed."""
    suffix = "-" + hashlib.sha256(content.encode()).hexdigest()[:6]
    slug = re.sub(r"[^a-z0-9]+", "-", f"fs-{job_name.lower()}")
    return slug[: LONGEST_NAME - len(suffix)].rstrip("-") + suffix
