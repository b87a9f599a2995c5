"""Which paused trials go on, and what a search learns of its candidates' costs."""

import math

import numpy as np
import pytest

from faultsearch import Float
from faultsearch.search.packs import Candidate
from faultsearch.search.records import Curve, Outcome, SearchId, Trial
from faultsearch.search.rungs import Promotions

from support.engine import RUNGS, Bench, climbing, problem


def paused(number, steps, loss):
    outcome = Outcome(status="paused", loss=loss)
    about = {"search": SearchId("m", "o", 0), "generation": 0, "params": {}}
    return Trial(**about, number=number, steps=steps, outcome=outcome)


def promotions_after(losses, forecast=lambda numbers: None):
    promotions = Promotions(RUNGS, forecast, finalists=2)
    for number, loss in enumerate(losses):
        promotions.learn(paused(number, RUNGS[0], loss))
    return promotions


def promoted(promotions, credit):
    promotions.refund(credit)
    return [each.number for each in promotions.promote(lambda t: Candidate(t.number, 0, {}, 1), ())]


@pytest.mark.parametrize(("later", "ratio"), [(9, 0.3), (2, 0.3), (1, 1.4), (-5, 2.5)])
def test_more_goes_into_promotions_where_training_on_gains_more(later, ratio):
    """From 2 to 1, with the median at 9, is a gain of 1 / 8: half of one that tells."""
    promotions = promotions_after([2, 9, 30])
    promotions.learn(paused(0, RUNGS[1], later))
    assert promotions.ratio == pytest.approx(ratio)


def test_credit_is_spent_on_the_best_and_never_on_the_hopeless():
    losses = [5, 1, 9, 3, 7, 2, 8, 4, 6, 10]
    assert promoted(promotions_after(losses), 2) == [1, 5]
    assert promoted(promotions_after(losses), 100) == [1, 5, 3, 7]


def test_a_forecast_outweighs_the_losses_so_far():
    promotions = promotions_after(range(10), lambda numbers: -np.array(numbers, float))
    assert promoted(promotions, 100) == [9, 8, 7, 6, 5]


@pytest.mark.parametrize(("budget", "is_timed"), [({"time": 1000}, True), ({"trials": 99}, False)])
def test_only_a_search_against_the_clock_turns_from_what_takes_long(budget, is_timed):
    def sizes(seconds_of):
        space = {"x": Float(0, 1), "size": Float(0, 1)}
        posed = problem(space=space, rungs=RUNGS, stops_early=False, work=lambda _: math.inf)
        plan, seen = Bench().plan([posed], optimizers=["scout"], **{"trials": None} | budget), []
        while len(seen) < 60:
            (each,) = (pack := plan.take()).candidates
            loss, size = abs(each.params["x"] - 0.4), each.params["size"]
            status = "ok" if each.steps == RUNGS[-1] else "paused"
            facts = {"loss": loss, "epochs": 1, "curves": [Curve(validation=[loss])]}
            plan.settle(pack, [Outcome(status=status, seconds=seconds_of(size), **facts)])
            seen += [] if each.earlier else [size]
        return seen

    small_is_quick, large_is_quick = sizes(lambda s: 20**s), sizes(lambda s: 20 ** (1 - s))
    if is_timed:
        assert np.mean(small_is_quick[20:]) + 0.5 < np.mean(large_is_quick[20:])
    else:
        assert small_is_quick == large_is_quick


def test_the_last_rung_is_charged_at_its_usual_length_and_the_rest_afterwards(monkeypatch):
    # So that it is the credit that limits the promotions.
    monkeypatch.setattr("faultsearch.search.rungs.PROMOTION_RATIOS", (0.5, 0.5))
    monkeypatch.setattr("faultsearch.search.rungs.PROMISING_SHARE", 1)

    def promotions(**options):
        bench, posed = Bench(), problem(rungs=RUNGS, work=lambda params: 2, **options)
        bench.run([posed], optimizers=["random"], trials=300)
        legs = [each for _, each in bench.evaluated if each.earlier]
        return {each.work for each in legs if each.steps == 9}, sum(each.length for each in legs)

    (whole, steps), (usual, steps_if_usual) = promotions(), promotions(usual_steps=6)
    assert (whole, usual) == ({5}, {2})
    # All take five steps in the end, so the credit pays for as many, give or take a promotion.
    assert steps_if_usual == pytest.approx(steps, abs=5)


GIVEN = [{"units": 9, "x": 1.0}, {"units": 8, "x": 0.0}]


def test_a_given_candidate_trains_to_its_end_before_any_other_begins():
    (bench := Bench()).run([problem(rungs=RUNGS, first=GIVEN[:1])], optimizers=["scout"])
    assert [each.leg for _, each in bench.evaluated[:3]] == [(0, steps) for steps in RUNGS]
    legs = [each.leg for _, each in bench.evaluated]
    assert len(set(legs)) == len(legs)


@pytest.mark.parametrize("optimizer", ["scout", "fox"])
@pytest.mark.parametrize("packs", range(1, 12))
def test_given_candidates_that_ran_ahead_change_nothing_on_resuming(optimizer, packs):
    whole, killed, posed = Bench(), Bench(), [problem(rungs=RUNGS, first=GIVEN)]
    whole.run(posed, optimizers=[optimizer])
    killed.run(posed, workers=3, packs=packs, optimizers=[optimizer])
    assert not killed.run(posed, workers=2, optimizers=[optimizer]).restarts
    assert killed.trials == whole.trials
    assert len(killed.evaluated) == len(whole.evaluated)


def test_a_search_keeps_its_workers_for_the_finalists():
    plan = Bench().plan([problem(rungs=RUNGS)], optimizers=["random"], population=32, trials=64)
    widths = []
    while pack := plan.take():
        plan.settle(pack, [climbing(each) for each in pack.candidates])
        widths.append(min(plan.width, 8))
    assert widths == sorted(widths, reverse=True)
    assert widths[-1] == 0
