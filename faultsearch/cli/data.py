"""The commands that take a user's own files. Each passes its options on by their names."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

import faultsearch as fs
from faultsearch.cli.options import (
    Changes,
    Format,
    OtherModel,
    Retry,
    RunPlace,
    Source,
    Tested,
    Workers,
    parse_changes,
)
from faultsearch.cli.runs import open_classifier, print_comparison, print_table
from faultsearch.errors import InputError

DATA_HELP = "A table, a folder with a subfolder of recordings for each class, or a catalog."
Text = str | None
Texts = list[str] | None
Number = float | None
Count = int | None

Label = Annotated[Text, Option(metavar="COL", help="The column of labels.  [default: label]")]
Unit = Annotated[Text, Option(metavar="COL", help="The column that names the machine or bearing.")]
Drop = Annotated[Texts, Option(metavar="COL", help="A column not to train on. Repeatable.")]
Feature = Annotated[
    Texts, Option(metavar="COL", help="A column that is no leak, whatever the audit.")
]
Order = Annotated[Text, Option(metavar="COL", help="The column that orders the rows in time.")]
Decimal = Annotated[Text, Option(metavar=".|,", help="A table's decimal mark, if ambiguous.")]
Rate = Annotated[Number, Option(metavar="HZ", help="The rate of recordings that state none.")]
Rpm = Annotated[Number, Option("--rpm", metavar="RPM", help="The shaft's speed.")]
Bearing = Annotated[Text, Option(metavar="BPFI,BPFO,BSF,FTF", help="In orders of shaft speed.")]
Channel = Annotated[
    Texts, Option(metavar="NAME", help="A signal's name, a word of it, or its number. Repeatable.")
]
Window = Annotated[Number, Option(metavar="SECONDS", help="The length of a window.")]
Test = Annotated[Text, Option(metavar="DATA", help="Your own test set.")]
HoldOut = Annotated[Texts, Option(metavar="COL=VALUE", help="Test on these rows, as in load=3.")]


def fit(
    context: Context,
    data: Annotated[str, Argument(metavar="DATA", help=DATA_HELP)],
    out: Annotated[str, Option(metavar="RUN", help="A folder or s3:// URL.")],
    label: Label = None,
    unit: Unit = None,
    drop: Drop = None,
    feature: Feature = None,
    order: Order = None,
    decimal: Decimal = None,
    healthy: Annotated[
        Text, Option(metavar="LABEL", help="The healthy class.  [default: one named so]")
    ] = None,
    rate: Rate = None,
    rpm: Rpm = None,
    bearing: Bearing = None,
    channel: Channel = None,
    window: Window = None,
    test: Test = None,
    hold_out: HoldOut = None,
    metric: Annotated[
        Text,
        Option(
            metavar="NAME",
            help="log_loss (default), accuracy, balanced_accuracy, macro_f1 or auroc.",
        ),
    ] = None,
    repeats: Annotated[Count, Option(metavar="N", help="Search with this many seeds.")] = None,
    model: Annotated[Texts, Option(metavar="NAME", help="Repeatable.  [default: auto]")] = None,
    optimizer: Annotated[
        Texts, Option(metavar="NAME", help="Repeatable.  [default: scout]")
    ] = None,
    trials: Annotated[Count, Option(metavar="N", help="Candidates in each search.")] = None,
    population: Annotated[Count, Option(metavar="N", help="Candidates at a time.")] = None,
    time: Annotated[Text, Option(metavar="5m", help="The most that the command may take.")] = None,
    seed: Annotated[Count, Option(metavar="N")] = None,
    workers: Workers = None,
    start: Annotated[
        Text, Option(metavar="RUN", help="Begin with an earlier run's best trials.")
    ] = None,
    retry: Retry = False,
    set: Changes = None,
) -> None:
    """Find the best classifier for your data. The same command resumes; a larger one extends."""
    print_comparison(fs.fit(**_options(context, "set"), set=parse_changes(set)))


def inspect(
    context: Context,
    data: Annotated[str, Argument(metavar="DATA|RECIPE.yaml", help=DATA_HELP)],
    plots: Annotated[
        Path | None, Option(metavar="FILE", help="Also draw plots, as .png, .svg or .pdf.")
    ] = None,
    source: Source = None,
    label: Label = None,
    unit: Unit = None,
    drop: Drop = None,
    feature: Feature = None,
    order: Order = None,
    decimal: Decimal = None,
    rate: Rate = None,
    rpm: Rpm = None,
    bearing: Bearing = None,
    channel: Channel = None,
    window: Window = None,
    test: Test = None,
    hold_out: HoldOut = None,
) -> None:
    """Show your data's classes and statistics, and audit it for leaks."""
    _require_a_picture("--plots", plots)
    print(found := fs.inspect(**_options(context, "plots")))
    if plots:
        found.plot().savefig(plots)


def predict(
    context: Context,
    run: RunPlace,
    data: Annotated[str, Argument(metavar="DATA", help="A table, recording, folder or catalog.")],
    per: Annotated[str, Option(help="recording or window.")] = "recording",
    format_name: Format = "text",
    model: OtherModel = None,
    tested: Tested = False,
    decimal: Decimal = None,
    rate: Rate = None,
    rpm: Rpm = None,
    bearing: Bearing = None,
    channel: Channel = None,
    window: Window = None,
) -> None:
    """Print each row's or recording's label and probabilities, or why it is unknown."""
    from faultsearch.formats import render_parts

    parts = open_classifier(run).predict_in_parts(**_options(context, "run", "format_name"))
    sys.stdout.writelines(render_parts(parts, format_name))


def evaluate(
    context: Context,
    run: RunPlace,
    data: Annotated[Text, Argument(metavar="[DATA]", help="By default the run's test set.")] = None,
    snr: Annotated[
        list[float] | None, Option(metavar="DB", help="Also with this much noise. Repeatable.")
    ] = None,
    format_name: Format = "text",
    model: OtherModel = None,
    tested: Tested = False,
    label: Label = None,
    decimal: Decimal = None,
    rate: Rate = None,
    rpm: Rpm = None,
    bearing: Bearing = None,
    channel: Channel = None,
    window: Window = None,
) -> None:
    """Score the saved model on labelled data, with noise added if you ask."""
    options = _options(context, "run", "format_name")
    print_table(open_classifier(run).evaluate(**options), format_name)


def explain(
    context: Context,
    run: RunPlace,
    recording: Annotated[str, Argument(metavar="RECORDING", help="A file, or a catalog of one.")],
    out: Annotated[Path, Option(metavar="FILE", help="A .png, .svg or .pdf.")],
    model: OtherModel = None,
    tested: Tested = False,
    rate: Rate = None,
    rpm: Rpm = None,
    bearing: Bearing = None,
    channel: Channel = None,
    window: Window = None,
) -> None:
    """Draw a recording's envelope spectrum with the defect lines, under the model's answer."""
    _require_a_picture("--out", out)
    open_classifier(run).explain(**_options(context, "run", "out")).savefig(out)


def _require_a_picture(option: str, file: Path | None) -> None:
    from faultsearch.formats import FIGURE_FORMATS

    if file and file.suffix.lower()[1:] not in FIGURE_FORMATS:
        raise InputError(f"{option} takes a .png, .svg or .pdf file, not {file}.")


def _options(context: Context, *own: str) -> dict[str, Any]:
    return {name: value for name, value in context.params.items() if name not in own}
