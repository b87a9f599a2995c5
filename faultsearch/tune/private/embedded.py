"""Starts a Ray that stays on this machine: it listens on loopback only, and contacts nothing."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
import ray
from ray._private import ray_constants, services
from ray._private.node import Node

from faultsearch.tune.private import fork_server

ON_DEMAND = [sys.executable, "-IS", str(Path(__file__).with_name("on_demand.py"))]


@contextmanager
def embedded_ray(cpus: int | None, fork_socket: str | None) -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, fork_server.LOOPBACK_AND_SILENT))
        if fork_socket:
            os.environ[fork_server.SOCKET_VARIABLE] = fork_socket
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        with _interrupts_deferred():
            stack.callback(_start_embedded(cpus))
        yield


_rays_start_raylet, _rays_start_process = Node.start_raylet, services.start_ray_process


def _start_raylet(node: Node, *arguments: Any, **options: Any) -> None:
    params = node._ray_params
    if fork_server.SOCKET_VARIABLE in os.environ:
        params.setup_worker_path = fork_server.__file__
    # The raylet waits for its agents only if it has to learn their ports. -1 stands for none.
    params.metrics_agent_port = params.metrics_export_port = -1
    with socket.create_server(("127.0.0.1", 0)) as free:
        params.runtime_env_agent_port = port = free.getsockname()[1]

    def start_process(command: list[str], *arguments: Any, **options: Any) -> Any:
        flags = dict(each.partition("=")[::2] for each in command)
        agent = subprocess.list2cmdline([*ON_DEMAND, str(port)])
        # Of a flag that is given twice, the last counts.
        command += [
            "--dashboard_agent_listen_port=-1",
            f"--dashboard_agent_command={subprocess.list2cmdline(ON_DEMAND)}",
            f"--runtime_env_agent_command={agent} {flags['--runtime_env_agent_command']}",
        ]
        return _rays_start_process(command, *arguments, **options)

    with patch.object(services, "start_ray_process", start_process):
        _rays_start_raylet(node, *arguments, **options)
    # Ray itself looks only once a second for the node to have registered.
    give_up = time.monotonic() + 5
    while not node.get_gcs_client().get_all_node_info() and time.monotonic() < give_up:
        time.sleep(0.02)


def _start_embedded(cpus: int | None) -> Callable[[], None]:
    """Gives the call that stops it."""
    others = psutil.Process().children()
    # Ray starts its API server even with the dashboard off, and that asks the clouds' metadata
    # addresses where it is running. The monitor only serves an autoscaler.
    with (
        patch.object(Node, "start_api_server"),
        patch.object(Node, "start_monitor"),
        patch.object(Node, "start_log_monitor", autospec=True) as log_monitor,
        patch.object(Node, "start_raylet", _start_raylet),
        # As if only `ray[tune]` were installed: finding out takes a third of a second.
        patch("ray._private.utils.get_dashboard_dependency_error", return_value=ImportError()),
    ):
        ray.init("local", num_cpus=cpus, include_dashboard=False, logging_level=logging.ERROR)
    # It reads the logs from their start, so it need not compete with the workers' imports.
    Node.start_log_monitor(*log_monitor.call_args.args)
    started = [child.pid for child in psutil.Process().children() if child not in others]

    def stop() -> None:
        # Ray's shutdown leaves busy workers to notice by themselves, later.
        with _interrupts_deferred():
            descendants = fork_server.descendants(*started)
            ray.shutdown()
            fork_server.kill(descendants)

    return stop


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Holds Ctrl-C back until the block ends: a half-started Ray cannot be shut down."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received = []
    previous = signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if received:
        signal.raise_signal(signal.SIGINT)
