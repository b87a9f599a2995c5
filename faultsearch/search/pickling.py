"""Pickles a user's code for a worker, so that a traceback there names its files and lines."""

import io
import linecache
import marshal
import pickle
from collections.abc import Callable
from functools import lru_cache
from types import CodeType
from typing import Any

import cloudpickle

from faultsearch.errors import InputError

# It is pickled by its name, which no worker can look up in a script.
CACHED_FUNCTION = type(lru_cache(print))


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CACHED_FUNCTION) and _is_sent_whole(value):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if not isinstance(value, CodeType):
            return super().reducer_override(value)
        # Only the function's own lines, since the rest of a script may hold a password.
        numbers = range(value.co_firstlineno, _last_line(value) + 1)
        lines = {number: linecache.getline(value.co_filename, number) for number in numbers}
        return _load_code, (marshal.dumps(value), lines)


def _is_sent_whole(function: Any) -> bool:
    return function.__module__ == "__main__" or "<locals>" in function.__qualname__


def _cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    return lru_cache(**options)(function)


def _last_line(code: CodeType) -> int:
    inner = (_last_line(each) for each in code.co_consts if isinstance(each, CodeType))
    return max(code.co_firstlineno, *(line or 0 for *_, line in code.co_lines()), *inner)


def _load_code(content: bytes, lines: dict[int, str]) -> CodeType:
    code: CodeType = marshal.loads(content)
    known = dict(enumerate(linecache.getlines(code.co_filename), start=1))
    if any(text and known.get(number) != text for number, text in lines.items()):
        known |= lines
        source = [known.get(number) or "\n" for number in range(1, max(known) + 1)]
        # Without a time of modification, linecache does not look for the file.
        linecache.cache[code.co_filename] = (0, None, source, code.co_filename)
    return code


def pickled(value: object) -> bytes:
    """A script's or a notebook's functions and classes go with it, and others by their names."""
    buffer = io.BytesIO()
    try:
        _Pickler(buffer).dump(value)
    except (TypeError, ValueError, RuntimeError, pickle.PicklingError) as error:
        raise InputError(
            f"Your code uses something that cannot be sent to a worker ({error}). Create that "
            "inside the function, or run with workers=0."
        ) from None
    return buffer.getvalue()
