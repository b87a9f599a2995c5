"""Ray Tune with Optuna and ASHA, as a skilled user sets it up, on the same training code as ours.

It has multivariate TPE with the constant liar, the untuned values first, reused workers, scaled
rows in the object store, no dashboard, no loggers, and a report every few epochs, since each costs
the driver time. It prints a line of JSON for each report.
"""

import json
import os
import pickle
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import optuna
import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

EPOCHS_PER_REPORT = 6


class Trainable(tune.Trainable):
    def setup(self, config, pickled_training, seed):
        import torch

        torch.set_num_threads(1)
        self.training, self.seed = pickle.loads(pickled_training), seed
        self.reset_config(config)

    def reset_config(self, config):
        self.began, self.best = time.time(), 1e9
        self.losses = self.training.losses(config, self.seed)
        return True

    def step(self):
        losses = list(islice(self.losses, EPOCHS_PER_REPORT))
        self.best = min([self.best, *losses])
        return {"loss": self.best, "began": self.began, "done": len(losses) < EPOCHS_PER_REPORT}


class Announce(tune.Callback):
    def on_trial_result(self, iteration, trials, trial, result):
        event = {"time": time.time(), "params": trial.config}
        print("\n" + json.dumps(event | {k: result[k] for k in ("loss", "began")}), flush=True)

    def on_trial_complete(self, iteration, trials, trial):
        self.on_trial_result(iteration, trials, trial, trial.last_result)


def search(pickled_training, space, first, seconds, workers, seed):
    os.environ |= {"TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1", "RAY_USAGE_STATS_ENABLED": "0"}
    sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)
    with (
        ray.init(num_cpus=workers, include_dashboard=False),
        tempfile.TemporaryDirectory() as scratch,
    ):
        results = tune.Tuner(
            tune.with_parameters(Trainable, pickled_training=pickled_training, seed=seed),
            tune_config=tune.TuneConfig(
                search_alg=OptunaSearch(space, "loss", "min", [first], sampler),
                scheduler=ASHAScheduler(metric="loss", mode="min", reduction_factor=3),
                num_samples=-1,
                time_budget_s=seconds,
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
    assert not results.num_errors


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    search(**pickle.loads(Path(sys.argv[1]).read_bytes()), seed=int(sys.argv[2]))
