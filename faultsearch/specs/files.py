"""Reads and writes specs as YAML."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.error import MarkedYAMLError

from faultsearch.errors import InputError

LARGEST_SPEC_BYTES = 1 << 20
YAML_SUFFIXES = (".yaml", ".yml")
NAME_PATTERN = r"^\w[\w .+()-]{0,99}$"


class Spec(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


def parse_yaml(content: bytes | str, origin: object) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(content)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        raise InputError(f"{origin}, line {line}: not valid YAML: {error.problem}.") from None
    except (YAMLError, ValueError, RecursionError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{origin} is not valid YAML in UTF-8: {cause}.") from None


def read_spec(path: Path) -> dict[str, Any]:
    """A file's keys and values. Its name is the spec's, unless it states one."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > LARGEST_SPEC_BYTES:
        raise InputError(f"{path} is over 1 MiB, too large for a job or a recipe.")
    values = parse_yaml(path.read_bytes(), path)
    if not isinstance(values, dict):
        raise InputError(f"{path} must be YAML with lines of the form 'key: value'.")
    return {"name": path.stem} | values


def dotted(values: Mapping[Any, Any]) -> dict[str, Any]:
    """Nested keys as dotted ones, so that setting them leaves their neighbours as they are."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if value and isinstance(value, dict):
            flat |= {f"{key}.{inner}": each for inner, each in dotted(value).items()}
        else:
            flat[str(key)] = value
    return flat


def override(values: dict[str, Any], changes: Mapping[str, Any]) -> None:
    """Sets values by dotted keys, such as `training.epochs` or `models.0.input`."""
    for key, value in changes.items():
        *parents, last = key.split(".")
        node: Any = values
        try:
            for part in parents:
                node = node[int(part)] if isinstance(node, list) else node.setdefault(part, {})
            node[int(last) if isinstance(node, list) else last] = value
        except (ValueError, IndexError, TypeError, AttributeError):
            raise InputError(f"Cannot set '{key}': there is no such place.") from None


class Entries(dict[str, Any]):
    """A list's entries by their names. An entry that only one of two lists has is no difference."""


def differences(was: Any, now: Any, *path: str) -> Iterator[tuple[str, Any, Any]]:
    """Each dotted key whose value differs, with the old value and the new one."""
    if isinstance(was, dict) and isinstance(now, dict):
        for key in was | now:
            if not isinstance(was, Entries) or (key in was and key in now):
                yield from differences(was.get(key), now.get(key), *path, key)
    elif was != now:
        yield ".".join(path), "no value" if was is None else was, "not set" if now is None else now


def to_yaml(spec: Spec | Mapping[str, Any]) -> bytes:
    values = spec.model_dump(mode="json", exclude_none=True) if isinstance(spec, Spec) else spec
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    yaml.representer.sort_base_mapping_type_on_output = False
    buffer = io.BytesIO()
    yaml.dump(values, buffer)
    return buffer.getvalue()
