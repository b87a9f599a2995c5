"""Runs that grow: by population, space, optimizers, problems, seeds and time."""

import time
from collections import Counter
from copy import deepcopy
from statistics import median

import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultsearch import Float, InputError, Int
from faultsearch.search.problem import FinalFit
from faultsearch.search.records import Outcome

from support.engine import SPACE, Bench, learning, problem
from support.optimizing import QUICK

WIDER = {"units": Int(1, 20), "x": Float(-1, 2)}


def distinct(trials):
    return {(t.search, *t.params.values()) for t in trials}


@pytest.mark.slow
@given(
    st.sampled_from(QUICK),
    st.integers(1, 30),
    st.sampled_from([2, 6, 20]),
    st.sampled_from([SPACE, WIDER]),
    st.lists(st.integers(1, 15), max_size=3),
)
def test_growth_keeps_every_trial_repeats_none_and_can_be_interrupted(
    name, packs, population, space, stints
):
    (broken := Bench()).run(optimizers=[name], workers=3, packs=packs)
    before, unbroken = broken.trials, deepcopy(broken)
    grown = {"optimizers": [name], "population": population, "trials": 64}
    unbroken.run([problem(space=space)], **grown)
    for stint in [*stints, 1000]:
        broken.run([problem(space=space)], 4, stint, **grown)
    assert broken.trials == unbroken.trials
    assert all(trial in broken.trials for trial in before)
    assert len(distinct(broken.trials)) == len(broken.trials) == len(broken.evaluated) == 64


def test_the_new_optimizer_has_learned_from_the_earlier_trials():
    def bowl(params, pack):
        return Outcome(status="ok", loss=abs(params["x"] - 0.4))

    # A range of x that it had never seen would rightly be explored first.
    narrower = [problem(space=WIDER | {"units": SPACE["units"]})]
    (bench := Bench()).run(narrower, optimizers=["scout"], outcome=bowl)
    bench.run([problem(space=WIDER)], optimizers=["scout"], outcome=bowl, population=20, trials=60)
    new = bench.trials[40:]
    assert {trial.generation for trial in new} == {7}
    assert any(trial.params["units"] > 9 for trial in new)
    # Drawn at random from -1 to 2, the median would be 0.75.
    assert median(trial.outcome.loss for trial in new) < 0.25


def test_a_budget_in_generations_is_worth_more_with_a_larger_population():
    bench, budget = Bench(), {"optimizers": ["random"], "trials": None, "generations": 8}
    bench.run(population=4, **budget)
    for _ in range(2):
        bench.run(population=16, **budget)
    # 32 trials are two generations of 16, which leaves six.
    assert list(Counter(t.generation for t in bench.trials).values()) == [4] * 8 + [16] * 6


@pytest.mark.parametrize("low", [0.0, 0.1])
def test_a_parameter_can_join_the_space_whether_or_not_its_range_holds_its_default(low):
    (bench := Bench()).run()
    wider = problem(space=SPACE | {"decay": Float(low, 1)}, defaults={"decay": 0.0})
    bench.run([wider], trials=60)
    assert ["decay" in trial.params for trial in bench.trials] == [False] * 40 + [True] * 20


def test_a_space_that_no_longer_holds_a_trial_is_refused():
    (bench := Bench()).run(packs=9)
    with pytest.raises(InputError, match=r"no longer holds its trial 0\. 'units': \d is outside"):
        bench.run([problem(space=SPACE | {"units": Int(20, 30)})])


def test_first_candidates_may_be_added_and_are_not_evaluated_twice():
    first, bench = [{"units": 1, "x": 0.4}, {"units": 2, "x": 0.25}], Bench()
    bench.run([problem(first=first[:1])], trials=12)
    bench.run([problem(first=first)], trials=24)
    found = [trial.params for trial in bench.trials]
    assert (found[0], found[12], len(distinct(bench.trials))) == (*first, 24)


def final_fit(loss, is_cut_short=None):
    def outcome(params, pack):
        if pack.final:
            return Outcome(status="ok", loss=loss, is_cut_short=is_cut_short)
        return learning(params, pack)

    return outcome


def final_losses(bench):
    return [final.outcome.loss for final in bench.history.finals.values()]


def test_a_final_fit_is_done_again_only_for_other_inputs():
    best, bench = [{"units": 1, "x": 0.4}], Bench()
    for trials, settings, loss in [(12, 0, 1), (24, 0, 2), (24, 1, 3)]:
        fitted = problem(first=best, final_fit=FinalFit(settings=settings))
        bench.run([fitted], outcome=final_fit(loss), trials=trials, optimizers=["fox", "scout"])
        assert final_losses(bench) == [3 if settings else 1] * 2
    assert sum(pack.final for pack, _ in bench.evaluated) == 2  # each serves both searches


def test_a_final_fit_that_was_cut_short_is_done_again_with_more_time_and_never_for_a_worse_one():
    bench, fitted = Bench(), [problem(final_fit=FinalFit())]
    for seconds, loss, is_cut, expected in [
        (100, 5, True, 5),
        (100, 4, True, 5),
        (200, 6, True, 5),
        (300, 3, True, 3),
        (None, 3.5, None, 3.5),
        (None, 1, None, 3.5),
    ]:
        bench.run(fitted, outcome=final_fit(loss, is_cut), time=seconds)
        assert final_losses(bench) == [expected]


def test_what_the_clock_interrupts_is_not_a_trial_and_runs_later(monkeypatch):
    now, bench = [time.time()], Bench()
    monkeypatch.setattr(time, "time", lambda: now[0])

    def slow(params, pack):
        now[0] += 10
        return Outcome(status="interrupted") if now[0] > pack.ends else learning(params, pack)

    bench.run(outcome=slow, time=100)
    assert len(bench.trials) == 9 < len(bench.evaluated)
    bench.run()
    (unbroken := Bench()).run()
    assert bench.trials == unbroken.trials
