"""What the benchmarks share."""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

REPOSITORY = Path(__file__).resolve().parent.parent
DATA = (REPOSITORY / os.environ.get("FAULTSEARCH_DATA", "../shared/data")).resolve()
FEATURES_JOB = REPOSITORY / "jobs/cwru-features.yaml"
# Without a copy of the table, its recipe downloads one.
FEATURES_SOURCE = DATA / "cwru-features" if DATA.is_dir() else None


def machine() -> str:
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"


def time_python(*arguments: object) -> float:
    """The wall time of a whole Python process."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started


def busy_share(trials: pd.DataFrame, workers: int) -> float:
    """Time spent in trials, over what the workers had from the first start to the last end."""
    span = (trials["started"] + trials["seconds"]).max() - trials["started"].min()
    return trials["seconds"].sum() / (workers * span)
