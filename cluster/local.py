"""Starts S3, a Ray head and worker nodes on this machine, on loopback only, and runs a command.

    .venv/bin/python cluster/local.py -- faultsearch submit jobs/demo.yaml

Without a command it opens a shell. The keys and the token are made up at each start and live only
in the environment. The nodes have separate homes and caches, and so share nothing but S3.
"""

import argparse
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import botocore.session
import psutil
import requests
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

REPOSITORY = Path(__file__).resolve().parent.parent
PROGRAMS = [Path(sys.executable).parent, REPOSITORY / ".tools/bin"]
BUCKET = "faultsearch"
START_SECONDS = 120
# `ray`, but able to join a cluster in loopback mode, which its command line alone refuses.
RAY = """
import types
from ray.scripts import scripts
constants = vars(scripts.ray_constants) | {"ENABLE_RAY_CLUSTER": True}
scripts.ray_constants = types.SimpleNamespace(**constants)
scripts.main()
"""


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


class Services:
    """Named processes, each with a folder and a log. Leaving the block ends them all."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = {"PATH": os.pathsep.join([*map(str, PROGRAMS), os.environ["PATH"]])}
        self._processes: dict[str, psutil.Popen] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        for name in reversed(list(self._processes)):
            self.kill(name)

    def launch(
        self, name: str, command: list[str], ready: Callable[[], object], **env: str
    ) -> None:
        home = self.folder / name
        home.mkdir(parents=True, exist_ok=True)
        # Finding this file, Ray does not ask the clouds' metadata addresses where it is.
        (home / "ray_bootstrap_config.yaml").write_text("provider:\n  type: local\n")
        own = {"HOME": str(home), "FAULTSEARCH_CACHE": str(home / "cache")}
        with (log := self.folder / f"{name}.log").open("a") as output:
            self._processes[name] = process = psutil.Popen(
                command,
                cwd=home,
                env=os.environ | self.env | own | env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        give_up = time.monotonic() + START_SECONDS
        while process.poll() is None and time.monotonic() < give_up:
            with suppress(OSError, KeyError, BotoCoreError, ClientError):
                if ready():
                    return
            time.sleep(0.2)
        raise RuntimeError(f"{name} did not start:\n{log.read_text()[-2000:]}")

    def kill(self, name: str) -> None:
        """As a power cut would: the process and all that it started, without warning."""
        process = self._processes.pop(name)
        with suppress(psutil.NoSuchProcess):
            for each in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        process.wait()


class LocalCluster(Services):
    """`env` holds what a client needs."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._gcs_port, self._dashboard_port, *self._s3_ports = free_ports(10)
        self.address = f"http://127.0.0.1:{self._dashboard_port}"
        self.env |= {
            "AWS_ACCESS_KEY_ID": secrets.token_hex(10),
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(20),
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._s3_ports[0]}",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "FAULTSEARCH_STORE": f"s3://{BUCKET}",
            "RAY_API_SERVER_ADDRESS": self.address,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # nodes take the loopback address
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",  # it reports even that it is off
        }
        self.s3 = botocore.session.get_session().create_client(
            "s3",
            self.env["AWS_DEFAULT_REGION"],
            endpoint_url=self.env["AWS_ENDPOINT_URL"],
            aws_access_key_id=self.env["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=self.env["AWS_SECRET_ACCESS_KEY"],
            config=Config(retries={"max_attempts": 0}),
        )

    def start_s3(self) -> None:
        names = [
            f"{part}.port{kind}"
            for part in ("s3", "master", "volume", "filer")
            for kind in ("", ".grpc")
        ]
        ports = [f"-{name}={port}" for name, port in zip(names, self._s3_ports, strict=True)]
        options = (
            "-ip=127.0.0.1 -dir=. -s3 -s3.port.iceberg=0 -master.telemetry=false -volume.max=100"
        )
        self.launch("s3", ["weed", "server", *options.split(), *ports], self._bucket_takes_writes)

    def start_head(self) -> None:
        """A head that trains nothing, as on Kubernetes."""
        ports = f"--port={self._gcs_port} --dashboard-port={self._dashboard_port}"
        self._start_node(
            "head", ["--head", "--num-cpus=0", "--disable-usage-stats", *ports.split()]
        )

    def start_worker(self, name: str, cpus: int = 1, gpus: int = 0, **env: str) -> None:
        """`gpus` are logical: Ray schedules by them whether or not there is a card."""
        sizes = f"--num-cpus={cpus} --num-gpus={gpus}"
        self._start_node(name, [f"--address=127.0.0.1:{self._gcs_port}", *sizes.split()], **env)

    def ask_dashboard(self, path: str) -> dict:
        token = {"Authorization": f"Bearer {self.env['RAY_AUTH_TOKEN']}"}
        return requests.get(self.address + path, headers=token, timeout=10).json()

    def _start_node(self, name: str, options: list[str], **env: str) -> None:
        label = f"{name}-{secrets.token_hex(2)}"
        ports = ["dashboard-agent-listen-port", "min-worker-port", "max-worker-port"]
        common = ["--block", f"--node-name={label}", "--object-store-memory=200000000"]
        common += [f"--temp-dir={self.folder / name}"]

        def has_joined() -> bool:
            nodes = self.ask_dashboard("/api/v0/nodes")["data"]["result"]["result"]
            return any(node["node_name"] == label for node in nodes)

        command = [
            sys.executable,
            "-c",
            RAY,
            "start",
            *common,
            *options,
            *(f"--{port}=0" for port in ports),
        ]
        self.launch(name, command, has_joined, **env)

    def _bucket_takes_writes(self) -> bool:
        if not self.s3.list_buckets().get("Buckets"):
            self.s3.create_bucket(Bucket=BUCKET)
        self.s3.put_object(Bucket=BUCKET, Key=".ready", Body=os.urandom(4096))
        return bool(self.s3.delete_object(Bucket=BUCKET, Key=".ready"))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--nodes", type=int, default=2, help="worker nodes")
    parser.add_argument("--cpus", type=int, default=1, help="CPUs of each")
    parser.add_argument("--gpus", type=int, default=0, help="GPUs of each")
    parser.add_argument(
        "--data", type=Path, default=Path("store/s3"), help="where S3 keeps its files"
    )
    parser.add_argument("command", nargs="*")
    options = parser.parse_args()
    if not (PROGRAMS[1] / "weed").exists():
        parser.error("run 'make install-cluster' first")
    # Ray's sockets need a short path.
    with (
        TemporaryDirectory(prefix="fs", dir="/tmp") as scratch,
        LocalCluster(Path(scratch)) as cluster,
    ):
        options.data.mkdir(parents=True, exist_ok=True)
        (cluster.folder / "s3").symlink_to(options.data.resolve())
        cluster.start_s3()
        cluster.start_head()
        for number in range(options.nodes):
            cluster.start_worker(f"node{number}", options.cpus, options.gpus)
        print(f"Ray is at {cluster.address}, and the store is s3://{BUCKET}.", file=sys.stderr)
        command = options.command or [os.environ.get("SHELL", "sh")]
        return subprocess.call(command, env=os.environ | cluster.env)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.exit(main())
