"""Starts a Ray that stays on this machine: it listens on loopback only, and contacts nothing."""

import logging
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from unittest.mock import patch

import psutil
import ray
from ray._private import ray_constants
from ray._private.node import Node

from faultsearch.tune.private import fork_server

# When this process is killed, Ray's services die with it, but their agents linger for minutes.
REAPER = """
import contextlib, os, signal, sys
sys.stdin.read()
for pid in sys.argv[1:]:
    with contextlib.suppress(ProcessLookupError):
        os.kill(int(pid), signal.SIGKILL)
"""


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


_rays_start_raylet = Node.start_raylet


def _start_raylet(node: Node, *arguments: Any, **options: Any) -> None:
    if fork_server.SOCKET_VARIABLE in os.environ:
        node._ray_params.setup_worker_path = fork_server.__file__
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
        patch.object(Node, "start_raylet", _start_raylet),
        # As if only `ray[tune]` were installed: finding out takes a third of a second.
        patch("ray._private.utils.get_dashboard_dependency_error", return_value=ImportError()),
    ):
        ray.init("local", num_cpus=cpus, include_dashboard=False, logging_level=logging.ERROR)
    services = [child.pid for child in psutil.Process().children() if child not in others]
    agents = [str(each.pid) for each in fork_server.descendants(*services) if _is_agent(each)]
    reaper = subprocess.Popen(
        [sys.executable, "-IS", "-c", REAPER, *agents],
        stdin=subprocess.PIPE,
        start_new_session=True,
    )

    def stop() -> None:
        # Ray's shutdown leaves busy workers and its agents to notice by themselves, later.
        with _interrupts_deferred(), reaper:
            reaper.kill()
            descendants = fork_server.descendants(*services)
            ray.shutdown()
            fork_server.kill(descendants)

    return stop


def _is_agent(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(re.search(r"ray::\w+Agent|agent(/main)?\.py", " ".join(process.cmdline()[:3])))
    return False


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
