"""Imports by name, without the garbage collections that take a quarter of a large import's time."""

import gc
from pkgutil import resolve_name
from typing import Any


def imported(name: str) -> Any:
    """What `package.module:attribute` names."""
    if not gc.isenabled():
        return resolve_name(name)
    gc.disable()
    try:
        return resolve_name(name)
    finally:
        # Moves what was made to the oldest generation, or the next collection would go through it.
        gc.freeze()
        gc.unfreeze()
        gc.enable()
