"""Searches, their packs and their pruner."""

from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultsearch import Choice, InputError, Int
from faultsearch.search.packs import Candidate, cut_packs
from faultsearch.search.pruner import Pruner
from faultsearch.search.records import Curve, Outcome
from faultsearch.search.rungs import rungs_for

from support.engine import RUNGS, SPACE, Bench, learning, problem
from support.optimizing import QUICK

WITH_RUNGS = problem(rungs=RUNGS, stops_early=False)


@given(st.sampled_from(QUICK), st.integers(1, 8), st.lists(st.integers(1, 9)), st.booleans())
def test_any_workers_and_any_interruptions_give_the_same_trials(name, workers, stints, has_rungs):
    broken, unbroken, problems = Bench(), Bench(), [WITH_RUNGS if has_rungs else problem()]
    for packs in [*stints, 1000]:
        assert not broken.run(problems, workers, packs, optimizers=[name]).restarts
    unbroken.run(problems, optimizers=[name])
    assert broken.trials == unbroken.trials
    assert len(broken.evaluated) == len(unbroken.evaluated)


@given(st.sampled_from(QUICK), st.integers(1, 9), st.integers(0, 20), st.integers(0, 9))
def test_with_rungs_the_best_trial_is_complete_and_an_extension_replays(name, size, more, seed):
    bench, job = Bench(), {"optimizers": [name], "population": size, "seed": seed}
    for trials in (2 * size + 2, 2 * size + 2 + more):
        plan = bench.run([WITH_RUNGS], 3, trials=trials, **job)
        (search,) = plan.searches.values()
        assert (plan.restarts, len(bench.trials)) == ({}, trials)
        assert search.best.outcome.status == "ok"
        assert search.best.outcome.loss == min(t.outcome.loss or 9 for t in bench.trials)
    legs = [each.leg for _, each in bench.evaluated]
    assert len(legs) == len(set(legs))


@given(st.integers(1, 6), st.lists(st.integers(1, 20), max_size=3))
def test_searches_share_each_rung_of_a_candidate(workers, stints):
    names, together, apart = ["fox", "random"], Bench(), []
    for packs in [*stints, 1000]:
        together.run([WITH_RUNGS], workers, packs, optimizers=names)
    for name in names:
        (alone := Bench()).run([WITH_RUNGS], optimizers=[name])
        apart += alone.trials
    assert together.trials == apart
    legs = [(str(each.params), each.steps) for _, each in together.evaluated]
    assert len(legs) == len(set(legs))


@pytest.mark.parametrize(("name", "more"), [("scout", 3), ("random", 3), ("tpe", 3), ("fox", 0)])
def test_only_a_swarm_waits_for_the_end_of_a_generation(name, more):
    plan = Bench().plan([problem(work=lambda _: 1)], optimizers=[name])
    packs = sorted(iter(plan.take, None), key=lambda pack: pack.candidates[0].number)
    assert len(packs) == 6
    for pack in packs[:-1]:
        plan.settle(pack, [learning(pack.candidates[0].params, pack)])
    assert len(list(iter(plan.take, None))) == more


def test_quick_candidates_are_joined_and_slow_ones_are_not():
    for seconds, sizes in ((0.001, [5]), (0.012, [2, 2, 1]), (0.02, [1] * 5)):
        plan = Bench().plan([problem(work=lambda _: 1)], optimizers=["random"])
        first = plan.take(0.03)
        assert len(first.candidates) == 1
        plan.settle(first, [Outcome(status="ok", loss=1, seconds=seconds)])
        assert [len(pack.candidates) for pack in iter(partial(plan.take, 0.03), None)] == sizes


def test_a_pack_that_was_split_after_a_death_is_not_joined_again():
    plan = Bench().plan([problem(work=lambda _: 1)], optimizers=["random"])
    plan.settle(plan.take(), [Outcome(status="ok", loss=1, seconds=0.001)])
    plan.recover(plan.take(0.03), Outcome(status="timed_out"))
    assert [len(pack.candidates) for pack in iter(partial(plan.take, 0.03), None)] == [1] * 5


def test_rungs_grow_geometrically():
    assert rungs_for(2, 32) == (2, 8, 32)
    assert rungs_for(6, 300) == (6, 42, 300)  # 6 x 50^(1/2) = 42.4
    assert rungs_for(6, 10) == (6, 10)
    assert rungs_for(6, 6) == rungs_for(6, 8) == rungs_for(6, 2) == ()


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


@pytest.mark.slow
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
