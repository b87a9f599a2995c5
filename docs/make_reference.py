"""Writes reference.md from the specs: python docs/make_reference.py"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from faultsearch.specs.files import Spec

# Only here, since reading them would slow every command down.
Spec.model_config["use_attribute_docstrings"] = True

from faultsearch.specs.job import Job, Named  # noqa: E402
from faultsearch.specs.recipe import Recipe  # noqa: E402
from faultsearch.tasks.classify.job import ClassifyJob  # noqa: E402
from faultsearch.tasks.function.job import FunctionJob  # noqa: E402

PAGE = Path(__file__).with_name("reference.md")
PARTS = {
    "Jobs": (
        Job,
        "Any job has these. A file may also have [`variants` and `quick`](jobs.md#variants).",
    ),
    "Classification jobs": (ClassifyJob, "These are for [classifiers](jobs.md)."),
    "Function jobs": (FunctionJob, "These are for [your own function](optimize.md)."),
    "Recipes": (Recipe, "Each has exactly one of `table`, `tables`, `recordings` and `rig`."),
}
BOUNDS = {"ge": "from", "gt": "above", "le": "to", "lt": "under"}


def rows(spec: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in spec.model_fields.items():
        if spec is not Job and issubclass(spec, Job) and name in Job.model_fields:
            continue
        if field.description:
            meaning = " ".join(field.description.split())
            yield f"| `{prefix}{name}` | {default(field)} | {bounds(field)} | {meaning} |"
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                yield from rows(inner, f"{prefix}{name}{'.N' * issubclass(inner, Named)}.")


def default(field: FieldInfo) -> str:
    if field.is_required() or field.default_factory or field.default in (None, "", [], {}):
        return ""
    if isinstance(field.default, list):
        return f"`[{', '.join(each.name for each in field.default)}]`"
    return f"`{json.dumps(to_jsonable_python(field.default))}`".replace('"', "")


def bounds(field: FieldInfo) -> str:
    limits = ((word, getattr(m, key, None)) for m in field.metadata for key, word in BOUNDS.items())
    return " ".join(f"{word} {limit:,.10g}" for word, limit in limits if limit is not None)


def page() -> str:
    lines = ["# Reference", "", "Generated from the specs by `python docs/make_reference.py`."]
    for title, (spec, note) in PARTS.items():
        lines += ["", f"## {title}", "", note, "", "| Key | Default | Range | Meaning |"]
        lines += ["|---|---|---|---|", *rows(spec)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
