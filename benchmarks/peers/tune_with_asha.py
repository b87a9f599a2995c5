"""Ray Tune with Optuna and ASHA, as a skilled user sets it up, on our own network code.

It has multivariate TPE with the constant liar, the untuned values first, reused workers, scaled
rows in the object store, no loggers, and a report every few epochs, since each costs the driver
time. It prints a line of JSON for each report.
"""

import json
import os
import pickle
import sys
import tempfile
import time
from pathlib import Path

import optuna
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from faultsearch.optimizers.space import Choice, Int
from faultsearch.tune import connect


def distribution(dimension):
    if isinstance(dimension, Choice):
        return optuna.distributions.CategoricalDistribution(dimension.values)
    kind = "Int" if isinstance(dimension, Int) else "Float"
    return getattr(optuna.distributions, f"{kind}Distribution")(
        dimension.low, dimension.high, dimension.log
    )


class Trainable(tune.Trainable):
    def setup(self, config, pickled_trainer, seed):
        import torch

        torch.set_num_threads(1)
        kind, *arguments = pickle.loads(pickled_trainer)
        self.trainer, self.seed = kind(*arguments), seed
        self.reset_config(config)

    def reset_config(self, config):
        from faultsearch.search.packs import candidate_seed
        from faultsearch.training.loop import FoldLoop, Rules
        from faultsearch.training.step import learner_for
        from faultsearch.training.trainer import Schedule

        trainer, self.began = self.trainer, time.time()
        fit = trainer.build(config, candidate_seed(self.seed, config))
        ((rows, validation),) = trainer.rows
        rules = Rules.of(trainer.spec, trainer.metric, Schedule(self.seed, final=True))
        learner = learner_for(fit.models, rows, config["batch_size"])
        self.loop = FoldLoop(learner, validation, rules, fit.seed)
        return True

    def step(self):
        from faultsearch.training.numerics import training_numerics

        (track,) = self.loop.tracks
        with training_numerics("cpu"):
            for _ in range(self.trainer.spec.epochs):
                if not track.end:
                    self.loop.epoch()
        return {"loss": min(track.best, 1e9), "began": self.began, "done": bool(track.end)}


class Announce(tune.Callback):
    def on_trial_result(self, iteration, trials, trial, result):
        event = {"time": time.time(), "params": trial.config}
        print("\n" + json.dumps(event | {k: result[k] for k in ("loss", "began")}), flush=True)

    def on_trial_complete(self, iteration, trials, trial):
        self.on_trial_result(iteration, trials, trial, trial.last_result)


def search(pickled_trainer, space, first, steps, trials, workers, seed):
    """Ray starts as ours does, without its dashboard."""
    os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
    sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)
    distributions = {name: distribution(each) for name, each in space.items()}
    with connect(workers), tempfile.TemporaryDirectory() as scratch:
        results = tune.Tuner(
            tune.with_parameters(Trainable, pickled_trainer=pickled_trainer, seed=seed),
            tune_config=tune.TuneConfig(
                search_alg=OptunaSearch(distributions, "loss", "min", first, sampler),
                scheduler=ASHAScheduler(metric="loss", mode="min", max_t=steps, reduction_factor=3),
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


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    search(**pickle.loads(Path(sys.argv[1]).read_bytes()), seed=int(sys.argv[2]))
