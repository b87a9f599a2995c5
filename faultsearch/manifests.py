"""The file that says what a stored folder is, and in which version of the format."""

import json
from typing import TypeVar

from pydantic import BaseModel

from faultsearch.errors import InputError
from faultsearch.storage import Folder
from faultsearch.validation import validate

MANIFEST = "manifest.json"
FORMAT_VERSION = 3


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    kind: str

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode()


M = TypeVar("M", bound=Manifest)


def parse_manifest(content: bytes | str, schema: type[M], origin: str) -> M:
    kind = schema.model_fields["kind"].default
    try:
        header = Manifest.model_validate_json(content)
    except ValueError:
        raise InputError(f"{origin} is damaged, or is not a faultsearch {kind}.") from None
    if header.kind != kind:
        raise InputError(f"{origin} describes a {header.kind}, not a {kind}.")
    if header.format_version > FORMAT_VERSION:
        raise InputError(
            f"{origin} has format version {header.format_version}. Upgrade faultsearch."
        )
    return validate(schema, json.loads(content), origin)


def read_manifest(folder: Folder, schema: type[M]) -> M | None:
    content = folder.read(MANIFEST)
    return None if content is None else parse_manifest(content, schema, f"{folder}/{MANIFEST}")
