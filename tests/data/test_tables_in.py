"""Tables as people save them."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import faultsearch as fs

from support.workspace import blobs, write_yaml

CLEAN = "rms,peak,fault\n0.25,1200.5,007\n-1.5,3e-2,NA\n,7,Käfig\n"
VARIANTS = {
    "clean": CLEAN.encode(),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "row numbers": ",rms,peak,fault\n0,0.25,1200.5,007\n1,-1.5,3e-2,NA\n2,,7,Käfig".encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "quoted commas": 'rms,peak,fault\n"0,25","1.200,5",007\n"-1,5","0,03",NA\n,7,Käfig'.encode(),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"').encode(),
    "spaced thousands": CLEAN.replace(",", ";")
    .replace(".", ",")
    .replace("1200", "1\u202f200")
    .encode(),
    "units under the header": CLEAN.replace("fault\n", "fault\ng,mm/s,\n").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "title": f"Pump 4, fault log\n\n{CLEAN}".encode(),
    "title that names the label": f"fault,,\n{CLEAN}".encode(),
    "empty rows and columns": CLEAN.replace("\n", ",\n\n,,,\n").encode(),
    "letter case and spaces": CLEAN.replace("fault", "FAULT ").replace(",", ", ").encode(),
}


def prepare(tmp_path, content, **options):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    table = {"file": "t.csv", "label": "fault", **options}
    return fs.prepare(write_yaml(tmp_path / "r.yaml", table=table))


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_result(tmp_path, variant):
    dataset = prepare(tmp_path, VARIANTS[variant])
    assert dataset.manifest.features == ["rms", "peak"]
    assert list(dataset.index()["label"]) == ["007", "NA", "Käfig"]
    assert_array_equal(dataset.inputs("features"), [[0.25, 1200.5], [-1.5, 0.03], [np.nan, 7]])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("|", ".")]),
)
def test_numbers_come_back_exactly(tmp_path, numbers, marks):
    separator, decimal = marks
    numbers = [0.5, *numbers]
    cells = [repr(number).replace(".", decimal) for number in numbers]
    lines = [f"x{separator}fault", *(f"{c}{separator}c{i % 2}" for i, c in enumerate(cells))]
    assert prepare(tmp_path, "\n".join(lines)).inputs("features")[:, 0].tolist() == numbers


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,fault\n", "no rows"),
        ("x,faults\n1,a", "no column 'fault'. Did you mean 'faults'"),
        ("x,fault\n1,a\n2,a", "only the class a"),
        ("x,fault\n1,a\n2,", "line 3: 'fault' is empty"),
        ("fault,x,y\na,1,2\nb,3", "line 3: the row is short.*cut off"),
        ("fault,x,y\na,1,2\nb,3\na,4,5", "line 3: the row is short"),
        ("x,fault\n" + "1,inner\n2,outer\n" * 9 + "3,inn", "line 20.*cut off"),
        ("filename,rpm,fault\n" + "".join(f"{n}.wav,9,{n % 2}\n" for n in range(20)), "catalog"),
        ("x,fault\n1,1\n2,2\n3,1.0", "line 4.*Spell them alike"),
        ("x,fault\n1,é\n2,e\u0301.", "line 3.*Spell them alike"),
        ("x,fault\n1,a\n2,#N/A", "line 3.*spreadsheet's error"),
        ("x,fault\n1,a\n\uff12,b", "line 3.*not a number"),
        ("x,fault\n1,a\n\nhigh,b", "line 4: 'x' is 'high'.*--drop"),
        ("x,fault\n1,a\n2,b\n3,Total", "line 4.*sums up"),
        ("x,fault\n" + "".join(f"{n % 7},{n}\n" for n in range(50)), "too many for classes"),
        ("x,fault\n" + "".join(f"{n} V,{n % 2}\n" for n in range(50)), "unit in the header"),
        ("date,x,fault\n02/01/2024,1,a\n01/03/2024,2,b\n01/02/2024,2,b", "day first"),
        ("x,fault\n1,a\ninf,b", "line 3: 'x' is 'inf'"),
        ("x,fault\n1,Inner\n2,b\n3,inner", "line 4.*letter case"),
        ("x;fault\n1,234;a\n5,678;b", "decimals or thousands"),
        ("x;fault\n0,5;a\n0,7;a\n0.25;b", "line 4.*decimal mark"),
        ("x,fault\n1,5,a\n2,5,b", "a value and no name"),
        ("x,x,fault\n1,2,a", "two columns named 'x'"),
        ('x,fault\n1,"a\n2,b\n3,c\n', "quote"),
        ("fault\na\nb", "no column left"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(fs.InputError, match=f"t.csv.*{message}"):
        prepare(tmp_path, content)


@pytest.mark.parametrize(("decimal", "expected"), [(",", 1.234), (".", 1234)])
def test_the_recipe_settles_an_ambiguous_mark(tmp_path, decimal, expected):
    dataset = prepare(tmp_path, "x;fault\n1,234;a\n5,678;b", decimal=decimal)
    assert dataset.inputs("features")[0, 0] == expected


def test_columns_with_a_role_are_not_features(tmp_path):
    content = "id,pump,time,load,label,fault\n1,p,2024-02-01,3,5,a\n2,q,2024-01-01,4,6,b\n"
    dataset = prepare(tmp_path, content, unit="Pump", order="time", keep=["load"], drop=["id"])
    assert dataset.manifest.features == ["label"]
    index = dataset.index()
    assert index[["label", "unit", "position", "kept_load"]].to_numpy().tolist() == [
        ["a", "p", 1, "3"],
        ["b", "q", 0, "4"],
    ]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "XLSX"])
def test_a_workbook_and_parquet_give_what_the_csv_gives(tmp_path, suffix):
    table = pd.read_csv(
        io.StringIO(CLEAN), dtype={"fault": str}, keep_default_na=False, na_values=[""]
    )
    if suffix == "parquet":
        table.set_axis([7, 3, 5]).to_parquet(f"t.{suffix}")
    else:
        with pd.ExcelWriter(Path(f"t.{suffix}"), engine="openpyxl") as book:
            pd.DataFrame({"Notes": ["Pump 4"]}).to_excel(book, sheet_name="About", index=False)
            table.to_excel(book, startrow=2, startcol=1, index=False)
            book.sheets["Sheet1"]["A1"] = "Fault log"
    recipe = write_yaml(tmp_path / "other.yaml", table={"file": f"t.{suffix}", "label": "fault"})
    found, clean = fs.prepare(recipe), prepare(tmp_path, CLEAN)
    assert found.manifest.shards == clean.manifest.shards


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_a_table_without_a_header_has_numbered_columns(tmp_path, separator):
    content = "3,0.5,inner\n1,0.25,outer\n2,3,inner\n".replace(",", separator)
    dataset = prepare(tmp_path, content, label="3")
    assert dataset.features().to_dict("list") == {"1": [3, 1, 2], "2": [0.5, 0.25, 3]}


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d/%m/%y %H:%M", "%d %b %Y"]
)
def test_a_column_of_dates_orders_the_rows_and_is_no_feature(tmp_path, form):
    days = np.random.default_rng(0).permutation(60)
    when = (pd.Timestamp("2023-12-15 13:00") + pd.to_timedelta(days, "D")).strftime(form)
    dataset = prepare(tmp_path, blobs(60).assign(logged=when).to_csv(index=False), label="label")
    assert dataset.manifest.features == list("abcd")
    assert dataset.index()["position"].tolist() == days.tolist()


def test_a_late_windows_character_is_read_right(tmp_path):
    content = "x,fault\n" + "1.5,a\n" * 20_000 + "2,Käfig\n"
    assert prepare(tmp_path, content.encode("cp1252")).manifest.classes == ["Käfig", "a"]
