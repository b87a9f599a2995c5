"""PopulationSearch in a user's own experiment, on a real Ray."""

import os
import signal
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Repeater

import faultsearch as fs
from faultsearch.tune import KeepWarm, PopulationSearch, connect
from faultsearch.tune.private import check_ray
from faultsearch.tune.spaces import TuneSpace


@pytest.fixture(scope="module")
def _ray():
    with connect(cpus=2):
        yield


def fit(trainable, space, searcher, samples, **options):
    options = {"metric": "loss", "mode": "min", "reuse_actors": True} | options
    config = tune.TuneConfig(search_alg=searcher, num_samples=samples, **options)
    no_checkpoint = tune.CheckpointConfig(checkpoint_at_end=False)
    run = tune.RunConfig("own", str(Path.cwd()), verbose=0, checkpoint_config=no_checkpoint)
    return tune.Tuner(trainable, param_space=space, tune_config=config, run_config=run).fit()


def asked_directly(name, population, budget, loss):
    space = {"x": fs.Float(-5, 5)}
    optimizer, seen = fs.optimizers.create(name, space, population=population, budget=budget), []
    while candidates := optimizer.ask():
        seen += [candidate["x"] for candidate in candidates]
        optimizer.tell(candidates, [loss(candidate["x"]) for candidate in candidates])
    return sorted(seen)


@pytest.mark.ray
@pytest.mark.usefixtures("_ray")
def test_takes_nested_spaces_and_keeps_workers_through_barriers(tmp_path):
    def trainable(config):
        # Until both have started, since Tune ends a starting worker once another is idle.
        (tmp_path / f"{os.getpid()}.pid").touch()
        while len(list(tmp_path.glob("*.pid"))) < 2:
            time.sleep(0.05)
        time.sleep(0.3)
        return {"score": {"mean": -abs(config["nested"]["x"] - 2)}, "call": config["call"](4)}

    space = {"nested": {"x": tune.uniform(-5, 5)}, "call": tune.choice([np.sqrt]), "fixed": 1}
    searcher = PopulationSearch("fox", population=4)
    grid = fit(
        trainable, space, searcher, 24, metric="score/mean", mode="max", scheduler=KeepWarm(2)
    )
    found = sorted(result.config["nested"]["x"] for result in grid)
    assert len(found) == 24
    assert {result.metrics["call"] for result in grid} == {2}
    assert len({result.metrics["pid"] for result in grid}) == 2
    assert len({result.metrics["pid"] for result in list(grid)[-8:]}) == 2


@pytest.mark.ray
@pytest.mark.usefixtures("_ray")
def test_failures_and_stopped_trials_do_not_hold_up_a_generation():
    def trainable(config):
        if config["x"] > 4.2:
            raise ValueError("too far")
        for _ in range(3):
            tune.report({"score": -abs(config["x"] - 2) if config["x"] < 4 else float("nan")})

    searcher, space = PopulationSearch("rbso-mrfo", population=5), {"x": tune.uniform(-5, 5)}
    options = {"metric": "score", "mode": "max", "max_concurrent_trials": 1}
    grid = fit(trainable, space, searcher, 15, scheduler=ASHAScheduler(max_t=3), **options)
    expected = asked_directly("rbso-mrfo", 5, 15, lambda x: abs(x - 2) if x < 4 else None)
    assert grid.num_errors >= 1
    assert sorted(result.config["x"] for result in grid) == expected


@pytest.mark.ray
@pytest.mark.usefixtures("_ray")
@pytest.mark.slow
def test_a_candidate_whose_worker_fails_to_reset_runs_elsewhere():
    class Stubborn(tune.Trainable):
        resets = 0

        def step(self):
            return {"loss": self.config["n"], "done": True}

        def reset_config(self, config):
            self.resets += 1
            return self.resets < 3

    searcher = PopulationSearch("random", population=3)
    grid = fit(Stubborn, {"n": tune.randint(0, 7)}, searcher, -1, max_concurrent_trials=1)
    assert grid.num_errors == 2
    assert sorted(r.metrics["loss"] for r in grid if "loss" in r.metrics) == list(range(7))


@pytest.mark.ray
@pytest.mark.usefixtures("_ray")
@pytest.mark.slow
def test_a_restored_tuner_goes_on_with_the_same_search(tmp_path):
    def trainable(config):
        if config["x"] == fatal and not (tmp_path / "mended").exists():
            os.kill(driver, signal.SIGUSR1)  # on which Tune saves its state and stops
            time.sleep(2)
        return {"loss": abs(config["x"] - 2)}

    expected = asked_directly("fox", 4, 12, lambda x: abs(x - 2))
    optimizer = fs.optimizers.create("fox", {"x": fs.Float(-5, 5)}, population=4, budget=12)
    fatal, driver = optimizer.ask()[2]["x"], os.getpid()
    fit(trainable, {"x": tune.uniform(-5, 5)}, PopulationSearch("fox", population=4), 12)
    (tmp_path / "mended").touch()
    grid = tune.Tuner.restore(str(tmp_path / "own"), trainable).fit()
    assert sorted(result.config["x"] for result in grid) == expected


@pytest.mark.parametrize(
    "domain",
    [
        tune.randint(2, 6),
        tune.qrandint(2, 6, 1),
        tune.qrandint(3, 20, 4),
        tune.lograndint(1, 9),
        tune.qlograndint(4, 32, 4),
        tune.quniform(0.1, 0.5, 0.1),
        tune.qloguniform(0.25, 2, 0.25),
        tune.choice(["a", None, 3]),
    ],
    ids=lambda domain: f"{type(domain).__name__}{domain.domain_str}",
)
def test_a_discrete_domain_takes_the_values_that_tune_samples(domain):
    space = TuneSpace({"p": domain})
    ours = {space.config({"p": value})["p"] for value in space.dimensions["p"].every_value()}
    assert ours == set(domain.sample(size=3000, random_state=np.random.default_rng(0)))


@pytest.mark.parametrize(
    "domain", [tune.uniform(-1, 3), tune.loguniform(1e-5, 1), tune.randn(4, 2)]
)
def test_a_continuous_domain_has_the_quantiles_that_tune_samples(domain):
    space = TuneSpace({"p": [domain]})
    sampled = np.array(domain.sample(size=20_000, random_state=np.random.default_rng(0)))
    for share in (0.1, 0.5, 0.9):
        (value,) = space.config({"p/0": space.dimensions["p/0"].decode(share)})["p"]
        assert np.mean(sampled < value) == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize(
    "domain", [tune.grid_search([1, 2]), tune.choice([{"a": tune.uniform(0, 1)}])]
)
def test_what_cannot_be_searched_is_named(domain):
    with pytest.raises(fs.InputError, match="'p'"):
        TuneSpace({"p": domain})


def searcher_for(space, samples, **options):
    searcher = PopulationSearch(**options)
    searcher.set_search_properties("loss", "min", space, num_samples=samples)
    return searcher


def run_by_hand(searcher, loss):
    """As Tune would, one trial at a time."""
    configs = []
    while (config := searcher.suggest(name := f"by-hand-{len(configs)}")) != searcher.FINISHED:
        configs.append(config)
        searcher.on_trial_complete(name, {"loss": loss(config)})
    return configs


NESTED = {
    "a": {"x": tune.uniform(0, 1), "n": [tune.qrandint(0, 20, 4)]},
    "c": tune.choice(["p", {"k": 1}]),
    "fixed": 1,
}


def test_points_to_evaluate_come_first_nested_flat_or_in_part():
    whole = {"a": {"x": 0.25, "n": [8]}, "c": {"k": 1}, "fixed": 1}
    searcher = searcher_for(NESTED, 8, points_to_evaluate=[whole, {"a/x": 0.75}])
    configs = run_by_hand(searcher, lambda config: config["a"]["x"])
    assert (configs[0], configs[1]["a"]["x"], len(configs)) == (whole, 0.75, 8)


@pytest.mark.parametrize(
    ("point", "message"),
    [({"a/x": 2}, "'a/x': 2 is outside"), ({"c": "q"}, "not one of"), ({"fixd": 1}, "'fixed'")],
)
def test_a_point_outside_the_space_is_refused(point, message):
    with pytest.raises(fs.InputError, match=message):
        searcher_for(NESTED, 8, points_to_evaluate=[point]).suggest("first")


@pytest.mark.parametrize("way", ["rewards", "before the space", "after the space"])
def test_evaluated_points_guide_the_search_cost_no_budget_and_are_not_proposed(way):
    known = [{"n": n} for n in range(0, 1000, 25)]
    losses, space = [abs(each["n"] - 400) for each in known], {"n": tune.randint(0, 1000)}
    given = {"points_to_evaluate": known, "evaluated_rewards": losses} if way == "rewards" else {}
    searcher = PopulationSearch(population=2, **given)
    if way == "after the space":
        searcher.set_search_properties("loss", "min", space, num_samples=4)
    for point, loss in zip(known, losses, strict=True) if not given else ():
        searcher.add_evaluated_point(point, loss)
    searcher.set_search_properties("loss", "min", space, num_samples=4)
    configs = run_by_hand(searcher, lambda config: abs(config["n"] - 400))
    assert len(configs) == 4
    assert all(config not in known and abs(config["n"] - 400) < 50 for config in configs)


def test_several_metrics_are_refused():
    searcher = PopulationSearch(
        space={"x": tune.uniform(0, 1)}, metric=["a", "b"], mode=["min"] * 2
    )
    with pytest.raises(fs.InputError, match="one metric"):
        searcher.suggest("first")


@pytest.mark.ray
@pytest.mark.usefixtures("_ray")
def test_a_repeater_gets_each_candidate_as_often_as_it_asks():
    def trainable(config):
        time.sleep(0.2 * config["__trial_index__"])
        return {"loss": abs(config["x"] - 2)}

    searcher = Repeater(PopulationSearch("fox", population=2), repeat=2)
    grid = fit(trainable, {"x": tune.uniform(-5, 5)}, searcher, 12, scheduler=KeepWarm(2))
    assert list(Counter(result.config["x"] for result in grid).values()) == [2] * 6


@pytest.mark.ray
@pytest.mark.usefixtures("_ray")
@pytest.mark.parametrize("option", ["restart_errored", "resume_errored"])
@pytest.mark.slow
def test_the_results_of_restarted_trials_reach_the_optimizer(tmp_path, option):
    def trainable(config):
        if not (tmp_path / "mended").exists() and config["x"] < 0.9:
            raise OSError("the share is not mounted")
        return {"loss": abs(config["x"] - 0.4)}

    searcher = PopulationSearch(population=5)
    grid = fit(trainable, {"x": tune.uniform(0, 1)}, searcher, 10, max_concurrent_trials=1)
    assert grid.num_errors >= 4
    (tmp_path / "mended").touch()
    grid = tune.Tuner.restore(str(tmp_path / "own"), trainable, **{option: True}).fit()
    restored = PopulationSearch()
    restored.restore_from_dir(str(tmp_path / "own"))
    told = sorted(loss for _, loss in restored._results.values())
    assert told == sorted(result.metrics["loss"] for result in grid)


def test_a_result_that_replaces_a_failure_steers_the_next_generation():
    searcher = searcher_for({"x": tune.uniform(0, 1)}, 24, population=12)
    failed = [searcher.suggest(str(number)) for number in range(12)]
    for number in range(12):
        searcher.on_trial_complete(str(number), error=True)
    for config in failed:
        result = {"loss": abs(config["x"] - 0.4), "config/x": config["x"]}
        searcher.on_trial_complete("restarted", result)
    later = run_by_hand(searcher, lambda config: 0)
    # At random the median would be 0.25.
    assert np.median([abs(config["x"] - 0.4) for config in later]) < 0.1


def test_a_ray_that_lacks_a_private_part_is_refused_by_its_name(monkeypatch):
    monkeypatch.delattr("ray._private.node.Node.start_api_server")
    check_ray.cache_clear()
    with pytest.raises(fs.FaultsearchError, match=r"lacks .*Node\.start_api_server.*2\.59"):
        connect().__enter__()
