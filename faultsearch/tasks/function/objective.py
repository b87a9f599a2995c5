"""A user's function, and the space that they give it in Python."""

import inspect
import json
import math
import sys
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from faultsearch.errors import InputError
from faultsearch.optimizers.space import Choice, Float, Int, Params, is_same

# The name of the objective whose module is being imported, if one is.
importing: ContextVar[str | None] = ContextVar("importing", default=None)


@dataclass(frozen=True)
class Objective:
    """`choices` has the real value of each choice that the journal can only hold a label of.

    `settings` are what the caller has set in their own modules. Unpickling sets them again.
    """

    function: Callable[..., Any]
    choices: dict[str, dict[str, Any]] = field(default_factory=dict)
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"The objective must be a function, not {self.function!r}.")
        if [each.name for each in self._positional][:1] == ["trial"]:
            raise InputError(
                "The objective takes a dict of parameters first: objective(params), or "
                "objective(params, trial). Their ranges go in the space."
            )
        try:
            inspect.signature(self.function).bind(*[None] * (1 + self.takes_trial))
        except TypeError as error:
            raise InputError(
                f"The objective must take (params) or (params, trial), and yet: {error}."
            ) from None

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for module, values in self.settings.items():
            if values:
                vars(import_module(module)).update(values)

    @classmethod
    def named(cls, name: str) -> "Objective":
        """The function that a job names as `package.module:name`."""
        if name.startswith("__main__:") or "<" in name:
            raise InputError(
                f"The objective '{name}' was defined in a notebook or inside a function, so no job "
                "can import it. Run the code that called fs.optimize again, or move it to a module."
            )
        token = importing.set(name)
        try:
            found = resolve_name(name)
        except (ImportError, AttributeError, ValueError, SyntaxError) as error:
            raise InputError(f"Cannot import the objective '{name}': {error}.") from error
        finally:
            importing.reset(token)
        return found if isinstance(found, cls) else cls(found)

    @property
    def name(self) -> str:
        """As a job would name it. A script's functions are imported by its file's name."""
        function = getattr(self.function, "func", self.function)
        module = getattr(function, "__module__", None) or "__main__"
        if module == "__main__":
            stem = Path(getattr(sys.modules[module], "__file__", "")).stem
            module = stem if stem.isidentifier() else module
        is_plain = function is self.function and hasattr(function, "__qualname__")
        return f"{module}:{function.__qualname__ if is_plain else '<callable>'}"

    @property
    def takes_trial(self) -> bool:
        return any(p.name == "trial" or p.default is p.empty for p in self._positional[1:2])

    @property
    def _positional(self) -> list[inspect.Parameter]:
        every = inspect.signature(self.function).parameters.values()
        return [each for each in every if each.kind <= each.POSITIONAL_OR_KEYWORD]

    def real(self, params: Params) -> Params:
        """A candidate with the real value of each choice."""
        return {
            name: self.choices[name].get(json.dumps(value), value)
            if name in self.choices
            else value
            for name, value in params.items()
        }


def space_as_job(space: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """A space as a job writes it, and the real values of the choices that it has labels for."""
    if not isinstance(space, Mapping):
        raise InputError('The space is a dict, as in {"lr": fs.Float(1e-5, 1e-1, log=True)}.')
    written: dict[str, Any] = {}
    real: dict[str, dict[str, Any]] = {}
    for name, given in space.items():
        _refuse_other_ranges(name, given)
        if isinstance(given, dict) and given.keys() & {"low", "high", "choices"}:
            written[name] = given
            continue
        if not isinstance(given, Float | Int | Choice):
            given = Choice(given if isinstance(given, list | range | np.ndarray) else [given])  # type: ignore[arg-type]
        when = {parent: list(map(label_of, values)) for parent, values in given.when.items()}
        if isinstance(given, Choice):
            labels = [label_of(each) for each in given.values]
            values = [
                each.item() if isinstance(each, np.generic) else each for each in given.values
            ]
            by_label = dict(zip(map(json.dumps, labels), values, strict=True))
            if len(by_label) < len(labels):
                raise InputError(
                    f"Two choices of '{name}' would have one name in the run: {labels}. Search "
                    "names of your own, and look each up in the objective."
                )
            if not all(
                type(a) is type(b) and is_same(a, b) for a, b in zip(labels, values, strict=True)
            ):
                real[name] = by_label
            written[name] = {"choices": labels, "when": when or None} if when else labels
        else:
            kind = int if isinstance(given, Int) else float
            # With its step stated, a range from 0 to 1 is not taken for a mistake.
            step = given.step or (1 if kind is int and (given.low, given.high) == (0, 1) else None)
            written[name] = {"low": kind(given.low), "high": kind(given.high), "log": given.log}
            written[name] |= {"step": step and kind(step), "when": when or None}
    return written, real


def _refuse_other_ranges(name: str, given: Any) -> None:
    """What was surely meant to be searched must not be taken for a constant."""
    is_distribution = type(given).__module__.startswith(("ray.tune", "optuna", "scipy.stats"))
    if isinstance(given, tuple | set) or is_distribution:
        raise InputError(f"'{name}' must be an fs.Float, an fs.Int, an fs.Choice or a list.")
    parts = given.values() if isinstance(given, dict) else given if isinstance(given, list) else ()
    if any(isinstance(each, Float | Int | Choice) for each in parts):
        raise InputError(f"'{name}' holds ranges, and a space is flat. Give each its own name.")


def label_of(value: Any) -> Any:
    """A value as plain data that is the same in every process: a class by its name, for one."""
    if isinstance(value, np.ndarray | np.generic):
        return label_of(value.tolist())
    if isinstance(value, list | tuple):
        return [label_of(each) for each in value]
    if isinstance(value, dict):
        return {str(key): label_of(each) for key, each in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or type(value) in (bool, int, float, str):
        return value
    text = getattr(value, "__name__", None) or repr(value)
    return type(value).__name__ if " at 0x" in text else text
