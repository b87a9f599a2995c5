"""One conformance suite, which every registered optimizer has to pass."""

import math
import pickle

import numpy as np
import pytest

from faultsearch import Choice, Float, InputError, Int
from faultsearch.optimizers import Algorithm, Budget, create

from support.optimizing import MIXED, QUICK, best_on_shifted, flat, mixed_loss, run_out, sphere


@pytest.fixture(params=QUICK)
def name(request):
    return request.param


@pytest.mark.parametrize("budget", [1, 5, 45, 168])
def test_spends_the_budget_on_distinct_valid_candidates(name, budget):
    optimizer = create(name, MIXED, budget=budget)
    proposed = flat(run_out(optimizer))
    assert len(set(proposed)) == len(proposed) == budget
    for units, lr, act in proposed:
        assert (type(units), type(lr)) == (int, float)
        assert 8 <= units <= 256
        assert 1e-5 <= lr <= 1e-2
        assert act in ("relu", "tanh")
    assert optimizer.best_loss == min(
        mixed_loss(dict(zip(MIXED, p, strict=True))) for p in proposed
    )


def test_the_seed_decides_everything(name):
    first, again, other = (run_out(create(name, MIXED, budget=56, seed=s)) for s in (1, 1, 2))
    assert first == again != other


def test_losses_may_come_singly_and_in_any_order(name):
    optimizer, generations = create(name, MIXED, budget=56), []
    while candidates := optimizer.ask():
        generations.append(candidates)
        for candidate in reversed(candidates):
            assert candidate in optimizer.ask()
            optimizer.tell([candidate], [mixed_loss(candidate)])
    assert generations == run_out(create(name, MIXED, budget=56))


def test_goes_on_alike_after_pickling(name):
    optimizer = create(name, MIXED, budget=56)
    optimizer.tell(optimizer.ask(), range(14))
    assert run_out(pickle.loads(pickle.dumps(optimizer))) == run_out(optimizer)


@pytest.mark.parametrize("failure", [None, math.nan, math.inf, -math.inf])
def test_failures_rank_last(name, failure):
    optimizer = create(name, MIXED, budget=70)
    optimizer.tell(optimizer.ask(), [failure] * 14)
    run_out(optimizer, lambda c: failure if c["act"] == "relu" else mixed_loss(c))
    assert optimizer.best["act"] == "tanh"


@pytest.mark.parametrize("population", [1, 4, 14, 40])
def test_ends_when_a_small_space_is_used_up(name, population):
    space = {"a": Int(1, 12, log=True), "b": Choice(["x", "y"])}
    proposed = flat(
        run_out(create(name, space, population=population, budget=500), lambda c: c["a"])
    )
    assert sorted(proposed) == [(a, b) for a in range(1, 13) for b in "xy"]


@pytest.mark.parametrize("name", ["rbso-mrfo", "fox", "random"])
def test_repeats_count_in_a_budget_of_generations(name):
    optimizer = create(name, {"a": Int(1, 30)}, population=5, generations=6)
    proposed = flat(run_out(optimizer, lambda c: c["a"]))
    assert optimizer.generation == 6
    assert len(set(proposed)) == len(proposed) < 30


def test_an_extension_keeps_the_history_whenever_it_is_given(name):
    late, early = create(name, MIXED, budget=30), create(name, MIXED, budget=30)
    before = run_out(late)
    for optimizer in (late, early):
        optimizer.extend(Budget(trials=70))
    whole = before + run_out(late)
    assert whole == run_out(early)
    assert len(set(flat(whole))) == 70


def test_history_counts_and_is_not_proposed_again(name):
    history = create(name, MIXED, budget=42).ask()
    optimizer = create(name, MIXED, budget=42)
    optimizer.tell(history, [mixed_loss(candidate) for candidate in history])
    assert len(set(flat([history, *run_out(optimizer)]))) == 42


CONDITIONAL = {
    "kind": Choice(["linear", "tree", "net"]),
    "depth": Int(1, 4, when={"kind": ["tree", "net"]}),
    "skip": Choice([True, False], when={"depth": [3, 4]}),
}


def test_a_conditional_parameter_exists_only_where_it_applies(name):
    optimizer = create(name, CONDITIONAL, population=3, budget=100)
    proposed = flat(run_out(optimizer, lambda c: c.get("depth", 2) - c.get("skip", 0)))
    deep = [(1,), (2,), (3, False), (3, True), (4, False), (4, True)]
    assert sorted(proposed) == [("linear",)] + [(k, *d) for k in ("net", "tree") for d in deep]


def test_bayes_finds_a_minimum_in_a_few_generations():
    space = {"x": Float(-5, 5), "act": Choice(["relu", "tanh"])}
    optimizer = create("bayes", space, population=5, budget=20)
    run_out(optimizer, lambda c: (c["x"] - 2) ** 2 if c["x"] > -4 else None)
    assert optimizer.best["x"] == pytest.approx(2, abs=0.1)


def rastrigin(x):
    return float((x**2 + 1 - np.cos(2 * np.pi * x)).sum())


@pytest.mark.parametrize("function", [sphere, rastrigin])
def test_improves_on_its_first_generation_on_shifted_functions(name, function):
    first, last = ([best_on_shifted(name, function, s, b) for s in range(10)] for b in (14, 140))
    assert np.median(last) < 0.7 * np.median(first)


# As published, RBSO's move never uses a loss, and MRFO's all but stops a third of the way in.
@pytest.mark.parametrize("name", sorted(set(QUICK) - {"random", "rbso", "mrfo"}))
def test_beats_random_search_on_a_shifted_sphere(name):
    own, chance = ([best_on_shifted(n, sphere, s) for s in range(20)] for n in (name, "random"))
    assert np.median(own) < np.median(chance)


class Recording(Algorithm):
    def move(self, best, progress):
        self.seen = [*getattr(self, "seen", []), progress]
        return self.rng.random(self.positions.shape)


def test_the_schedule_is_trials_over_population_and_restarts_on_extension():
    optimizer = create("test_optimizers:Recording", MIXED, population=5, budget=20)
    optimizer.extend(Budget(trials=40))
    run_out(optimizer)
    assert optimizer.algorithm.seen == [1 / 4, 2 / 4, 3 / 4, 1 / 5, 2 / 5, 3 / 5, 4 / 5]


def test_default_sizes_follow_each_other():
    assert create("fox", MIXED).most_trials() == 168
    assert create("fox", MIXED, population=50).most_trials() == 600
    assert create("fox", MIXED, budget=10).population == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "foxx"}, "Did you mean 'fox'"),
        ({"name": "fox", "wlak": "printed"}, "Did you mean 'walk'"),
        ({"name": "fox", "population": 14, "budget": 20}, "at least 28 trials"),
        ({"name": "fox", "budget": 20, "generations": 2}, "not both"),
        ({"name": "fox", "population": 0}, "at least 1"),
        ({"name": "json:JSONDecoder"}, "must be a subclass"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        create(space=MIXED, **arguments)
