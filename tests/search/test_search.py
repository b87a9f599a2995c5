"""Searches, their packs and their pruner."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultsearch import Choice, InputError, Int
from faultsearch.search.packs import Candidate, cut_packs
from faultsearch.search.pruner import Pruner
from faultsearch.search.records import Curve, Outcome

from support.engine import SPACE, Bench, learning, problem
from support.optimizing import QUICK


@given(st.sampled_from(QUICK), st.integers(1, 8), st.lists(st.integers(1, 9)))
def test_any_workers_and_any_interruptions_give_the_same_trials(name, workers, stints):
    broken, unbroken = Bench(), Bench()
    for packs in [*stints, 1000]:
        assert not broken.run(optimizers=[name], workers=workers, packs=packs).restarts
    unbroken.run(optimizers=[name])
    assert broken.trials == unbroken.trials


def test_only_later_generations_are_pruned_and_never_the_winner():
    (search,) = (bench := Bench()).run(optimizers=["scout"]).searches.values()
    assert min(t.generation for t in bench.trials if t.outcome.status == "pruned") > 0
    assert search.best.outcome.loss == min(t.outcome.loss or 9 for t in bench.trials)


def ran(status, *folds, loss=None):
    curves = [Curve(validation=fold) for fold in folds]
    loss = loss or sum(map(min, folds)) / len(folds)
    return Outcome(status=status, loss=loss, epochs=len(folds[0]), curves=curves)


def test_cut_offs_and_the_losses_told_for_pruned_candidates_by_hand():
    pruner = Pruner()
    pruner.learn([ran("ok", [9, 3, 1]), ran("ok", [4, 6, 2]), ran("ok", [5, 5, 3])])
    assert pruner.cutoffs() == ()
    pruner.learn([ran("ok", [8, 8, 4], [6, 4, 4]), ran("ok", [13, 12, 10])])
    assert pruner.cutoffs() == (9, 6)
    # 11 lies midway between the two worst first epochs, and 7 between the two worst ends.
    assert pruner.learn([ran("pruned", [11]), ran("pruned", [20])]) == [7, 20]


def test_curves_may_differ_in_length_and_from_the_final_loss_in_scale():
    pruner, curves = Pruner(), [[4, 3, 2], [5], [6, 2], [7, 7, 7]]
    pruner.learn([ran("ok", curve, loss=100 + place) for place, curve in enumerate(curves)])
    assert pruner.cutoffs() == (7, 7)
    assert pruner.learn([ran("pruned", [9])]) == [103]


@given(st.lists(st.floats(0.001, 2), min_size=1, max_size=60))
def test_packs_hold_each_candidate_once_and_the_longest_comes_first(works):
    packs = cut_packs([Candidate(number, 0, {}, work) for number, work in enumerate(works)])
    assert sorted(each.number for pack in packs for each in pack) == list(range(len(works)))
    totals = [sum(each.work for each in pack) for pack in packs]
    assert totals == sorted(totals, reverse=True)
    assert all(len(pack) == 1 for pack in packs if pack[0].work >= 0.3)


@given(st.integers(1, 6), st.lists(st.integers(1, 20), max_size=3), st.booleans())
def test_sharing_changes_no_searchs_trials(workers, stints, is_stacked):
    """In a stack a loss depends on the others, here by far more than by rounding."""

    def outcome(params, pack):
        others = len(pack.candidates) / 1000 if is_stacked else 0
        return learning(params | {"x": params["x"] + others}, pack)

    small = [problem(space=SPACE | {"x": Choice([0.1, 0.3, 0.5, 0.8])}, is_stacked=is_stacked)]
    names, together, apart = ["fox", "random", "scout"], Bench(), []
    for packs in [*stints, 1000]:
        together.run(small, workers, packs, outcome, optimizers=names, trials=24)
    for name in names:
        (alone := Bench()).run(small, outcome=outcome, optimizers=[name], trials=24)
        apart += alone.trials
    assert together.trials == apart
    assert len(together.evaluated) <= len(apart) - 6  # fox and random begin alike


@pytest.mark.parametrize("workers", [1, 5])
def test_a_candidate_that_searches_share_is_evaluated_once_for_each_seed(workers):
    small, bench = [problem(space={"units": Int(1, 9)}, stops_early=False)], Bench()
    bench.run(small, workers, optimizers=["fox", "scout"], repeats=2)
    bench.run(small, workers, optimizers=["fox", "scout", "random"], repeats=2)
    found = sorted((pack.search.seed, each.params["units"]) for pack, each in bench.evaluated)
    assert found == [(seed, units) for seed in (0, 1) for units in range(1, 10)]
    assert len(bench.trials) == 3 * 2 * 9


def reading(names_of):
    def outcome(params, pack):
        unread = sorted(params.keys() - names_of(params))
        return Outcome(status="ok", loss=params["units"], unread=unread)

    return outcome


def test_a_parameter_that_nothing_reads_stops_the_run_early_and_can_be_taken_out():
    bench, outcome = Bench(), reading(lambda _: {"units"})
    for _ in range(2):
        with pytest.raises(InputError, match="m searches 'x', which none of its trials read"):
            bench.run(outcome=outcome, trials=100)
    assert 14 <= len(before := bench.trials) <= 18
    bench.run([problem(space={"units": Int(1, 200)})], outcome=outcome, trials=100)
    assert (bench.trials[: len(before)], len(bench.trials)) == (before, 100)


def test_a_parameter_that_one_choice_in_forty_reads_is_no_error(caplog):
    space = [problem(space=SPACE | {"kind": Choice(range(40))})]
    outcome = reading(lambda params: {"units", "kind", *["x"] * (params["kind"] == 17)})
    (bench := Bench()).run(space, outcome=outcome, optimizers=["random"], trials=300)
    assert [t.params["kind"] for t in bench.trials].index(17) > 14
    assert not caplog.text
    Bench().run(space, outcome=outcome, optimizers=["random"], trials=12)
    assert "Only a branch that no trial took could read it" in caplog.text
