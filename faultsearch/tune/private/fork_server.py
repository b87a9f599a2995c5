"""A fork server: the embedded Ray's workers are forks of a process with their libraries loaded.

That process starts with the command, so its seconds of importing pass while the driver prepares
data and starts Ray, and are spent once however many workers there are. Ray runs this file in place
of its own launcher, which therefore imports only the standard library.
"""

import argparse
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

SOCKET_VARIABLE = "FAULTSEARCH_FORK_SERVER"
# Ray reads these as it is imported.
LOOPBACK_AND_SILENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: the node's address is loopback
    "RAY_USAGE_STATS_ENABLED": "0",
}


def ray_address() -> str:
    """`local` stands for the embedded Ray."""
    return os.environ.get("RAY_ADDRESS") or "local"


@contextmanager
def fork_server(modules: Sequence[str], threads: int) -> Iterator[str | None]:
    """Gives its socket, or None where there is to be no embedded Ray or forking is unsafe."""
    if sys.platform != "linux" or ray_address() != "local":
        yield None
        return
    with tempfile.TemporaryDirectory() as private, socket.socket(socket.AF_UNIX) as listener:
        path = str(Path(private, "socket"))
        listener.bind(path)
        listener.listen()
        server = subprocess.Popen(
            [sys.executable, "-P", __file__, "serve", str(listener.fileno()), *modules],
            env={"OMP_NUM_THREADS": str(threads)}
            | os.environ
            | LOOPBACK_AND_SILENT
            | {"PYTHONPATH": os.pathsep.join(sys.path)}
            # Before 2.61, a worker reads these only as Ray is imported, when there is no raylet
            # yet. So it is told to serve any job, and to end with this process.
            | {"RAY_JOB_ID": "ffffffff", "RAY_RAYLET_PID": str(os.getpid())},
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        listener.close()
        with server:
            try:
                yield path
            finally:
                kill(descendants(server.pid))
                server.kill()


def descendants(*pids: int) -> list["psutil.Process"]:
    import psutil

    found = []
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            found += psutil.Process(pid).children(recursive=True)
    return found


def kill(processes: Sequence["psutil.Process"]) -> None:
    import psutil

    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _serve(
    listener: socket.socket, modules: Sequence[str]
) -> tuple[socket.socket, list[str], Mapping[str, str]]:
    """Returns only in a new worker, with its launcher, its arguments and its environment."""
    gc.disable()
    for name in modules:
        importlib.import_module(name)
    gc.freeze()  # a collection would copy every page that the workers share
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # The driver's end closes standard input, even if it is killed.
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        with listener.accept()[0] as launcher, launcher.makefile() as request:
            arguments, environment = json.loads(request.readline())
            if os.fork() == 0:
                listener.close()
                return launcher.dup(), arguments, environment
    kill(descendants(os.getpid()))
    os._exit(0)


def _become_worker(
    launcher: socket.socket, arguments: list[str], environment: Mapping[str, str]
) -> None:
    import fcntl

    from ray._private.worker import Worker
    from ray._raylet import Config  # type: ignore[attr-defined]

    # Forks draw the same "random" id for the object that each puts as it connects, so take turns.
    turn = os.open(Path(environment[SOCKET_VARIABLE]).parent, os.O_RDONLY)
    fcntl.flock(turn, fcntl.LOCK_EX)
    rays_main_loop = Worker.main_loop

    def main_loop(worker: Worker) -> None:
        os.close(turn)
        with launcher, suppress(OSError):
            launcher.sendall(b"connected")
        rays_main_loop(worker)

    Worker.main_loop = main_loop  # type: ignore[method-assign]
    os.setsid()  # Ray ends a worker's whole group
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.environ.update(environment)
    # Ray read its settings as the server imported it, before `ray.init` chose to ask for a token.
    Config.initialize("")
    sys.argv = arguments
    runpy.run_path(sys.argv[0], run_name="__main__")


def _launch(arguments: list[str]) -> None:
    """Asks the server for a worker, or else leaves it to Ray's launcher.

    That starts those that need interpreter flags or more than variables, and those whose fork ended
    before it had connected: `ray.init` would wait for them for ever.
    """
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--serialized-runtime-env-context", dest="context", default="{}")
    parser.add_argument("--language")
    launch, command = parser.parse_known_args(arguments)
    needs = {name: value for name, value in json.loads(launch.context).items() if value}
    environment = os.environ | needs.pop("env_vars", {})
    if needs in ({}, {"py_executable": sys.executable}) and command[0].endswith("worker.py"):
        with suppress(OSError), socket.socket(socket.AF_UNIX) as server:
            server.connect(os.environ[SOCKET_VARIABLE])
            server.sendall(json.dumps([command, environment]).encode() + b"\n")
            if server.recv(16):
                return
    runpy.run_module("ray._private.workers.setup_worker", run_name="__main__")


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        _become_worker(*_serve(socket.socket(fileno=int(sys.argv[2])), sys.argv[3:]))
    else:
        del sys.path[0]  # this folder, whose modules would hide others
        _launch(sys.argv[1:])
