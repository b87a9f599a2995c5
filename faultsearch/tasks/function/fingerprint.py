"""Hashes a function with all that it uses, so that a run notices when its objective has changed.

A script or a notebook also holds the call that starts the search, whose budget may change. So the
function's own module counts only as far as the function reaches into it. Other modules count whole.
"""

import dis
import hashlib
import inspect
import os
import sys
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from faultsearch.own_code import hashed, module_digests
from faultsearch.redaction import SECRET_NAME
from faultsearch.tasks.task import VALUE

# The kind of a hash of bytecode, which cannot be compared with that of another Python.
CODE = f"py{sys.version_info.major}.{sys.version_info.minor}"
MOST_VALUES_HASHED = 1 << 20
PLAIN = (bool, int, float, complex, bytes, range, type(None), np.generic)


class Fingerprint:
    """`digests` has a hash for each name that the function reaches; `modules`, what it imports."""

    def __init__(self, function: Any) -> None:
        self.digests: dict[str, str] = {}
        self.modules: set[str] = set()
        self._open: set[int] = set()
        inner = function.func if isinstance(function, partial) else function
        self.home: str = getattr(inner, "__module__", None) or "__main__"
        self._add("the objective", function)
        self.digests |= module_digests(self.modules - {self.home})

    def _add(self, name: str, value: Any) -> None:
        # A key may be rotated, and even its hash does not belong in a run.
        if name not in self.digests and name != "__file__" and not SECRET_NAME.search(name):
            self.digests[name] = ""
            is_code = inspect.isroutine(value) or isinstance(value, type | partial)
            self.digests[name] = f"{CODE if is_code else VALUE}:{hashed(self._describe(value))}"

    def _describe(self, value: Any) -> str:
        if isinstance(value, str):
            return "a path" if os.path.isabs(value) else repr(value)  # noqa: PTH117
        if isinstance(value, PLAIN):
            return repr(value)
        if id(value) in self._open:
            return "itself"
        self._open.add(id(value))
        try:
            return self._describe_object(value)
        finally:
            self._open.remove(id(value))

    def _describe_object(self, value: Any) -> str:
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        if isinstance(value, list | tuple):
            return str([self._describe(each) for each in value])
        if isinstance(value, set | frozenset):
            return str(sorted(map(self._describe, value)))
        if isinstance(value, dict):
            pairs = [(k, v) for k, v in value.items() if not SECRET_NAME.search(str(k))]
            return self._describe(pairs)
        if isinstance(value, partial):
            # Its arguments are values, which the function may change as it runs.
            self._add("the objective's arguments", [value.args, value.keywords])
            return self._describe(value.func)
        if isinstance(value, MethodType):
            self._add("the objective's object", value.__self__)
            return self._describe(value.__func__)
        if isinstance(value, staticmethod | classmethod | property):
            return self._describe(getattr(value, "__func__", None) or getattr(value, "fget", None))
        if isinstance(value, FunctionType | type):
            return self._describe_definition(value)
        if (data := _data_digest(value)) is not None:
            return data
        if callable(wrapped := inspect.getattr_static(value, "__wrapped__", None)):
            return self._describe(wrapped)
        kind = type(value)
        # Of other libraries' objects, only those that hold settings or data say what they are.
        is_open = kind.__module__ == self.home or kind.__name__.endswith(("Namespace", "Dataset"))
        self._add(kind.__qualname__, kind) if kind.__module__ == self.home else self._describe(kind)
        return kind.__qualname__ + (
            self._describe(getattr(value, "__dict__", {})) if is_open else ""
        )

    def _describe_definition(self, value: FunctionType | type) -> str:
        if value.__module__ not in (self.home, "__main__"):
            self.modules.add(value.__module__ or "")
            return f"{value.__module__}.{value.__qualname__}"
        if isinstance(value, type):
            # What Python and dataclasses add is named with underscores, and is no function of ours.
            own = {
                name: each
                for name, each in sorted(vars(value).items())
                if not name.startswith("_")
                or (inspect.isfunction(each) and not hasattr(each, "__wrapped__"))
            }
            return self._describe([value.__bases__, own])
        if wrapped := getattr(value, "__wrapped__", None):
            return self._describe(wrapped)
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):  # a variable that has no value yet
                if name != "__class__":
                    self._add(name, cell.cell_contents)
        if defaults := [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]:
            self._add(f"the defaults of {value.__name__}", defaults)
        return self._describe_code(value.__code__, value.__globals__)

    def _describe_code(self, code: CodeType, names: dict[str, Any]) -> str:
        """Its instructions, in which comments, layout and docstrings have no part."""
        steps, imported = [], ""
        for step in dis.get_instructions(code):
            argument = step.argval
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and argument in names:
                self._add(argument, names[argument])
            elif step.opname == "IMPORT_NAME":
                self.modules.add(imported := argument)
            elif step.opname == "IMPORT_FROM":
                self.modules.add(f"{imported}.{argument}")
            if isinstance(argument, CodeType):
                steps.append(self._describe_code(argument, names))
            elif step.opname not in ("NOP", "EXTENDED_ARG"):
                is_jump = step.opcode in dis.hasjrel
                text = (
                    sorted(map(repr, argument))
                    if isinstance(argument, frozenset)
                    else repr(argument)
                )
                steps.append(f"{step.opname} {'' if is_jump else text}")
        return str(steps)


def _data_digest(value: Any) -> str | None:
    """Of an array, a table or a tensor. Of a large one, a regular sample is taken."""
    if isinstance(value, pd.DataFrame | pd.Series):
        rows = pd.DataFrame(value).iloc[:: 1 + value.size // MOST_VALUES_HASHED]
        # A cell may hold a list, which pandas cannot hash.
        rows = rows.astype(str) if (rows.dtypes == np.dtype(object)).any() else rows
        return f"{value.shape} {pd.util.hash_pandas_object(rows).sum()}"
    if (
        (torch := sys.modules.get("torch"))
        and isinstance(value, torch.Tensor)
        and not value.is_sparse
    ):
        flat = value.detach().flatten()
        return _data_digest(flat[:: 1 + len(flat) // MOST_VALUES_HASHED].cpu().double().numpy())
    if not isinstance(value, np.ndarray):
        return None
    sample = value.flat[:: 1 + value.size // MOST_VALUES_HASHED]
    content = sample.astype(str) if sample.dtype == object else sample
    return f"{value.shape} {hashlib.sha256(content.tobytes()).hexdigest()}"
