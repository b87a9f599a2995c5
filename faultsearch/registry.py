"""Finds a model or an optimizer by name, importing only the one that is asked for."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from faultsearch.errors import InputError, suggest
from faultsearch.importing import imported

T = TypeVar("T")


def load_class(name: str, registry: Mapping[str, str], base: type[T]) -> type[T]:
    """The class for a registered name, or for a user's own `package.module:Name`."""
    kind = base.__name__.lower()
    if name not in registry and ":" not in name:
        raise InputError(f"There is no {kind} '{name}'. {suggest(name, registry)}")
    try:
        found = imported(registry.get(name, name))
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(f"Cannot import the {kind} '{name}': {error}.") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"'{name}' must be a subclass of {base.__module__}.{base.__name__}.")
    return found


def allow_imports_from(*folders: Path) -> None:
    """Lets a job name code that lies beside it. Installed packages keep their precedence."""
    for folder in (str(each.resolve()) for each in folders):
        if folder not in sys.path:
            sys.path.append(folder)
