"""The manifests, on a real kube-apiserver that holds KubeRay's schemas. No pod ever runs here."""

import json
import secrets
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest
from ray.autoscaler._private.util import validate_config
from ruamel.yaml import YAML

import faultsearch as fs

from local import PROGRAMS, Services, free_ports
from support.workspace import REPOSITORY, command, toy, wait_until, write_job

DEMO = REPOSITORY / "jobs/demo.yaml"
KUBECTL = PROGRAMS[1] / "kubectl"


def documents(text):
    return list(YAML(typ="safe").load_all(text))


def overlay(name):
    folder = REPOSITORY / "k8s/overlays" / name
    return subprocess.check_output([KUBECTL, "kustomize", folder], text=True)


@pytest.fixture(scope="module")
def kubectl(public_data, tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex()
    client, peer, port = free_ports(3)
    (folder / "tokens.csv").write_text(f"{token},tester,1,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", folder / "key.pem", "2048"], check=True)
    connection = f"--server=https://127.0.0.1:{port} --token={token} --insecure-skip-tls-verify"

    def kubectl(arguments, manifest=None):
        line = [KUBECTL, *connection.split(), "--kubeconfig=/dev/null", f"--cache-dir={folder}"]
        return subprocess.run(
            [*line, *arguments.split()], input=manifest, capture_output=True, text=True
        )

    etcd = f"""etcd --listen-client-urls=http://127.0.0.1:{client}
        --advertise-client-urls=http://127.0.0.1:{client} --listen-peer-urls=http://127.0.0.1:{peer}"""
    server = f"""kube-apiserver --etcd-servers=http://127.0.0.1:{client} --cert-dir=.
        --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
        --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24
        --token-auth-file=../tokens.csv --disable-admission-plugins=ServiceAccount
        --service-account-key-file=../key.pem --service-account-signing-key-file=../key.pem
        --service-account-issuer=https://127.0.0.1"""
    with Services(folder) as services:
        services.launch("etcd", etcd.split(), lambda: True)
        services.launch("api", server.split(), lambda: not kubectl("get --raw /readyz").returncode)
        kubectl(f"create -f {public_data / 'kuberay'}").check_returncode()
        wait_until(lambda: not kubectl("get rayjobs,rayclusters").returncode)
        kubectl(f"apply -f {REPOSITORY / 'k8s/base/namespace.yaml'}").check_returncode()
        yield kubectl


def check(kubectl, manifest):
    return kubectl("create --dry-run=server --validate=strict --warnings-as-errors -f -", manifest)


def pod_templates(manifest):
    spec = manifest["spec"]
    cluster = spec.get("rayClusterSpec", spec)
    groups = [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
    submitter = [] if spec is cluster else [spec["submitterPodTemplate"]]
    return [group["template"] for group in groups] + submitter


def assert_accepted(kubectl, manifest):
    """A schema checks less than the API does for a pod, so each template is also tried as one."""
    done = check(kubectl, json.dumps(manifest))
    assert done.returncode == 0, done.stderr
    for template in pod_templates(manifest) if manifest["kind"].startswith("Ray") else []:
        metadata = template.get("metadata", {}) | {"name": "pod", "namespace": "faultsearch"}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
        assert_accepted(kubectl, pod)


@pytest.mark.parametrize(("name", "tag"), [("cpu", "cpu"), ("gpu", "cuda")])
def test_an_overlay_is_accepted_bounded_and_closed(kubectl, name, tag):
    manifests = {each["kind"]: each for each in documents(overlay(name))}
    assert set(manifests) == {"Namespace", "ConfigMap", "NetworkPolicy", "RayCluster", "RayJob"}
    del manifests["Namespace"]  # it exists already
    for manifest in manifests.values():
        assert_accepted(kubectl, manifest)
    cluster, job = manifests["RayCluster"]["spec"], manifests["RayJob"]
    assert job["spec"]["rayClusterSpec"] == cluster
    assert job["spec"]["shutdownAfterJobFinishes"]
    assert (cluster["authOptions"]["mode"], cluster["rayVersion"]) == ("token", version("ray"))
    assert cluster["headGroupSpec"]["serviceType"] == "ClusterIP"
    assert [(g["minReplicas"], g["maxReplicas"]) for g in cluster["workerGroupSpecs"]] == [(0, 8)]
    assert {pod["spec"]["containers"][0]["image"] for pod in pod_templates(job)} == {
        f"faultsearch:{tag}"
    }
    assert ("FAULTSEARCH_GPUS_PER_TRIAL" in json.dumps(cluster["headGroupSpec"])) == (name == "gpu")


def test_the_checks_refuse_a_mistyped_field_and_a_root_user(kubectl):
    printed = fs.k8s(DEMO)
    assert (
        "unknown field"
        in check(kubectl, printed.replace("idleTimeoutSeconds", "idleTimeout")).stderr
    )
    with pytest.raises(AssertionError, match="PodSecurity"):
        assert_accepted(kubectl, documents(printed.replace("runAsUser: 1000", "runAsUser: 0"))[0])


@pytest.mark.parametrize(
    ("options", "pods", "cpus", "gpus"),
    [
        ("", 7, 4, None),  # two searches of 14, four to a pod
        ("--set population=500 --set trials=6000", 250, 4, None),
        ("--workers 2", 1, 2, None),
        ("--set training.threads=8", 28, 8, None),
        ("--gpu", 28, 3, 1),
        ("--set gpus_per_trial=0.125", 4, 8, 1),
    ],
)
def test_a_printed_rayjob_is_accepted_and_sized_by_the_population(
    kubectl, options, pods, cpus, gpus
):
    options = f"--set population=14 --set trials=84 {options}"
    (manifest,) = documents(command("k8s", DEMO, *options.split(), cwd=".").stdout)
    assert_accepted(kubectl, manifest)
    (workers,) = manifest["spec"]["rayClusterSpec"]["workerGroupSpecs"]
    limits = workers["template"]["spec"]["containers"][0]["resources"]["limits"]
    assert (workers["maxReplicas"], limits["cpu"], limits.get("nvidia.com/gpu")) == (
        pods,
        cpus,
        gpus,
    )


@pytest.mark.ray
def test_a_printed_rayjob_holds_all_that_its_entry_point_needs(kubectl, tmp_path):
    name = "Pump 4 (ünits) " + "x" * 80
    job = write_job(
        tmp_path, name=name, dataset=str(REPOSITORY / "datasets/rig.yaml"), models=[toy()], trials=2
    )
    printed = command("k8s", job, "--out", "s3://b/$(AWS_SECRET_ACCESS_KEY); id", cwd=".").stdout
    # As the API server reads it, which is by the rules of YAML 1.1.
    manifest = json.loads(kubectl("create --dry-run=server -o json -f -", printed).stdout)
    assert_accepted(kubectl, documents(printed)[0])
    assert len(manifest["metadata"]["name"]) <= 47
    assert manifest["spec"]["entrypoint"] == "faultsearch run /etc/faultsearch/job.yaml"
    head = pod_templates(manifest)[0]
    assert (
        head["spec"]["containers"][0]["env"][0]["value"] == "s3://b/$$(AWS_SECRET_ACCESS_KEY); id"
    )

    Path("mounted").mkdir()
    for item in head["spec"]["volumes"][0]["downwardAPI"]["items"]:
        key = item["fieldRef"]["fieldPath"].split("'")[1]
        Path("mounted", item["path"]).parent.mkdir(exist_ok=True)
        Path("mounted", item["path"]).write_text(head["metadata"]["annotations"][key])
    done = command("run", "mounted/job.yaml", "--out", "run", cwd=".", env={"PYTHONPATH": ""})
    assert "support.toy_models:Toy" in done.stdout


def test_another_image_gives_another_name():
    first, second = (documents(fs.k8s(DEMO, image=image))[0] for image in ("a:1", "a:2"))
    assert first["metadata"]["name"] != second["metadata"]["name"]


def test_local_data_is_refused_without_a_store(tmp_path):
    assert "Give --store" in command("k8s", write_job(tmp_path), cwd=".", status=2).stderr


def test_the_launcher_file_passes_rays_own_schema():
    (config,) = documents((REPOSITORY / "cluster/aws-gpu.yaml").read_text())
    validate_config(config)
    with pytest.raises(Exception, match="idle_minutes"):
        validate_config(config | {"idle_minutes": 1})
