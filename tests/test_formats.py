"""Tables for documents, in which a user's names stay text."""

import csv
import io

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from faultsearch.formats import render, render_parts

NAMES = [
    "<b>x</b>",
    "a|b",
    "*a* _b_ `c`",
    "[a](b)",
    "$x$",
    "a\\|b",
    "&amp;",
    "~~a~~",
    "=1+1",
    '"q"',
]


def test_a_markdown_parser_finds_each_name_as_plain_text():
    table = pd.DataFrame([NAMES], columns=NAMES)
    tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(render(table, "markdown"))
    cells = [[(c.type, c.content) for c in t.children] for t in tokens if t.type == "inline"]
    assert cells == [[("text", name)] for name in NAMES] * 2


def test_latex_escapes_names_and_joins_a_mean_with_its_spread():
    table = pd.DataFrame(
        {"a_b": ["[50%] & $x^2$", "\\input{f} --"], "f1_mean": [0.5, 1], "f1_std": [0.25, None]}
    ).assign(level="on unseen #1", simulated=True)
    assert render(table, "latex").splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"a\_b & f1 \\",
        r"\midrule",
        r"{[}50\%{]} \& \$x\textasciicircum{}2\$ & 0.5000 $\pm$ 0.2500 \\",
        r"\textbackslash{}input\{f\} -{}- & 1.0000 \\",
        r"\bottomrule",
        r"\multicolumn{2}{p{0.9\linewidth}}{\footnotesize Test scores on unseen \#1. "
        r"The data is simulated.} \\",
        r"\end{tabular}",
    ]


def test_a_columns_name_is_no_formula_in_a_spreadsheet():
    text = render(pd.DataFrame({"=A1": [1], 'a,"b"': ["@x"]}), "csv")
    assert list(csv.reader(io.StringIO(text))) == [["'=A1", 'a,"b"'], ["1", "'@x"]]


@pytest.mark.parametrize("name", ["markdown", "latex"])
def test_a_table_in_parts_has_one_header(name):
    table = pd.DataFrame({"label": NAMES, "p_a": 0.5})
    assert "".join(render_parts([table[:3], table[3:]], name)) == render(table, name)
