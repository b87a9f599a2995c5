"""What the benchmarks share."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import psutil

REPOSITORY = Path(__file__).resolve().parent.parent
DATA = (REPOSITORY / os.environ.get("FAULTSEARCH_DATA", "../shared/data")).resolve()
FEATURES_JOB = REPOSITORY / "jobs/cwru-features.yaml"
# Without a copy of the table, its recipe downloads one.
FEATURES_SOURCE = DATA / "cwru-features" if DATA.is_dir() else None


def machine() -> str:
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def measure_python(*arguments: object) -> Cost:
    """The wall time of a whole Python process, and the most memory that it held."""
    with tempfile.TemporaryFile("w+") as errors:
        started, most = time.perf_counter(), 0
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        # The kernel's own peak would include what this process held when it forked.
        while process.poll() is None:
            most = max(most, process.memory_info().rss)
            time.sleep(0.02)
        if process.returncode:
            errors.seek(0)
            sys.exit(errors.read())
    return Cost(time.perf_counter() - started, most / 2**20)


def busy_share(trials: pd.DataFrame, workers: int) -> float:
    """Time spent in trials, over what the workers had from the first start to the last end."""
    span = (trials["started"] + trials["seconds"]).max() - trials["started"].min()
    return trials["seconds"].sum() / (workers * span)
