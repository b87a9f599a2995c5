"""Hyperparameter search for machine fault diagnosis.

Names are imported when first used, so that reading a run loads neither Ray nor torch.
"""

from typing import TYPE_CHECKING, Any

from faultsearch.importing import imported

if TYPE_CHECKING:
    from faultsearch import optimizers
    from faultsearch.api.classify import fit, inspect, prepare
    from faultsearch.api.jobs import k8s, run, submit
    from faultsearch.api.optimize import optimize
    from faultsearch.driver.runs import open_run, open_runs
    from faultsearch.errors import FaultsearchError, InputError
    from faultsearch.optimizers import Choice, Float, Int

__all__ = [
    "Choice",
    "FaultsearchError",
    "Float",
    "InputError",
    "Int",
    "fit",
    "inspect",
    "k8s",
    "open_run",
    "open_runs",
    "optimize",
    "optimizers",
    "prepare",
    "run",
    "submit",
]

_HOMES = {
    "Choice": "optimizers:Choice",
    "FaultsearchError": "errors:FaultsearchError",
    "Float": "optimizers:Float",
    "InputError": "errors:InputError",
    "Int": "optimizers:Int",
    "fit": "api.classify:fit",
    "inspect": "api.classify:inspect",
    "k8s": "api.jobs:k8s",
    "open_run": "driver.runs:open_run",
    "open_runs": "driver.runs:open_runs",
    "optimize": "api.optimize:optimize",
    "optimizers": "optimizers:",
    "prepare": "api.classify:prepare",
    "run": "api.jobs:run",
    "submit": "api.jobs:submit",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'faultsearch' has no attribute '{name}'")
    return imported(f"faultsearch.{_HOMES[name]}")


def __dir__() -> list[str]:
    return __all__
