"""Hyperparameter search for machine fault diagnosis.

Names are imported when first used, so that reading a run loads neither Ray nor torch.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from faultsearch import optimizers
    from faultsearch.api import fit, inspect, k8s, prepare, run, submit
    from faultsearch.errors import FaultsearchError, InputError
    from faultsearch.optimizers import Choice, Float, Int
    from faultsearch.results.run import open_run
    from faultsearch.results.runs import open_runs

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
    "fit": "api:fit",
    "inspect": "api:inspect",
    "k8s": "api:k8s",
    "open_run": "results.run:open_run",
    "open_runs": "results.runs:open_runs",
    "optimizers": "optimizers:",
    "prepare": "api:prepare",
    "run": "api:run",
    "submit": "api:submit",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'faultsearch' has no attribute '{name}'")
    return resolve_name(f"faultsearch.{_HOMES[name]}")


def __dir__() -> list[str]:
    return __all__
