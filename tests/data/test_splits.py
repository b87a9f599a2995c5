import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import faultsearch as fs
from faultsearch.data.splits import Split
from faultsearch.data.splitter import Level, Splitter
from faultsearch.specs.split import SplitSpec

from support.workspace import blobs, table_recipe

WINDOW = 100


def recordings(classes, windows=40, hop=WINDOW):
    """`classes` has, for each class, the number of recordings of each of its units."""
    rows = [
        (f"c{c}", f"c{c}u{u}", f"c{c}u{u}r{r}", w * hop, str(r))
        for c, units in enumerate(classes)
        for u, count in enumerate(units)
        for r in range(count)
        for w in range(windows)
    ]
    index = pd.DataFrame(rows, columns=["label", "unit", "recording", "position", "kept_load"])
    return Splitter(index, np.arange(len(index)), WINDOW)


def table(labels, twins=None, **columns):
    index = pd.DataFrame(
        {"label": labels, "unit": None, "recording": None, "position": np.nan} | columns
    )
    return Splitter(index, np.arange(len(index)) if twins is None else np.array(twins))


def boundaries(split):
    """Each pair of learned-from and held-out rows that must be kept apart."""
    for fold in split.folds:
        yield np.r_[fold.train, fold.validation], split.test
        yield fold.train, fold.validation


def assert_kept_apart(index, seen, held):
    seen, held = index.iloc[seen], index.iloc[held]
    for label, rows in held.groupby("label"):
        both = pd.concat([seen[seen["label"] == label], rows])
        for level in ("unit", "recording"):
            if both[level].nunique() > 1:
                assert not rows[level].isin(seen[level]).any()
                break
    pairs = seen.merge(held, on="recording")
    assert ((pairs["position_x"] - pairs["position_y"]).abs() >= WINDOW).all()


layouts = st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=13), min_size=2, max_size=4)


@given(layouts, st.sampled_from([100, 50, 30]), st.integers(0, 99))
def test_nothing_leaks_and_every_class_is_trained_and_tested(classes, hop, seed):
    splitter = recordings(classes, hop=hop)
    split = splitter.split(SplitSpec(seed=seed))
    for seen, held in boundaries(split):
        assert_kept_apart(splitter.index, seen, held)
    for rows in (split.test, *(fold.train for fold in split.folds)):
        assert splitter.index["label"].iloc[rows].nunique() == len(classes)
    if hop == WINDOW:
        fold = split.folds[0]
        assert sorted(np.r_[fold.train, fold.validation, split.test]) == list(range(split.rows))
    strictest = [
        Level.UNIT if len(units) > 1 else Level.RECORDING if units[0] > 1 else Level.BLOCK
        for units in classes
    ]
    assert list(splitter.test_levels(split).values()) == strictest


@given(st.lists(st.sets(st.sampled_from("abc"), min_size=1), max_size=12), st.integers(0, 99))
def test_a_unit_with_several_classes_stays_whole(faults, seed):
    units = [set("abc")] * 3 + faults
    rows = [(label, f"u{u}") for u, labels in enumerate(units) for label in sorted(labels) * 5]
    splitter = table([label for label, _ in rows], unit=[unit for _, unit in rows])
    split = splitter.split(SplitSpec(seed=seed))
    unit = splitter.index["unit"]
    assert not unit[split.test].isin(unit.drop(split.test)).any()
    assert splitter.test_levels(split) == dict.fromkeys("abc", Level.UNIT)


@given(st.lists(st.integers(0, 40), min_size=60, max_size=200), st.integers(0, 99))
def test_twins_stay_together_even_with_different_labels(twins, seed):
    twins = np.r_[np.arange(50, 70), twins]
    split = table(["a", "b"] * (len(twins) // 2) + ["a"] * (len(twins) % 2), twins).split(
        SplitSpec(seed=seed)
    )
    for seen, held in boundaries(split):
        assert not set(twins[seen]) & set(twins[held])


def test_duplicate_rows_of_a_prepared_table_are_twins(tmp_path):
    dataset = fs.prepare(table_recipe(tmp_path, pd.concat([blobs(90)] * 2)))
    test = Splitter.of(dataset).split(SplitSpec()).test
    assert list(test[:18] + 90) == list(test[18:])


def test_shares_are_met_for_each_class():
    splitter = table(["common"] * 1000 + ["rare"] * 25)
    split = splitter.split(SplitSpec())
    parts = (split.test, split.folds[0].validation, split.folds[0].train)
    assert [np.bincount(splitter.labels[part]).tolist() for part in parts] == [
        [200, 5],
        [160, 4],
        [640, 16],
    ]


def test_a_table_in_time_order_is_tested_on_its_end():
    splitter = table(["a", "b"] * 50, position=np.arange(100)[::-1])
    split = splitter.split(SplitSpec())
    assert list(split.test) == list(range(20))
    assert list(split.folds[0].validation) == list(range(20, 36))


def test_classes_that_run_side_by_side_are_cut_at_one_time():
    labels = np.array(["ok"] * 1000, object)
    labels[[*range(0, 500, 5), *range(500, 1000, 25)]] = "fault"
    labels[301:399:5] = "early"
    splitter = table(labels, position=np.arange(1000))
    split = splitter.split(SplitSpec())
    early = labels[split.test] == "early"
    assert list(split.test[~early]) == list(range(800, 1000))
    assert list(split.test[early]) == [381, 386, 391, 396]


def test_a_copy_of_a_test_row_under_another_unit_is_not_trained_on():
    twins = np.r_[np.arange(200), np.arange(200) % 20 * 10]
    twins[220:] = np.arange(220, 400)
    splitter = table(["a", "b"] * 200, twins, unit=np.arange(400) // 20)
    split = splitter.split(SplitSpec())
    assert splitter.copies_in_training(split) == 0
    assert len(split.test) == 80 < 400 - len(split.seen)


def test_where_copies_are_the_rule_they_are_counted():
    splitter = table(["a", "b"] * 200, np.arange(400) % 10, unit=np.arange(400) // 20)
    assert splitter.copies_in_training(splitter.split(SplitSpec())) == 80


def test_holding_out_takes_every_spelling_of_the_value():
    loads = ["3", "3.0", "2", "1"] * 20
    split = table(["a"] * 40 + ["b"] * 40, kept_load=loads).split(SplitSpec(hold_out={"load": 3}))
    assert len(split.test) == 40


def test_few_units_give_folds_that_validate_on_each_once():
    assert len(recordings([[1] * 20] * 2).split(SplitSpec()).folds) == 1
    split = recordings([[1] * 5] * 2).split(SplitSpec())
    assert len(split.folds) == 3
    held = np.concatenate([split.test, *(fold.validation for fold in split.folds)])
    assert sorted(held) == list(range(split.rows))


def test_the_level_is_put_in_words():
    splitter = recordings([[1] * 5, [1] * 5, [4], [1]])
    assert splitter.describe(splitter.test_levels(splitter.split(SplitSpec())), "bearing") == (
        "on unseen bearings (c2: on unseen recordings of known bearings; "
        "c3: on later parts of known recordings)"
    )


def test_holding_out_a_load_fixes_the_test_set_and_lowers_the_level():
    splitter = recordings([[3] * 4] * 2)
    split = splitter.split(SplitSpec(hold_out={"Load": 2.0}))
    assert list(split.test) == list(np.flatnonzero(splitter.index["kept_load"] == "2"))
    assert set(splitter.test_levels(split).values()) == {Level.RECORDING}
    with pytest.raises(fs.InputError, match="It takes: 0, 1, 2"):
        splitter.split(SplitSpec(hold_out={"load": 7}))


def test_a_papers_random_split_is_reported_as_one_of_rows():
    splitter = recordings([[1] * 5] * 2)
    assert set(splitter.test_levels(splitter.split(SplitSpec(), at_random=True)).values()) == {
        Level.ROW
    }


def test_a_class_of_one_row_is_trained_on():
    split = table(["a"] * 20 + ["b"]).split(SplitSpec())
    assert 20 in split.folds[0].train


def test_a_split_is_stored_whole():
    split = recordings([[1] * 5, [1]], hop=50).split(SplitSpec())
    stored = Split.from_parquet(split.to_parquet())
    assert [(list(a), list(b)) for a, b in boundaries(stored)] == [
        (list(a), list(b)) for a, b in boundaries(split)
    ]
