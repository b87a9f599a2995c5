"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from faultsearch.errors import InputError

RunPlace = Annotated[str, Argument(metavar="RUN")]
JobFile = Annotated[Path, Argument(metavar="JOB.yaml")]
Source = Annotated[
    Path | None, Option(metavar="DIR", help="Read a recipe's sources from here; do not download.")
]
Store = Annotated[
    str | None, Option(metavar="URL", help="A folder or s3:// URL.  [default: ./store]")
]
Out = Annotated[
    str | None, Option(metavar="RUN", help="A folder or s3:// URL.  [default: STORE/runs/NAME]")
]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Set a job's value, as in training.epochs=10."),
]
Variant = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Only these variants: a name, its start, or a pattern."),
]
Quick = Annotated[bool, Option("--quick", help="At the job's quick size.")]
Workers = Annotated[
    int | None, Option(metavar="N", help="The most trials at once. 0 runs them in this process.")
]
Retry = Annotated[
    bool, Option("--retry", help="After a fix: accept changed code, and rerun failed trials.")
]
Format = Annotated[str, Option("--format", help="text, csv, json, markdown or latex.")]
Tested = Annotated[
    bool, Option("--tested", help="The model that was scored, before it learned from all rows.")
]
OtherModel = Annotated[
    str | None, Option(metavar="NAME", help="Another of the run's models than the chosen one.")
]


def parse_changes(changes: list[str] | None, workers: int | None = None) -> dict[str, Any]:
    from faultsearch.specs.files import parse_yaml

    values = {} if workers is None else {"workers": workers}
    for change in changes or []:
        key, has_value, value = change.partition("=")
        if not has_value:
            raise InputError(f"--set takes KEY=VALUE, as in trials=336, not '{change}'.")
        values[key.strip()] = parse_yaml(value, f"--set {key}")
    return values
