"""Turns off the job client's chatter. Its modules set their own loggers' levels."""

import logging
from importlib import import_module

MODULES = (
    "ray._private.runtime_env.packaging",
    "ray.dashboard.modules.dashboard_sdk",
    "ray.dashboard.modules.job.sdk",
)


def quieten_job_client() -> None:
    for name in MODULES:
        logging.getLogger(import_module(name).__name__).setLevel(logging.WARNING)
