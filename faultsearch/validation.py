"""Turns pydantic's errors into messages that name the key and the fix."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from faultsearch.errors import InputError, suggest

M = TypeVar("M", bound=BaseModel)
MOST_PROBLEMS = 3


def validate(model: type[M], values: object, origin: str) -> M:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A mistyped key is also a missing one, and the typo is the cause.
        problems = sorted(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        sentences = [_describe(model, problem) for problem in problems[:MOST_PROBLEMS]]
        raise InputError(f"{origin}: {' '.join(sentences)}") from None


def _describe(model: type[BaseModel], problem: ErrorDetails) -> str:
    where = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        *parents, typed = problem["loc"]
        if not parents and (home := _home_of(model, typed)):
            return f"unknown key '{where}'. It belongs under '{home}'."
        known = _keys_under(model, parents)
        return f"unknown key '{where}'. {suggest(str(typed), known) if known else 'It takes none.'}"
    if problem["type"] == "missing":
        return f"'{where}' is missing."
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] == "model_type":
        message = "Input should be keys with values"
    if problem["type"] != "value_error" and isinstance(problem["input"], str | int | float):
        message += f", not {str(problem['input'])[:60]!r}"
    sentence = message if message.endswith("?") else f"{message}."
    return f"'{where}': {sentence}" if where else sentence


def _keys_under(model: type[BaseModel], path: Sequence[str | int]) -> list[str]:
    for part in path:
        if isinstance(part, str) and part in model.model_fields:
            model = next(_models_in(model.model_fields[part].annotation), model)
    return list(model.model_fields)


def _home_of(model: type[BaseModel], key: str | int) -> str | None:
    """The section that has this key, for one that was written at the top."""
    return next((name for name in model.model_fields if key in _keys_under(model, [name])), None)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
