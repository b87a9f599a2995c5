"""Tables as people save them."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import faultsearch as fs

from workspace import write_yaml

CLEAN = "rms,peak,fault\n0.25,1200.5,007\n-1.5,3e-2,NA\n,7,Käfig\n"
VARIANTS = {
    "clean": CLEAN.encode(),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "row numbers": ",rms,peak,fault\n0,0.25,1200.5,007\n1,-1.5,3e-2,NA\n2,,7,Käfig".encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "quoted commas": 'rms,peak,fault\n"0,25","1.200,5",007\n"-1,5","0,03",NA\n,7,Käfig'.encode(),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"').encode(),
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
        ("fault,x,y\na,1,2\nb,3", "line 3: the last row is short"),
        ("x,fault\n1,1\n2,2\n3,1.0", "line 4.*Spell them alike"),
        ("x,fault\n1,é\n2,e\u0301.", "line 3.*Spell them alike"),
        ("x,fault\n1,a\n2,#N/A", "line 3.*spreadsheet's error"),
        ("x,fault\n1,a\n\uff12,b", "line 3.*not a number"),
        ("x,fault\n1,a\n\nhigh,b", "line 4: 'x' is 'high'.*'drop'"),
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
