"""Hashes a function with all that it uses, so that a run notices when its objective has changed.

A script or a notebook also holds the call that starts the search, whose budget may change. So the
function's own module counts only as far as the function reaches into it. Other modules count whole.
"""

import dis
import inspect
import random
import sys
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from faultsearch.own_code import changed_settings, hashed, module_digests
from faultsearch.tasks.function.values import data_digest, is_secret, portable

# The kind of the hashes, since bytecode cannot be compared with that of another Python.
KIND = f"py{sys.version_info.major}.{sys.version_info.minor}"
PLAIN = (bool, int, float, complex, range, type(None), np.generic)
GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
MOST_DEPTH, MOST_ITEMS = 40, 10_000


class Fingerprint:
    """`digests` has a hash for each name that the function and the other `roots` reach.

    `modules` are those that they import, and `texts` the string constants of their code.
    """

    def __init__(self, function: Any, roots: Mapping[str, Any]) -> None:
        self.digests: dict[str, str] = {}
        self.modules: set[str] = set()
        self.texts: set[str] = set()
        self._named: dict[str, Any] = {}
        # Each object is held, so that no other gets its id.
        self._described: dict[int, tuple[Any, str]] = {}
        self._depth = 0
        inner = function.func if isinstance(function, partial) else function
        self.home: str = getattr(inner, "__module__", None) or "__main__"
        for name, value in {"the objective": function, **roots}.items():
            self._add(name, value)
        for module, settings in changed_settings(self.modules - {self.home}).items():
            self._add(f"what is set in {module}", settings)
        self.digests |= module_digests(self.modules - {self.home})
        self._described.clear()

    def _add(self, name: str, value: Any) -> str:
        """Gives a value a hash of its own, or else describes it: two closures may share a name."""
        if name == "__file__" or is_secret(name, value):
            return ""
        if name in self._named:
            return "" if self._named[name] is value else self._describe(value)
        self._named[name] = value
        self.digests[name] = f"{KIND}:{hashed(self._describe(value))}"
        return ""

    def _describe(self, value: Any) -> str:
        if isinstance(value, str | PurePath):
            return repr(portable(str(value)))
        if isinstance(value, PLAIN):
            return repr(value)
        if id(value) not in self._described and self._depth < MOST_DEPTH:
            self._described[id(value)] = value, "itself"
            self._depth += 1
            self._described[id(value)] = value, hashed(self._describe_object(value))
            self._depth -= 1
        return self._described.get(id(value), (value, "too deep"))[1]

    def _describe_object(self, value: Any) -> str:
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        if isinstance(value, list | tuple):
            sample = value[:: 1 + len(value) // MOST_ITEMS]
            return f"{len(value)} {[self._describe(each) for each in sample]}"
        if isinstance(value, set | frozenset):
            return str(sorted(map(self._describe, value)))
        if isinstance(value, dict):
            pairs = [pair for pair in value.items() if not is_secret(str(pair[0]), pair[1])]
            return self._describe(pairs)
        if isinstance(value, MethodType):
            return self._describe([value.__self__, value.__func__])
        if isinstance(value, staticmethod | classmethod):
            return self._describe(value.__func__)
        if isinstance(value, property | cached_property):
            return self._describe(value.fget if isinstance(value, property) else value.func)
        if isinstance(value, type):
            return self._describe_class(value)
        if isinstance(value, FunctionType):
            return self._describe_function(value)
        if (data := data_digest(value)) is not None:
            return data
        if callable(wrapped := inspect.getattr_static(value, "__wrapped__", None)):
            return self._describe(wrapped)
        return self._describe([type(value), _state(value)])

    def _describe_class(self, kind: type) -> str:
        if kind.__module__ not in (self.home, "__main__"):
            self.modules.add(kind.__module__ or "")
            return f"{kind.__module__}.{kind.__qualname__}"
        # What Python and its libraries add is named with underscores, and is no code of the user's.
        own = {
            name: each
            for name, each in sorted(vars(kind).items())
            if not name.startswith("_")
            or isinstance(each, staticmethod | classmethod | property | cached_property)
            or (inspect.isfunction(each) and not hasattr(each, "__wrapped__"))
            or (isinstance(each, (str, *PLAIN)) and not name.startswith("__"))
        }
        return self._describe([kind.__bases__, own])

    def _describe_function(self, function: FunctionType) -> str:
        code, closure = function.__code__, {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # a variable that has no value yet
                closure[name] = cell.cell_contents
        # Its own `__module__` may be that of the function that it wraps.
        module = function.__globals__.get("__name__") or self.home
        if module not in (self.home, "__main__"):
            self.modules.add(module)
            return f"{module}.{code.co_qualname} {self._describe(closure)}"
        defaults = [function.__defaults__, function.__kwdefaults__]
        inline = self._add(f"the defaults of {code.co_name}", defaults) if any(defaults) else ""
        return inline + self._describe_code(code, function.__globals__, closure)

    def _describe_code(
        self, code: CodeType, names: Mapping[str, Any], closure: Mapping[str, Any]
    ) -> str:
        """Its instructions, in which comments, layout and docstrings have no part."""
        steps = [s for s in dis.get_instructions(code) if s.opname not in ("NOP", "EXTENDED_ARG")]
        offsets, found, imported = [step.offset for step in steps], [], ""
        for step, after in zip(steps, [*steps[1:], steps[-1]], strict=True):
            argument, text = step.argval, repr(step.argval)
            scope = closure if step.opname.endswith("DEREF") else names
            is_name = step.opname.endswith(("GLOBAL", "NAME", "DEREF"))
            if step.opname.startswith("LOAD") and is_name and argument in scope:
                text += self._add(*_part_read(argument, scope[argument], after))
            elif step.opname == "IMPORT_NAME":
                self.modules.add(imported := argument)
            elif step.opname == "IMPORT_FROM":
                self.modules.add(f"{imported}.{argument}")
            elif step.opcode in dis.hasjrel:
                text = str(bisect_left(offsets, argument))
            elif isinstance(argument, CodeType):
                text = self._describe_code(argument, names, closure)
            elif isinstance(argument, frozenset):
                text = str(sorted(map(repr, argument)))
            elif step.opname == "LOAD_CONST" and isinstance(argument, str):
                self.texts.add(argument)
            found.append(f"{step.opname} {text}")
        return str(found)


def _part_read(name: str, value: Any, following: dis.Instruction) -> tuple[str, Any]:
    """Only `args.depth` where the code has that, since `args.trials` may well change."""
    held = {} if isinstance(value, ModuleType | type) else getattr(value, "__dict__", {})
    if following.opname == "LOAD_ATTR" and following.argval in held:
        return f"{name}.{following.argval}", held[following.argval]
    return name, value


def _state(value: Any) -> Any:
    """What pickle would store of an object, or its name if that is all."""
    if isinstance(value, GENERATORS):
        return None
    try:
        parts = value.__reduce_ex__(4)
    except Exception:  # a connection or a lock, for one; and any library may raise anything
        return getattr(value, "__name__", None)
    if isinstance(parts, str):
        return parts
    return [list(each) if isinstance(each, Iterator) else each for each in parts]
