"""Jobs with variants, and the steps that only a paper's protocol takes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from ruamel.yaml import YAML
from scipy.signal import convolve2d

import faultsearch as fs
from faultsearch.data.splitter import Splitter
from faultsearch.driver.job_files import load_job_file
from faultsearch.specs.split import SplitSpec
from faultsearch.storage import open_folder
from faultsearch.tasks.classify.task import ClassifyTask

from support.workspace import blobs, table_recipe, write_hums, write_job, write_yaml

pytestmark = pytest.mark.usefixtures("in_process")
PROTOCOLS = {"variants": {"paper": {"protocol": "paper"}, "strict": None}}


def study(folder, **values):
    variants = {
        "all": PROTOCOLS,
        "binary": {"recipe.binary": "class0", "quick": {"seed": 7}, **PROTOCOLS},
        "private": {"dataset": str(write_yaml(folder / "own.yaml", table={"file": "no.csv"}))},
    }
    models = [{"name": "stump", "model": "tree", "untuned": {"depth": 1}, "optimizers": []}, "knn"]
    sizes = {"generations": 50, "quick": {"trials": 2, "split": {"test": 0.5}}}
    return write_job(folder, **{"models": models, "variants": variants} | sizes | values)


def test_each_variant_is_a_run_and_one_without_data_is_left_out(tmp_path, capsys):
    runs = fs.run(study(tmp_path), quick=True)
    assert "Not run, for want of data or weights: private." in capsys.readouterr().err
    assert [run.name for run in runs] == [
        "all-paper",
        "all-strict",
        "binary-paper",
        "binary-strict",
    ]
    table = fs.open_runs("store/runs/job-quick").table().set_index(["run", "model"])
    assert set(table["test_rows"]) == {150}
    assert table["level"].str.contains("paper's").tolist() == ([True] * 3 + [False] * 3) * 2
    assert table.loc["binary-strict", "seed"].eq(7).all()
    # One cut cannot part three classes.
    assert table.loc[("all-strict", "stump"), "accuracy"] <= 2 / 3
    assert table.loc["all-strict", "trials"].to_dict() == {"knn": 2, "stump": 0, "forest": 0}
    assert list(list(runs)[3].predict(blobs())) == [
        "label",
        "p_class0",
        "p_faulty",
        "unfamiliar",
        "reason",
    ]
    with pytest.raises(fs.InputError, match=r"no\.csv"):
        fs.run(tmp_path / "job.yaml", variant="private")


def test_variants_are_chosen_by_name_start_or_pattern_and_options_come_last(tmp_path):
    jobs = load_job_file(study(tmp_path), {"seed": 3}, ["all", "*-strict"], quick=True).jobs
    assert {name: job.seed for name, job in jobs.items()} == dict.fromkeys(
        ["all-paper", "all-strict", "binary-strict"], 3
    )
    assert load_job_file(tmp_path / "job.yaml").jobs["all-paper"].generations == 50


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ({}, {"variant": "binry-paper"}, "Did you mean 'binary-paper'"),
        ({"variants": {"../up": {}}}, {}, "letters, digits"),
        ({"variants": ["a"]}, {}, "key: value"),
        ({"variants": {"a": {"trails": 3}}}, {}, "variant 'a'.*trials"),
        ({"variants": {"a-b": {}, "a": {"variants": {"b": {}}}}}, {}, "more than one"),
        ({"variants": {}, "quick": {}}, {"quick": True}, "no 'quick' size"),
        ({"models": [{"name": "knn", "optimizers": ["fox"]}]}, {}, "asks for 'fox'"),
        ({"models": [{"name": "knn", "untuned": {"k": 1}}]}, {}, "no parameter 'k'"),
        ({"recipe": {"binary": "ok"}}, {}, "no row has it"),
    ],
)
def test_a_bad_study_is_refused(tmp_path, values, options, message):
    with pytest.raises(fs.InputError, match=message):
        fs.run(study(tmp_path, **values), **options)


def test_a_manifest_is_printed_for_each_variant():
    manifests = list(YAML(typ="safe").load_all(fs.k8s("bayesian-mlp", set={"workers": 4})))
    assert [each["kind"] for each in manifests] == ["RayJob"] * 2


def test_outliers_leave_the_test_set_only_under_a_papers_protocol(tmp_path):
    table = blobs(600)
    table.loc[::25, "b"] += np.linspace(20, 400, 24)
    splitter = Splitter.of(fs.prepare(table_recipe(tmp_path, table)))
    spec, planted = SplitSpec(leave_out=["outliers"]), table.index[::25]
    strict, paper = splitter.split(spec), splitter.split(spec, at_random=True)
    assert strict.test.tolist() == splitter.split(SplitSpec()).test.tolist()
    assert planted.isin(strict.test).any()
    assert not planted.isin(np.r_[strict.folds[0].train, paper.test, paper.seen]).any()


def test_duplicates_and_incomplete_rows_can_be_left_out(tmp_path):
    table = pd.concat([blobs(), blobs().head(30)], ignore_index=True)
    table.loc[100:119, "c"] = np.nan
    splitter = Splitter.of(fs.prepare(table_recipe(tmp_path, table)))
    split = splitter.split(SplitSpec(leave_out=["duplicates", "incomplete"]), at_random=True)
    assert sorted([*split.test, *split.seen]) == [*range(100), *range(120, 300)]


def test_windows_that_are_tested_at_random_do_not_overlap_each_other(tmp_path):
    write_hums(tmp_path / "data", 2)
    recordings = {"window": 128, "overlap": 0.75, "first_seconds": 0.512}
    dataset = fs.prepare(write_yaml(tmp_path / "r.yaml", folder="data", recordings=recordings))
    positions, test = (
        dataset.index()["position"],
        Splitter.of(dataset).split(SplitSpec(), True).test,
    )
    assert positions.max() == 1024 - 128
    assert (positions[test] % 128 == 0).all()


def test_flags_become_one_label(tmp_path):
    table = blobs(40).drop(columns="label").assign(worn=[1, 1, 0, 0] * 10, hot=[1, 0, 1, 0] * 10)
    dataset = fs.prepare(table_recipe(tmp_path, table, flags=["worn", "hot"]))
    assert dataset.index()["label"].head(4).tolist() == ["worn", "worn", "hot", "none"]
    assert dataset.manifest.features == list("abcd")
    with pytest.raises(fs.InputError, match="A flag is 0 or 1"):
        fs.prepare(table_recipe(tmp_path, table, flags=["worn", "a"]))


def test_self_convolving_needs_the_papers_protocol(tmp_path):
    noise = np.random.default_rng(0).normal(size=(2, 200, 3))
    for name, values in zip("xy", noise, strict=True):
        pd.DataFrame(values, columns=list("abc")).to_csv(f"{name}.csv", index=False)
    tables = {"files": {"x": "x.csv", "y": "y.csv"}, "recording_rows": 10}
    recipe = write_yaml(tmp_path / "r.yaml", tables=tables)
    job = write_job(tmp_path, dataset=str(recipe), models=[{"name": "tree", "optimizers": []}])
    assert fs.run(job, quiet=True).table()["level"][0] == "on unseen recordings"
    convolved = {"recipe.tables.self_convolved": True}
    with pytest.raises(fs.InputError, match="needs 'protocol: paper'"):
        fs.run(job, set=convolved, out="strict")
    run = fs.run(job, set=convolved | {"protocol": "paper"}, out="paper", quiet=True)
    assert "label in the features" in run.table("audit")["check"].tolist()
    rows = pd.read_parquet(Path(run.manifest.job["dataset"], "rows")).filter(regex="^x_")
    assert_allclose(rows.head(399), convolve2d(noise[0], noise[0]), atol=1e-9)


@pytest.mark.parametrize(
    ("paper", "variant", "test_rows"),
    [("rbso-mrfo", "cwru-multi-paper", 363), ("rbso-mrfo", "mafaulda-multi-paper", 8424)],
)
def test_a_papers_test_set_has_the_size_that_it_reports(public_data, paper, variant, test_rows):
    job = load_job_file(Path(paper), wanted=[variant]).jobs[variant]
    dataset = ClassifyTask(job, open_folder("store"), public_data).dataset()
    # Each class is rounded by itself.
    assert len(Splitter.of(dataset).split(job.split, True).test) == pytest.approx(test_rows, abs=4)
