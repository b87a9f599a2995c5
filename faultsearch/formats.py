"""Writes a table for a terminal, a document or a program. Users' text stays text in each."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import pandas as pd

from faultsearch.errors import InputError, suggest

SHARES = re.compile(
    r"p_.*|value|low|high|gain.*"
    r"|.*(accuracy|f1|auroc|precision|recall|missed_faults|false_alarms|unknown).*"
)
FORMULA = re.compile(r"^(?=[=+@\t\r-])(?![+-]?[0-9]*\.?[0-9]*$)")
# An underscore inside a word is no emphasis, and `://` would make a link.
MARKDOWN_MARKS = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")
LATEX_MARKS = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # the end of the row before would take these
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    | {'"': r"\texttt{\char34}", "`": r"\textasciigrave{}"}
)
FIGURE_FORMATS = ("png", "svg", "pdf")
Parts = Iterable[pd.DataFrame]


class Typeset(NamedTuple):
    """A table as the texts of a document, not yet escaped."""

    header: list[str]
    rows: list[tuple[str, ...]]
    is_number: list[bool]
    caption: str


def as_text(parts: Parts) -> Iterator[str]:
    """A column widens when a later part needs it."""
    widths: dict[Any, int] = {}
    for part in parts:
        if part.empty:
            yield "No rows yet.\n"
            continue
        table, caption = _captioned(part)
        columns, is_first = [], not widths
        for name, values in table.items():
            cells = [_cell(name, "")] * is_first + _cells(values)
            pad = str.rjust if pd.api.types.is_numeric_dtype(values) else str.ljust
            width = widths[name] = max(widths.get(name, 0), *map(len, cells))
            columns.append([pad(cell, width) for cell in cells])
        yield (
            "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True)) + caption
        )


def _captioned(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    caption = ""
    if "level" in table and len(table[["level", "simulated"]].drop_duplicates()) == 1:
        caption = f"\n{scope_of(table['level'].iloc[0], table['simulated'].iloc[0])}\n"
        table = table.drop(columns=["level", "simulated"])
    if "test_units" in table and "run" not in table:
        caption += f"{order_of(table['validation_loss'])}\n"
    return table, caption


def order_of(losses: "pd.Series[float]") -> str:
    """What goes with a comparison, whose first row is the chosen model."""
    if losses.iloc[:1].min() > losses.min():
        return (
            "The first row is the chosen model. A row with a lower validation loss could not be: "
            "it is a baseline that does not compete, or over a limit."
        )
    return "The first row is the model that validation chose."


def scope_of(level: str, simulated: bool) -> str:
    """What goes with every test score."""
    return f"Test scores {printable(level)}." + (" The data is simulated." if simulated else "")


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _cells(values: "pd.Series[Any]") -> list[str]:
    style = ".4f" if SHARES.fullmatch(str(values.name)) else ".5g"
    return [_cell(value, style) for value in values.tolist()]


def _cell(value: Any, style: str) -> str:
    if value is None or value is pd.NA or value != value:
        return "-"
    if isinstance(value, float):
        return format(value, style if abs(value) < 1e5 else ".0f")
    return printable(str(value))


def as_csv(parts: Parts) -> Iterator[str]:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    for place, part in enumerate(parts):
        texts = part.select_dtypes(["str", "object"])
        names = {n: FORMULA.sub("'", n) for _, c in texts.items() for n in c.dropna().unique()}
        risky = {name: safe for name, safe in names.items() if name != safe}
        safe = part.replace(risky) if risky else part
        header = [FORMULA.sub("'", str(name)) for name in part.columns]
        yield safe.to_csv(index=False, header=False if place else header, lineterminator="\n")


def as_json(parts: Parts) -> Iterator[str]:
    before = "["
    for part in parts:
        if records := part.astype(object).where(part.notna(), None).to_dict("records"):
            lines = (json.dumps(record, ensure_ascii=False) for record in records)
            yield f"{before}\n" + ",\n".join(lines)
            before = ","
    yield "[]\n" if before == "[" else "\n]\n"


def typeset(table: pd.DataFrame) -> Typeset:
    """A pair of columns `NAME_mean` and `NAME_std` becomes one, with a ± between them."""
    table, caption = _captioned(table)
    columns = {str(name): _cells(values) for name, values in table.items()}
    header, is_number = [], []
    for name in list(columns):
        stem = name.removesuffix("_mean")
        if paired := stem != name and f"{stem}_std" in columns:
            pairs = zip(columns[name], columns.pop(f"{stem}_std"), strict=True)
            columns[name] = [mean if std == "-" else f"{mean} ± {std}" for mean, std in pairs]
        if name in columns:
            header.append(printable(stem if paired else name))
            is_number.append(pd.api.types.is_numeric_dtype(table[name]))
    rows = list(zip(*columns.values(), strict=True))
    return Typeset(header, rows, is_number, " ".join(caption.split()))


def as_markdown(parts: Parts) -> Iterator[str]:
    def escaped(text: str) -> str:
        return MARKDOWN_MARKS.sub(r"\\\g<0>", text)

    caption = ""
    for place, (header, rows, is_number, caption) in enumerate(map(typeset, parts)):  # noqa: B007
        rule = ["---:" if each else "---" for each in is_number]
        lines = rows if place else [header, rule, *rows]
        yield "".join(f"| {' | '.join(map(escaped, line))} |\n" for line in lines)
    yield caption and f"\n{escaped(caption)}\n"


def as_latex(parts: Parts) -> Iterator[str]:
    """A `tabular` for the booktabs package. The caption is its last row, so it is not lost."""

    def escaped(text: str) -> str:
        return re.sub("-(?=-)", "-{}", text.translate(LATEX_MARKS))

    def line(cells: Iterable[str]) -> str:
        return " & ".join(map(escaped, cells)) + " \\\\\n"

    table = None
    for place, table in enumerate(map(typeset, parts)):
        if not place:
            sides = "".join("r" if each else "l" for each in table.is_number)
            yield f"\\begin{{tabular}}{{{sides}}}\n\\toprule\n{line(table.header)}\\midrule\n"
        yield "".join(map(line, table.rows))
    if table:
        yield "\\bottomrule\n"
        if table.caption:
            across = f"\\multicolumn{{{len(table.header)}}}{{p{{0.9\\linewidth}}}}"
            yield f"{across}{{\\footnotesize {escaped(table.caption)}}} \\\\\n"
        yield "\\end{tabular}\n"


FORMATS: dict[str, Callable[[Parts], Iterator[str]]] = {
    "text": as_text,
    "csv": as_csv,
    "json": as_json,
    "markdown": as_markdown,
    "latex": as_latex,
}


def render_parts(parts: Parts, format_name: str) -> Iterator[str]:
    """One table that comes in parts, and need not fit in memory."""
    if format_name not in FORMATS:
        raise InputError(f"There is no format '{format_name}'. {suggest(format_name, FORMATS)}")
    return FORMATS[format_name](parts)


def render(table: pd.DataFrame, format_name: str = "text") -> str:
    return "".join(render_parts([table], format_name))
