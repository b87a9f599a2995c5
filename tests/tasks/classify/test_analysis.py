"""Comparisons over seeds and runs, intervals and search diagnostics, against other libraries."""

import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn import metrics

import faultsearch as fs
from faultsearch.results.queries import COMPARISONS
from faultsearch.results.search_analysis import parameter_importance
from faultsearch.results.statistics import holm, paired_t
from faultsearch.tasks.classify.intervals import groups_of

from support.made_up import made_up_run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    sizes = {"models": ["mlp", "lstm"], "optimizers": ["scout", "random", "fox"], "seeds": 4}
    return made_up_run(tmp_path_factory.mktemp("run"), **sizes, rows=200, classes="abc")


def test_scores_by_class_and_their_means_are_those_of_scikit_learn(run):
    rows = run.table("predictions").query("model == 'lstm' and optimizer == 'fox'")
    seeds = [(each["label"], each["predicted"]) for _, each in rows.groupby("seed")]
    by_class = np.array([metrics.precision_recall_fscore_support(*each) for each in seeds])
    own = "model == 'lstm' and optimizer == 'fox'"
    classes, summary = run.table("classes").query(own), run.table("class_summary").query(own)
    first = classes.query("seed == 0")[["precision", "recall", "f1", "support"]]
    assert pytest.approx(by_class[0]) == first.to_numpy().T
    assert list(summary["recall_std"]) == pytest.approx(by_class[:, 1].std(axis=0, ddof=1))
    scores = run.table("scores").query(own).iloc[0]
    for kind in ("macro", "weighted"):
        found = [metrics.precision_recall_fscore_support(*s, average=kind)[:3] for s in seeds]
        for name, values in zip(["precision", "recall", "f1"], np.array(found).T, strict=True):
            assert scores[f"{kind}_{name}_mean"] == pytest.approx(values.mean())
            assert scores[f"{kind}_{name}_std"] == pytest.approx(values.std(ddof=1))


def test_optimizers_are_ranked_and_paired_by_model_and_seed(run):
    best = run.trials.pivot_table("loss", ["model", "seed"], "optimizer", aggfunc="min")
    options = {"metric": "best_loss", "by": "optimizer"}
    ranks = run.table("ranks", **options).set_index("optimizer")
    assert list(ranks["mean_rank"][best.columns]) == pytest.approx(
        stats.rankdata(best, axis=1).mean(0)
    )
    assert set(ranks["blocks"]) == {8}
    pairs, signed = (run.table("pairs", **options, test=test) for test in ("t", "wilcoxon"))
    assert len(pairs) == 3
    for row, p in zip(pairs.itertuples(), signed["p"], strict=True):
        a, b = best[row.first], best[row.second]
        expected = stats.ttest_rel(a, b)
        assert (row.p, p) == pytest.approx((expected.pvalue, stats.wilcoxon(a, b).pvalue))
        assert (row.difference_low, row.difference_high) == pytest.approx(
            expected.confidence_interval()
        )
        assert row.difference < 0
        assert (row.wins, row.defeats) == ((a < b).sum(), (a > b).sum())
    assert pairs["holm_p"].min() == pytest.approx(min(1, 3 * pairs["p"].min()))


def test_a_higher_test_score_ranks_first_and_the_baseline_meets_no_optimizer(run):
    scores = run.table().query("model != 'forest'")
    grid = scores.pivot_table("macro_f1", ["model", "seed"], "optimizer")
    ranks = run.table("ranks", metric="macro_f1", by="optimizer").set_index("optimizer")
    expected = dict(zip(grid, stats.rankdata(-grid, axis=1).mean(0), strict=True))
    assert ranks["mean_rank"].to_dict() == pytest.approx(expected)


def test_holm_by_hand_and_seeds_that_change_nothing_prove_nothing():
    found = holm(np.array([0.04, 0.01, np.nan, 0.03, 0.6, 0.7]))
    assert found == pytest.approx([0.12, 0.05, np.nan, 0.12, 1, 1], nan_ok=True)
    assert np.isnan(paired_t(np.full(5, 0.1))[0])


def test_runs_meet_only_on_the_same_data_and_split_unless_pooled():
    small = {"seeds": 2, "trials": 2, "optimizers": ["random"]}
    made_up_run("runs/a", **small)
    made_up_run("runs/b", **small, skill=1)
    made_up_run("runs/other-data", **small, data="fan")
    made_up_run("runs/other-split", **small, split={"seed": 1})
    runs = fs.open_runs("runs", "runs/a")
    ranks = runs.table("ranks", by="run")
    groups = sorted(list(each) for _, each in ranks.groupby("split")["run"])
    assert groups == [["a", "b"], ["other-data"], ["other-split"]]
    assert runs.table("pairs", by="run")[["first", "second"]].to_numpy().tolist() == [["a", "b"]]
    assert list(runs.table("scores", by="model")["seeds"]) == [2] * 6  # 3 splits, 2 models
    pooled = runs.table("pairs", pool=True).iloc[0]
    assert (pooled["split"], pooled["blocks"]) == ("3 pooled", 6)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("rank", {}, "Did you mean 'ranks'"),
        ("ranks", {"metric": "acuracy"}, "Did you mean 'accuracy'"),
        ("ranks", {"by": "seed"}, "run, model, optimizer"),
        ("pairs", {"test": "z"}, "t, wilcoxon"),
        ("pairs", {"metrik": "auroc"}, "Did you mean 'metric'"),
        ("trials", {"pool": True}, "only for the tables scores, ranks, pairs"),
    ],
)
def test_a_wrong_option_is_named(run, name, options, message):
    with pytest.raises(fs.InputError, match=message):
        run.table(name, **options)


def test_intervals_resample_units_and_pair_a_model_with_the_baseline():
    run = made_up_run("run", rows=6000, units=20, trials=2, optimizers=["random"])
    rows = run.table("predictions").assign(unit=lambda t: t["row"] // 300)
    right = (rows["label"] == rows["predicted"]).groupby([rows["model"], rows["unit"]]).mean()
    found = run.table("intervals").iloc[0]
    assert (found["resampled"], found["groups"]) == ("units", 20)
    for values, names in (
        (right["mlp"], ["low", "high"]),
        (right["mlp"] - right["forest"], ["gain_low", "gain_high"]),
    ):
        low, high = stats.ttest_1samp(values, 0).confidence_interval()
        assert list(found[names]) == pytest.approx([low, high], abs=0.06 * (high - low))


def test_many_independent_rows_give_the_binomial_interval():
    run = made_up_run("run", rows=20_000, units=0, trials=2, optimizers=["random"])
    found = run.table("intervals").iloc[0]
    low, high = stats.binomtest(round(found["value"] * 20_000), 20_000).proportion_ci()
    assert list(found[["low", "high"]]) == pytest.approx([low, high], abs=0.1 * (high - low))


@pytest.mark.parametrize(
    ("sizes", "note"),
    [
        ({"units": 3}, "Too few test units for an interval: 3"),
        ({"skill": 100}, "With 12 units, up to 22% of new ones"),  # 0.78 ** 12 = 0.05
    ],
)
def test_no_interval_is_given_where_it_would_mislead(sizes, note):
    run = made_up_run("run", trials=2, optimizers=["random"], **sizes)
    assert run.table("intervals")[["low", "gain_low"]].isna().all(axis=None)
    assert note in run._repr_html_()


@pytest.mark.parametrize(
    ("level", "units", "recordings", "expected"),
    [
        ("unit", 2, 20, ("pumps", 2)),
        ("recording", 2, 20, ("recordings", 20)),
        ("row", 10, 20, ("pumps", 10)),
        ("block", 2, 2, ("blocks of rows", 20)),
        ("row", 2, 2, ("rows", 400)),
    ],
)
def test_what_is_resampled(level, units, recordings, expected):
    row = np.arange(400)
    about = pd.DataFrame({"unit": row % units, "recording": row % recordings, "position": row})
    groups = groups_of(about.assign(label=row % 2), level, "pump")
    assert (groups.name, groups.size) == expected


def test_diversity_is_the_mean_distance_between_candidates(run):
    trials = run.trials.query("model == 'mlp'")
    numbers = trials[["param_x", "param_z"]].transform(np.log)  # they span over two decades
    numbers = (numbers - numbers.min()) / (numbers.max() - numbers.min())
    wanted = "model == 'mlp' and optimizer == 'fox' and seed == 1 and generation == 1"
    own = trials.query(wanted)
    differ = pdist(pd.factorize(own["param_act"])[0][:, None], "hamming")
    expected = np.mean(pdist(numbers.loc[own.index], "cityblock") + differ) / 3
    assert run.table("diversity").query(wanted)["diversity"].item() == pytest.approx(expected)


def test_only_the_parameter_that_sets_the_loss_is_important(run):
    found = run.table("parameter_importance").query("model == 'mlp'").set_index("parameter")
    # z is low where x is, since one optimizer keeps to a corner.
    assert found["importance"]["x"] > 0.8
    assert found["importance"][["z", "act"]].max() < 0.01


def test_a_choice_keeps_its_credit_although_each_option_has_parameters_of_its_own():
    rng, is_tree = np.random.default_rng(0), np.arange(200) % 2 == 0
    trials = pd.DataFrame({"model": "auto", "loss": is_tree + rng.random(200)}).assign(
        param_family=np.where(is_tree, "tree", "linear"),
        param_depth=np.where(is_tree, rng.random(200), np.nan),
    )
    every = [SimpleNamespace(outcome=SimpleNamespace(loss=loss)) for loss in trials["loss"]]
    found = parameter_importance(SimpleNamespace(trials=trials, every_trial=every))
    # Two halves that do not overlap: three quarters of the ranks' variance lies between them.
    assert list(found["importance"]) == pytest.approx([0.75, 0], abs=0.02)


@pytest.mark.parametrize("trials", [0, 3])
def test_every_table_answers_before_a_model_is_finished(trials):
    run = made_up_run("run", finished=False, trials=trials, seeds=2)
    assert [name for name in [*run.contents.analyses, *COMPARISONS] if len(run.table(name))] == (
        ["diversity", "scores"] if trials else []
    )
    assert len(run.table("pairs", metric="best_loss")) == bool(trials)


def test_a_missing_file_costs_the_report_only_what_needs_it(run):
    shutil.copytree(run.folder.path, "copy", ignore=shutil.ignore_patterns("*_*_*.parquet"))
    copy = fs.open_run("copy")
    with pytest.raises(fs.InputError, match="is missing"):
        copy.table("intervals")
    copy.report()
    page = copy.folder.read("report.html").decode()
    assert "Left out:" in page
    assert "Confusion matrices" in page
