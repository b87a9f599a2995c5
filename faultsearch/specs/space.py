"""How a job writes the values of a parameter: as a range, as a list of choices, or as one value."""

import json
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BeforeValidator, Discriminator, Tag

from faultsearch.errors import InputError
from faultsearch.optimizers.space import Choice, Dimension, Float, Int
from faultsearch.specs.files import Spec

Condition = dict[str, list[Any]]


class Range(Spec):
    low: int | float
    high: int | float
    log: bool | None = None
    step: int | float | None = None
    when: Condition | None = None


class Choices(Spec):
    choices: list[Any]
    when: Condition | None = None


def _kind(given: object) -> str:
    if isinstance(given, list):
        return "list"
    has_choices = isinstance(given, Choices) or (isinstance(given, dict) and "choices" in given)
    return "choice" if has_choices else "range"


Values = Annotated[
    Annotated[Range, Tag("range")]
    | Annotated[Choices, Tag("choice")]
    | Annotated[list[Any], Tag("list")],
    Discriminator(_kind),
    BeforeValidator(lambda given: given if isinstance(given, dict | Spec | list) else [given]),
]


def dimension_of(given: Range | Choices | list[Any], usual: object = None) -> Dimension:
    """`usual` is a model's own dimension or value, which gives the kind, scale and condition."""
    if isinstance(given, Range):
        dimension = _range(given, usual)
    else:
        dimension = _choice(given.choices if isinstance(given, Choices) else given, usual)
    return replace(dimension, when=getattr(given, "when", None) or getattr(usual, "when", {}))


def _choice(given: list[Any], usual: object) -> Dimension:
    kinds = (int,) if isinstance(usual, Int) else (int, float)
    for value in given if isinstance(usual, Int | Float) or type(usual) in (int, float) else ():
        if type(value) not in kinds:
            kind = "a whole number" if kinds == (int,) else "a number"
            raise InputError(f"{value!r} is not {kind}. Write several as [8, 16].")
    return Choice(plain(given))


def _range(given: Range, usual: object) -> Dimension:
    log = getattr(usual, "log", False) and given.low > 0 if given.log is None else given.log
    step = getattr(usual, "step", None) if given.step is None else given.step
    is_whole = isinstance(given.low + given.high + (step or 0), int)
    kind = (
        Int
        if isinstance(usual, Int) or (is_whole and not isinstance(usual, Float | float))
        else Float
    )
    return kind(given.low, given.high, log, step=step)


def plain(value: Any) -> Any:
    """A parameter's value as it comes back from the journal: tuples, for one, are lists."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError):
        raise InputError(f"A choice must be text, a number or a list of them: {value!r}.") from None
