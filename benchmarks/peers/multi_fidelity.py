"""Tuners that stop or pause weak candidates, each running one trial at a time, which is its best.

Each takes `curve`, from parameters to the error after every epoch, and gives the error of each
epoch that it spends. `first` is the epoch of its first decision, and it keeps a third at each.
"""

import datetime
import itertools
import tempfile
from functools import partial

import numpy as np


def _optuna(make_pruner, curve, space, epochs, first, seed):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    kinds = {
        int: optuna.distributions.IntDistribution,
        float: optuna.distributions.FloatDistribution,
    }
    distributions = {name: kinds[type(each[0])](*each) for name, each in space.items()}
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=seed, multivariate=True),
        pruner=make_pruner(optuna.pruners, first, epochs),
        study_name=str(seed),  # Hyperband's brackets follow from it
    )
    while True:
        trial = study.ask(distributions)
        for epoch, error in enumerate(curve(trial.params), 1):
            yield error
            trial.report(error, epoch)
            if epoch < epochs and trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, error)


def _dehb(curve, space, epochs, first, seed):
    """A candidate that it promotes goes on from where it was, at no cost for the earlier epochs."""
    from ConfigSpace import ConfigurationSpace, Float, Integer
    from dehb import DEHB

    configurations = ConfigurationSpace(seed=seed)
    for name, (low, high, log) in space.items():
        configurations.add((Integer if isinstance(low, int) else Float)(name, (low, high), log=log))
    trained = {}
    with tempfile.TemporaryDirectory() as scratch:
        tuner = DEHB(
            configurations,
            min_fidelity=first,
            max_fidelity=epochs,
            n_workers=1,
            seed=seed,
            output_path=scratch,
            save_freq="end",
            log_level="ERROR",
        )
        while True:
            job = tuner.ask()
            params, until = dict(job["config"]), round(job["fidelity"])
            errors, done = curve(params), trained.get(key := tuple(params.values()), 0)
            yield from errors[done:until]
            trained[key] = max(done, until)
            tuner.tell(job, {"fitness": float(errors[:until].min()), "cost": until})


def _syne_tune(name, curve, space, epochs, first, seed):
    from syne_tune import config_space
    from syne_tune.backend.trial_status import Trial
    from syne_tune.optimizer import baselines

    kinds = {
        (int, True): config_space.lograndint,
        (int, False): config_space.randint,
        (float, True): config_space.loguniform,
        (float, False): config_space.uniform,
    }
    domains = {n: kinds[type(low), log](low, high) for n, (low, high, log) in space.items()}
    np.random.seed(seed)
    scheduler = getattr(baselines, name)(
        domains, "error", "epoch", epochs, random_seed=seed, grace_period=first
    )
    for number in itertools.count():
        trial = Trial(number, scheduler.suggest().config, datetime.datetime.now())
        scheduler.on_trial_add(trial)
        for epoch, error in enumerate(curve(trial.config), 1):
            yield error
            if scheduler.on_trial_result(trial, {"error": error, "epoch": epoch}) == "STOP":
                break
        scheduler.on_trial_remove(trial)


PEERS = {
    "tpe-halving": partial(_optuna, lambda p, first, _: p.SuccessiveHalvingPruner(first, 3)),
    "tpe-hyperband": partial(_optuna, lambda p, first, last: p.HyperbandPruner(first, last, 3)),
    "dehb": _dehb,
    "asha-cqr": partial(_syne_tune, "ASHACQR"),
    "asha-bore": partial(_syne_tune, "ASHABORE"),
    "bohb": partial(_syne_tune, "BOHB"),
}
