"""A head and two worker nodes that share only S3, with token authentication, and parts that die."""

import io
import json
import os
import random
import re
import shutil
import signal
import socket
import time
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal

import faultsearch as fs
from faultsearch.data.dataset import Dataset
from faultsearch.search.journal import AnotherDriverError, Journal
from faultsearch.search.records import Ended
from faultsearch.storage import open_folder, s3

from local import BUCKET, LocalCluster, free_ports
from support.examples import write_example
from support.runs import assert_readers_agree, assert_same_run
from support.workspace import (
    REPOSITORY,
    TESTS,
    blobs,
    command,
    finish,
    results,
    start,
    table_recipe,
    toy,
    trials_done,
    wait_until,
    write_job,
)

pytestmark = pytest.mark.ray
STORE = f"s3://{BUCKET}"
NODES = ("node0", "node1")
SLOW = {"models": [toy(sleep=0.3)], "optimizers": ["fox"], "population": 6, "trials": 48}


@pytest.fixture(scope="module")
def cluster():
    with (
        TemporaryDirectory(prefix="fs", dir="/tmp") as scratch,
        LocalCluster(Path(scratch)) as cluster,
        pytest.MonkeyPatch.context() as patch,
    ):
        cluster.env["TOY_LOG"] = f"{scratch}/fits"
        for name, value in cluster.env.items():
            patch.setenv(name, value)
        cluster.start_s3()
        start_ray(cluster)
        yield cluster


def start_ray(cluster):
    cluster.start_head()
    for name in NODES:
        cluster.start_worker(name)


def take_fits(cluster):
    """The lines that toy models have logged since the last call."""
    log = Path(cluster.env["TOY_LOG"])
    log.touch()
    lines = [line.split() for line in log.read_text().splitlines()]
    log.write_text("")
    return lines


def submit(name, *options, cwd=".", **env):
    return start("submit", "job.yaml", "--out", f"{STORE}/runs/{name}", *options, cwd=cwd, env=env)


@pytest.fixture(scope="module")
def undisturbed(cluster, tmp_path_factory):
    """The trials of the slow job, run on this machine's own disk and Ray."""
    folder = tmp_path_factory.mktemp("local")
    job = write_job(folder, **SLOW | {"models": [toy(sleep=0.0)]})
    command("run", job, "--store", folder, cwd=folder)
    return results(folder / "runs/job").assign(param_sleep=0.3)


class Disturbance:
    """A submitted job that is under way, and the checks on how it ends."""

    def __init__(self, cluster, undisturbed, name):
        self.cluster, self.undisturbed, self.name = cluster, undisturbed, name
        self.url = f"{STORE}/runs/{name}"
        take_fits(cluster)
        write_job(Path.cwd(), **SLOW)
        self.client = submit(name)
        wait_until(lambda: trials_done(self.url) >= 6 or self.client.poll() is not None)
        run = fs.open_run(self.url)
        wait_until(lambda: run.trials["worker"].nunique() == 2 or self.client.poll() is not None)
        self.before = run.trials

    def assert_nothing_lost_or_repeated(self, interrupted):
        assert_frame_equal(results(self.url), self.undisturbed, check_exact=True)
        trials = fs.open_run(self.url).trials
        assert len(self.before) < len(trials)
        assert self.before["started"].isin(trials["started"]).all()
        fits = Counter(float(x) for x, *_ in take_fits(self.cluster))
        fits[trials.loc[trials["loss"].idxmin(), "param_x"]] -= (
            2  # the winner's final fit and its refit
        )
        assert {fits[x] for x in self.before["param_x"]} == {1}
        assert sum(fits.values()) <= len(trials) + interrupted


@pytest.fixture
def disturbed(cluster, undisturbed, request):
    job = Disturbance(cluster, undisturbed, request.node.name[:40])
    yield job
    job.client.kill()


def test_a_plain_ray_job_submit_gives_the_local_runs_trials(cluster, tmp_path):
    for folder in ("jobs", "datasets"):
        shutil.copytree(REPOSITORY / folder, tmp_path / "project" / folder)
    run = ["run", "jobs/demo.yaml", "--set", "trials=14", "--store"]
    job = ["job", "submit", "--working-dir", ".", "--", "faultsearch", *run, f"{STORE}/plain"]
    client = start(*job, program="ray", cwd="project")
    url = f"{STORE}/plain/runs/demo"
    wait_until(lambda: trials_done(url) or client.poll() is not None)
    assert fs.open_run(url).state == "unfinished"
    assert set(fs.open_runs(f"{STORE}/plain/runs").trials["run"]) == {"demo"}
    assert "Test scores on unseen bearings" in finish(client).stdout

    command(*run, tmp_path / "local", cwd="project")
    assert_same_run(url, "local/runs/demo")
    remote = fs.open_run(url)
    assert remote.trials["worker"].nunique() == 2
    assert {path.parts[-3] for path in cluster.folder.glob("*/cache/shards")} == {"head", *NODES}
    assert set(remote.trials["device"]) == {"cpu"}
    assert_readers_agree(remote.folder.read, remote)
    assert_frame_equal(pd.read_parquet(f"{url}/comparison.parquet"), remote.table())
    assert b"accurate on" in remote.folder.read("report.html")
    assert remote.bundle().manifest.classes == ["ball", "healthy", "inner", "outer"]


def test_submit_uploads_a_dataset_prepared_here_and_passes_on_the_exit_status(cluster, tmp_path):
    dataset = fs.prepare(table_recipe(tmp_path, keep=["d"]), store="here")
    write_job(tmp_path, dataset=dataset.folder.url, models=[toy(fault="raise")], trials=2)
    assert "no such layer" in finish(submit("failing", "--workers", 1), 1).stderr.splitlines()[-1]
    assert (
        "which this job lacks"
        in finish(submit("failing", "--set", "seed=1"), 2).stderr.splitlines()[-1]
    )


def test_fit_as_a_submitted_job_and_predict_from_the_bucket(cluster, tmp_path):
    (tmp_path / "project").mkdir()
    blobs().to_csv("project/pump.csv", index=False)
    fit = ["faultsearch", "fit", "pump.csv", "--out", f"{STORE}/runs/fit", "--trials", 8]
    command("job", "submit", "--working-dir", ".", "--", *fit, program="ray", cwd="project")
    run, new = fs.open_run(f"{STORE}/runs/fit"), blobs(seed=1)
    assert (run.predict(new)["label"] == new["label"]).mean() > 0.75
    assert run.evaluate()["accuracy"][0] == run.table()["accuracy"][0]


def test_what_the_cluster_cannot_see_or_would_delete_is_refused(cluster, tmp_path):
    write_job(tmp_path, dataset=table_recipe(tmp_path).name)
    jobs = len(cluster.ask_dashboard("/api/jobs/"))
    done = command("submit", "job.yaml", "--store", "here", cwd=".", status=2)
    assert "Give --store as an s3:// URL" in done.stderr
    assert len(cluster.ask_dashboard("/api/jobs/")) == jobs
    job = "job submit --working-dir . -- faultsearch run job.yaml --store here"
    assert "which Ray deletes" in command(*job.split(), program="ray", cwd=".", status=1).stdout


@pytest.mark.parametrize(
    ("verb", "change", "message"),
    [
        ("run", {"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, "signature"),
        ("submit", {"AWS_ACCESS_KEY_ID": "wrong-key"}, "access key"),
        ("run", {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "locate credentials"),
        ("run", {"FAULTSEARCH_STORE": "s3://absent/x"}, "bucket 'absent' does not exist"),
        ("run", {"AWS_ENDPOINT_URL": "{closed}"}, "could not connect"),
        ("run", {"AWS_ENDPOINT_URL": "{silent}"}, "no answer"),
        ("submit", {"RAY_AUTH_TOKEN": "wrong-token"}, "refused the token"),
        ("submit", {"RAY_API_SERVER_ADDRESS": "{closed}"}, "no ray cluster answers"),
    ],
)
def test_wrong_access_fails_with_its_cause(cluster, tmp_path, verb, change, message):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ports = {"silent": silent.getsockname()[1], "closed": free_ports(1)[0]}
        urls = {name: f"http://127.0.0.1:{port}" for name, port in ports.items()}
        env = {name: value.format(**urls) for name, value in change.items()}
        done = command(verb, write_job(tmp_path, models=["forest"]), cwd=".", env=env, status=2)
    assert message in done.stderr.lower()
    assert len(done.stderr.splitlines()) == 1
    assert "wrong-" not in done.stderr


def test_s3_lets_only_one_driver_take_a_segment(cluster):
    first, second = (Journal(open_folder(f"{STORE}/contested")) for _ in range(2))
    first.append([Ended(time=1, state="stopped")])
    with pytest.raises(AnotherDriverError):
        second.append([Ended(time=2, state="failed")])
    assert Journal(open_folder(f"{STORE}/contested")).records == first.records


@pytest.mark.parametrize("sent", [0, 50])
@pytest.mark.parametrize("verb", ["create", "write"])
def test_a_writer_that_dies_leaves_the_file_as_it_was(cluster, verb, sent):
    def send_part(request, **_):
        url = urlsplit(request.url)
        with closing(HTTPConnection(url.netloc)) as connection:
            connection.request("PUT", url.path, request.body.read(sent), dict(request.headers))
            connection.sock.shutdown(socket.SHUT_WR)
            connection.getresponse()
        raise SystemError

    folder, before = open_folder(f"{STORE}/cut/{verb}{sent}"), None
    if verb == "write":
        folder.write("file", before := b"whole")
    events = s3._client().s3.meta.events
    events.register("before-send.s3.PutObject", send_part)
    try:
        with pytest.raises(SystemError):
            getattr(folder, verb)("file", bytes(100))
    finally:
        events.unregister("before-send.s3.PutObject", send_part)
    assert folder.read("file") == before


def test_a_file_large_enough_to_go_in_parts_arrives_whole(cluster):
    folder, content = open_folder(f"{STORE}/large"), random.Random(0).randbytes(101 << 20)
    assert folder.create("file", content)
    assert folder.read("file") == content
    folder.delete()


def test_an_entry_point_started_twice(disturbed, cluster):
    # Or the first could finish before the second has started.
    (hold := Path(f"{cluster.env['TOY_LOG']}.hold")).touch()
    try:
        second, run = submit(disturbed.name), fs.open_run(disturbed.url)
        wait_until(lambda: len(run.history.starts) == 2 or second.poll() is not None)
    finally:
        hold.unlink()
    ends = sorted(
        (finish(each, None) for each in (disturbed.client, second)), key=lambda d: d.returncode
    )
    assert [end.returncode for end in ends] == [0, 1]
    assert "Another driver" in ends[1].stderr
    disturbed.assert_nothing_lost_or_repeated(interrupted=4)


def test_a_worker_node_is_killed(disturbed, cluster):
    cluster.kill(NODES[0])
    log = finish(disturbed.client).stderr
    cluster.start_worker(NODES[0])
    disturbed.assert_nothing_lost_or_repeated(interrupted=1)
    assert "A worker was lost" in log
    assert "crashed" not in log


def test_the_head_is_killed_and_the_job_submitted_again(disturbed, cluster):
    for name in ("head", *NODES):
        cluster.kill(name)
    assert "submit it again" in finish(disturbed.client, 1).stderr
    start_ray(cluster)
    finish(submit(disturbed.name))
    disturbed.assert_nothing_lost_or_repeated(interrupted=3)


def test_ray_job_stop(disturbed, cluster):
    (job,) = (each for each in cluster.ask_dashboard("/api/jobs/") if each["status"] == "RUNNING")
    command("job", "stop", job["submission_id"], program="ray", cwd=".")
    assert "was stopped" in finish(disturbed.client, 1).stderr
    assert fs.open_run(disturbed.url).state == "stopped"
    finish(submit(disturbed.name, "--workers", 1))
    disturbed.assert_nothing_lost_or_repeated(interrupted=2)


def test_s3_is_away_for_30_seconds(disturbed, cluster):
    cluster.kill("s3")
    time.sleep(30)
    cluster.start_s3()
    assert "S3 is not answering" in finish(disturbed.client).stderr
    disturbed.assert_nothing_lost_or_repeated(interrupted=0)


def test_a_corrupt_shard_stops_the_run_and_is_held_against_no_trial(cluster, tmp_path):
    recipe = table_recipe(tmp_path, keep=["c"])
    dataset = fs.prepare(recipe)
    (shard,) = dataset.manifest.shards["rows"]
    write_job(tmp_path, dataset=str(recipe), models=[toy()], population=2, trials=4)
    command("run", "job.yaml", "--out", f"{STORE}/runs/corrupt", "--workers", 1, cwd=".")
    before = fs.open_run(f"{STORE}/runs/corrupt").trials

    dataset.folder.write(shard.file, dataset.folder.read(shard.file)[:-9] + b"corrupted")
    for copy in cluster.folder.glob(f"*/cache/shards/{shard.sha256}.parquet"):
        copy.write_bytes(b"damaged too")
    assert f"{shard.file} is corrupt" in finish(submit("corrupt", "--set", "trials=8"), 2).stderr
    assert trials_done(f"{STORE}/runs/corrupt") == 4
    command("prepare", recipe, "--rebuild", cwd=".")
    finish(submit("corrupt", "--set", "trials=8", "--workers", 1))
    after = fs.open_run(f"{STORE}/runs/corrupt").trials
    assert list(after["status"]) == ["ok"] * 8
    assert_frame_equal(after.head(4), before)


def test_a_machine_fetches_a_shard_once(cluster, tmp_path):
    first = fs.prepare(table_recipe(tmp_path, keep=["b"]))
    rows = first.index()
    first.folder.write(first.manifest.shards["rows"][0].file, b"no longer a shard")
    assert_frame_equal(Dataset(first.folder).index(), rows)


def gpu_demand(cluster):
    """How many placement groups that ask for a GPU are waiting, which an autoscaler acts on."""
    groups = cluster.ask_dashboard("/api/v0/placement_groups?detail=1&limit=10000")
    waiting = [g for g in groups["data"]["result"]["result"] if g["state"] == "PENDING"]
    return sum("GPU" in json.dumps(group["bundles"]) for group in waiting)


def test_a_job_that_waits_for_gpus_says_so_and_gives_up(cluster, tmp_path):
    write_job(tmp_path, models=[toy()], gpus_per_trial=1, resource_timeout="4s")
    log = finish(submit("waiting"), 1).stderr
    assert "Waiting for a worker with 1 CPU and 1 GPU" in log
    assert "within 4 s" in log
    assert trials_done(f"{STORE}/runs/waiting") == 0


def test_gpus_from_zero_with_a_population_far_larger_than_the_cluster(cluster, tmp_path):
    """The GPUs are logical: this tests the scheduling, and not training on a card."""
    take_fits(cluster)
    write_job(
        tmp_path,
        dataset=table_recipe(tmp_path).name,
        models=[toy(sleep=0.1)],
        population=60,
        trials=120,
    )
    shutil.copytree(TESTS / "support", "support")
    as_the_gpu_manifests_do = json.dumps({"env_vars": {"FAULTSEARCH_GPUS_PER_TRIAL": "0.5"}})
    job = ["job", "submit", "--working-dir", ".", "--runtime-env-json", as_the_gpu_manifests_do]
    client = start(*job, "--", "faultsearch", "run", "job.yaml", program="ray", cwd=".")
    wait_until(lambda: gpu_demand(cluster) >= 60)
    assert not take_fits(cluster)

    cluster.start_worker("gpu", cpus=4, gpus=2)
    try:
        finish(client)
        assert trials_done(f"{STORE}/runs/job") == 120
        workers = {(pid, gpus) for *_, pid, gpus in take_fits(cluster)}
        assert sorted(gpus for _, gpus in workers) == ["0", "0", "1", "1"]

        write_job(tmp_path, models=[toy()], trials=4)
        finish(submit("by-default", "--workers", 1))
        assert {gpus for *_, gpus in take_fits(cluster)} <= {"0", "1"}

        write_job(tmp_path, models=["mlp"], trials=4, gpus_per_trial=1)
        if not torch.cuda.is_available():
            assert "cannot use" in finish(submit("no-fallback", "--workers", 1), 1).stderr
            assert trials_done(f"{STORE}/runs/no-fallback") == 0
    finally:
        cluster.kill("gpu")


@pytest.mark.parametrize("name", ["boosting", "loop"])
def test_a_function_of_the_manual_is_submitted_killed_and_gives_the_local_trials(cluster, name):
    script, url = write_example(name, "project"), f"{STORE}/runs/{name}"
    local = {"FAULTSEARCH_OUT": "../local", "FAULTSEARCH_WORKERS": "0"}
    command(script, program="python", cwd="project", env=local)
    variables = json.dumps({"env_vars": {"FAULTSEARCH_OUT": url}})
    job = ["job", "submit", "--working-dir", ".", "--runtime-env-json", variables]
    client = start(*job, "--", "python", script, program="ray", cwd="project")
    wait_until(lambda: trials_done(url) or client.poll() is not None)
    os.kill(int(fs.open_run(url).history.starts[0].driver.rpartition(":")[2]), signal.SIGKILL)
    finish(client, 1)
    # The script began it, and the job file that it left goes on.
    Path("project/job.yaml").write_bytes(open_folder(url).read("job.yaml"))
    assert "The best: " in finish(submit(name, cwd="project")).stdout
    assert_frame_equal(results(url), results("local"), check_exact=True)
    assert b"The best" in open_folder(url).read("report.html")


def test_a_notebooks_function_goes_to_the_cluster_with_two_gpus_for_each_trial(cluster):
    """The GPUs are logical."""
    notebook = f"""
import os, numpy as np, faultsearch as fs
data = np.arange(4)
def objective(params, trial):
    print(trial.device, os.environ["CUDA_VISIBLE_DEVICES"])
    if params["size"] == (3,):
        os.abort()
    return data[params["size"]]
options = dict(out="{STORE}/runs/notebook", address="{cluster.address}", gpus_per_trial=2)
print(fs.optimize(objective, dict(size=[(3,), (1,), (2,)]), **options).best)
"""
    cluster.start_worker("gpus", cpus=2, gpus=2)
    try:
        assert command("-c", notebook, program="python", cwd=".").stdout == "{'size': (1,)}\n"
    finally:
        cluster.kill("gpus")
    run = fs.open_run(f"{STORE}/runs/notebook")
    assert run.logs(model="objective").count("cuda 0,1") == 3
    assert "in objective" in run.logs(failed=True)


def test_submit_ships_own_code_and_local_data_and_nothing_holds_a_secret(cluster, tmp_path):
    (tmp_path / "own").mkdir()
    shutil.copy(TESTS / "support/toy_models.py", "beside.py")
    (tmp_path / "own/models.py").write_text("from beside import Toy\nclass Mine(Toy): ...")
    write_job(tmp_path, models=["own.models:Mine"], trials=4, gpus_per_trial=0)
    name = "it's $HOME; `id` & more"
    done = finish(submit(name, PYTHONPATH=os.getenv("PYTHONPATH", "")))
    assert done.stdout.startswith("model")
    assert "own.models:Mine" in done.stdout
    assert "4/4 trials" in done.stderr
    assert name in open_folder(f"{STORE}/runs").names()

    # This comes last, and so also covers all that the other tests have left.
    names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "RAY_AUTH_TOKEN")
    secret = re.compile("|".join(cluster.env[name] for name in names).encode())
    contents = {"output": (done.stdout + done.stderr).encode()}
    contents["jobs"] = json.dumps(cluster.ask_dashboard("/api/jobs/")).encode()
    for page in cluster.s3.get_paginator("list_objects_v2").paginate(Bucket=BUCKET):
        for key in (each["Key"] for each in page["Contents"]):
            content = cluster.s3.get_object(Bucket=BUCKET, Key=key)["Body"].read()
            if key.endswith(".parquet") and "/datasets/" not in f"/{key}":
                content = pd.read_parquet(io.BytesIO(content)).to_csv().encode()
            contents[key] = content
    # All but the S3 server's own files.
    files = [p for p in cluster.folder.glob("[!s]*/**/*") if p.is_file()]
    contents |= {path: path.read_bytes() for path in [*files, *cluster.folder.glob("[!s]*.log")]}
    assert any("job-driver" in str(name) for name in contents)
    assert not [name for name, content in contents.items() if secret.search(content)]
