"""The trainings that `time_to_target.py` tunes, as a peer runs them: an epoch at a time."""

from collections.abc import Iterator

import torch

from faultsearch.search.packs import candidate_seed


class OurNetwork:
    """Up to convergence, by our own loop."""

    def __init__(self, trainer) -> None:
        self._kind = type(trainer)
        self._arguments = trainer.resolved, trainer.folds, trainer.spec, trainer.metric, "cpu"
        self._trainer = None

    def losses(self, params: dict, seed: int) -> Iterator[float]:
        from faultsearch.training.loop import FoldLoop, Rules
        from faultsearch.training.numerics import training_numerics
        from faultsearch.training.step import learner_for
        from faultsearch.training.trainer import Schedule

        trainer = self._trainer = self._trainer or self._kind(*self._arguments)
        fit, ((rows, validation),) = (
            trainer.build(params, candidate_seed(seed, params)),
            trainer.rows,
        )
        rules = Rules.of(trainer.spec, trainer.metric, Schedule(seed, final=True))
        learner = learner_for(fit.models, rows, params["batch_size"])
        loop = FoldLoop(learner, validation, rules, fit.seed)
        (track,) = loop.tracks
        while not track.end and len(track.curve.train) < rules.epochs:
            with training_numerics("cpu"):
                loop.epoch()
            yield track.best


class PlainNetwork:
    """Seeded as our trial of these parameters is, so that each epoch ends on the same weights."""

    def losses(self, params: dict, seed: int) -> Iterator[float]:
        import plant_network

        torch.manual_seed(candidate_seed(seed, params))
        self.state = plant_network.build(params)
        for _ in range(plant_network.EPOCHS):
            yield plant_network.one_epoch(params, self.state)
