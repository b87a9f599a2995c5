"""The tuners that a skilled user would write. Each prints a line of JSON after every epoch.

Both have multivariate TPE with the constant liar, successive halving by thirds from the first
epoch, one thread a trial, and rows that are already scaled.
"""

import json
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

import optuna
import torch
from plain_torch import best_losses


def distributions(space):
    kinds = {
        int: optuna.distributions.IntDistribution,
        float: optuna.distributions.FloatDistribution,
    }
    return {name: kinds[type(low)](low, high, log) for name, (low, high, log) in space.items()}


def sampler(seed):
    return optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)


def announce(**event):
    print("\n" + json.dumps({"time": time.time()} | event), flush=True)


def with_tune(model, space, data, trials, workers, seed):
    """Ray starts as ours does, without its dashboard."""
    from ray import tune
    from ray.tune.schedulers import ASHAScheduler
    from ray.tune.search.optuna import OptunaSearch

    from faultsearch.tune import connect

    class Trainable(tune.Trainable):
        def setup(self, config, data):
            torch.set_num_threads(1)
            self.data = [torch.tensor(each) for each in data]
            self.reset_config(config)

        def reset_config(self, config):
            self.losses, self.began = best_losses(model, config, self.data), time.time()
            return True

        def step(self):
            return {"loss": next(self.losses), "began": self.began}

    class Announce(tune.Callback):
        def on_trial_result(self, iteration, trials, trial, result):
            announce(loss=result["loss"], began=result["began"], params=trial.config)

    os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
    search = OptunaSearch(distributions(space), "loss", "min", sampler=sampler(seed))
    with connect(workers), tempfile.TemporaryDirectory() as scratch:
        results = tune.Tuner(
            tune.with_parameters(Trainable, data=[each.numpy() for each in data]),
            tune_config=tune.TuneConfig(
                search_alg=search,
                scheduler=ASHAScheduler(metric="loss", mode="min", max_t=6, reduction_factor=3),
                num_samples=trials,
                max_concurrent_trials=workers,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[Announce()],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    assert (len(results), results.num_errors) == (trials, 0)


def with_optuna(model, space, data, trials, workers, seed):
    """No Ray: forked processes share a journal file."""

    def run(study):
        trial, began = study.ask(distributions(space)), time.time()
        for epoch, loss in enumerate(best_losses(model, trial.params, data), 1):
            announce(loss=loss, began=began, params=trial.params)
            trial.report(loss, epoch)
            if trial.should_prune():
                return study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        return study.tell(trial, loss)

    def work(journal, number):
        torch.manual_seed(seed * workers + number)
        study = optuna.create_study(
            storage=optuna.storages.JournalStorage(
                optuna.storages.journal.JournalFileBackend(journal)
            ),
            sampler=sampler(seed * workers + number),
            pruner=optuna.pruners.SuccessiveHalvingPruner(1, 3),
            study_name=model,
            load_if_exists=True,
        )
        for _ in range(trials // workers):
            run(study)

    with tempfile.TemporaryDirectory() as scratch:
        fork, journal = multiprocessing.get_context("fork"), str(Path(scratch, "journal"))
        processes = [fork.Process(target=work, args=(journal, each)) for each in range(workers)]
        for process in processes:
            process.start()
        for process in processes:
            process.join()


if __name__ == "__main__":
    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    tuner, tensors, settings = sys.argv[1:]
    {"tune": with_tune, "optuna": with_optuna}[tuner](
        data=torch.load(tensors), **json.loads(settings)
    )
