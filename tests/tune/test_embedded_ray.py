"""The embedded Ray keeps to this machine, and leaves nothing running."""

import ipaddress
import os
import signal
from contextlib import suppress

import psutil
import pytest
import ray

import faultsearch as fs
from faultsearch.tune import connect

from support.workspace import (
    alive,
    finish,
    python_path,
    start,
    toy,
    trials_done,
    wait_until,
    write_job,
)

pytestmark = pytest.mark.ray
# Runs in every Python process. Ray looks for its bootstrap file just before it asks the clouds.
WATCH = """
import os, sys

def watch(event, arguments):
    host = None
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    outside = host not in (None, "localhost", "127.0.0.1", "::1", os.uname().nodename)
    if outside or (event == "open" and "ray_bootstrap_config" in str(arguments[0])):
        with open(os.environ["WATCH_LOG"], "a") as log:
            print("attempt", event, arguments, file=log)
        raise PermissionError("stopped by the test")

with open(os.environ["WATCH_LOG"], "a") as log:
    print("watching", file=log)
sys.addaudithook(watch)
"""


def listening_addresses(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            for connection in process.net_connections():
                if connection.status == psutil.CONN_LISTEN:
                    address = ipaddress.ip_address(connection.laddr.ip)
                    yield getattr(address, "ipv4_mapped", None) or address


def test_listens_on_loopback_asks_nobody_and_ends_with_the_command(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WATCH)
    env = {"PYTHONPATH": python_path(tmp_path), "WATCH_LOG": str(tmp_path / "log")}
    job = write_job(tmp_path, models=[toy(sleep=0.2)], trials=20)
    driver = start("run", job, "--out", "run", cwd=tmp_path, env=env)
    wait_until(lambda: trials_done("run"))
    services = psutil.Process(driver.pid).children(recursive=True)
    addresses = list(listening_addresses([psutil.Process(driver.pid), *services]))
    raylet = next(process for process in services if process.name() == "raylet")
    assert raylet.environ()["RAY_USAGE_STATS_ENABLED"] == "0"
    worker = psutil.Process(int(fs.open_run("run").trials["worker"][0].rpartition(":")[2]))
    assert "fork_server.py" in " ".join(worker.parent().cmdline())
    finish(driver)

    assert len(addresses) >= 4
    assert all(address.is_loopback for address in addresses), addresses
    assert set((tmp_path / "log").read_text().splitlines()) == {"watching"}
    wait_until(lambda: not alive(services), 0.5)


def test_ctrl_c_while_ray_starts_leaves_no_process(tmp_path):
    driver = start("run", write_job(tmp_path, models=[toy()]), "--out", "run", cwd=tmp_path)
    parent, seen = psutil.Process(driver.pid), set()

    def note_children():
        with suppress(psutil.NoSuchProcess):
            seen.update(parent.children(recursive=True))
        return seen

    wait_until(lambda: any("gcs_server" in str(process) for process in note_children()))
    os.killpg(driver.pid, signal.SIGINT)
    wait_until(lambda: note_children() and driver.poll() is not None)
    assert "Traceback" not in finish(driver, 130).stderr
    wait_until(lambda: not alive(seen), 0.5)


def test_a_worker_whose_fork_cannot_connect_is_started_by_rays_own_launcher(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "if 'serve' in sys.orig_argv:\n"
        f"    die = lambda: (os.mkdir(f'{tmp_path}/fork{{os.getpid()}}'), os._exit(1))\n"
        "    os.register_at_fork(after_in_child=die)\n"
    )
    job, env = write_job(tmp_path, models=[toy()], trials=4), {"PYTHONPATH": python_path(tmp_path)}
    finish(start("run", job, "--out", "run", cwd=tmp_path, env=env))
    assert list(tmp_path.glob("fork*"))
    assert (fs.open_run("run").trials["status"] == "ok").sum() == 4


def test_a_runtime_environment_starts_its_agent_which_ends_with_ray():
    others = psutil.Process().children(recursive=True)
    with connect(1):
        options = {"runtime_env": {"env_vars": {"COLOUR": "red"}}}
        read = ray.remote(**options)(lambda: os.environ["COLOUR"])
        assert ray.get(read.remote(), timeout=60) == "red"
        services = set(psutil.Process().children(recursive=True)) - set(others)
    wait_until(lambda: not alive(services), 2)
