"""The errors that reach a user as a message rather than a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class FaultsearchError(Exception):
    """A run could not be finished. What it had done is kept."""

    exit_status = 1


class InputError(FaultsearchError, ValueError):
    """Something that the user gave is wrong. The message has the cause and the fix."""

    exit_status = 2


class UnavailableError(InputError):
    """Data, weights or a package is not to be had here. A job's other variants go on."""


def suggest(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    by_folded = {name.casefold(): name for name in known}
    if nearest := get_close_matches(typed.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from: {listing(by_folded.values())}."


def listing(names: Iterable[object], most: int = 20) -> str:
    """Names separated by commas, cut short where there are many."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
