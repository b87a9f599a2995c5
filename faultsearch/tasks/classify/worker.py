"""The classification task on a worker: loads a run's data once, and trains its candidates."""

import logging
import socket
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from importlib import import_module
from pkgutil import resolve_name

import numpy as np

from faultsearch.data.cleaning import cleaned
from faultsearch.data.columns import Columns
from faultsearch.data.dataset import Dataset
from faultsearch.data.group_split import Ints
from faultsearch.data.labels import healthy_class
from faultsearch.data.splits import GROUP_COLUMNS, Split, independent_groups
from faultsearch.errors import FaultsearchError, InputError
from faultsearch.manifests import MANIFEST, read_manifest
from faultsearch.models import BASELINE, load_model
from faultsearch.models.model import Array
from faultsearch.optimizers.space import Params
from faultsearch.search.packs import Candidate, Pack, candidate_seed
from faultsearch.search.records import UNTUNED, Curve, Outcome
from faultsearch.search.worker import Worker
from faultsearch.serving.bundle import BundleManifest
from faultsearch.serving.ranges import TrainingRanges
from faultsearch.serving.samples import Samples
from faultsearch.storage import Folder, open_folder
from faultsearch.tasks.classify.job import ClassifyJob
from faultsearch.tasks.classify.manifest import ClassifyManifest
from faultsearch.tasks.classify.records import Finalist, Scored
from faultsearch.tasks.classify.resolution import resolve_models
from faultsearch.tasks.classify.scoring import TestSet, score_and_save
from faultsearch.training.folds import FoldData
from faultsearch.training.resolved import ResolvedModel
from faultsearch.training.trainer import Fit, Schedule, Trainer
from faultsearch.training.winner import FinalRows, Winner, WinnerMaker

log = logging.getLogger(__name__)


def start_worker(job: ClassifyJob, run_url: str, has_gpu: bool | None) -> "ClassifyWorker":
    """`job.dataset` names the prepared dataset."""
    run, data = open_folder(run_url), open_folder(job.dataset)
    for folder in (run, data):
        folder.wait_until_reachable()
    split, manifest = Split.read(run), read_manifest(run, ClassifyManifest)
    if split is None or manifest is None or data.read(MANIFEST) is None:
        raise InputError(
            f"The node {socket.gethostname()} cannot see {run if split is None else data}. "
            "Give --store and --out as s3:// URLs, or as folders that all nodes share."
        )
    if job.own_classes:
        import_module("faultsearch.models.network")  # so that torch is seeded, should they use it
    return ClassifyWorker(job, Dataset(data), split, manifest.columns, run, _device(job, has_gpu))


def _device(job: ClassifyJob, has_gpu: bool | None) -> str:
    trainers = (resolve_name(load_model(each.class_name).trainer_name) for each in job.models)
    if has_gpu is False or not any(trainer.uses_gpu for trainer in trainers):
        return "cpu"
    from faultsearch.training.networks import has_cuda  # imports torch

    if has_cuda():
        return "cuda"
    problem = "The trial has a GPU that torch cannot use."
    if job.gpus_per_trial:
        raise FaultsearchError(f"{problem} Install its CUDA build, or set 'gpus_per_trial: 0'.")
    if has_gpu:
        log.warning("%s Training on the CPU.", problem)
    return "cpu"


class ClassifyWorker(Worker):
    def __init__(
        self,
        job: ClassifyJob,
        dataset: Dataset,
        split: Split,
        columns: Columns,
        run: Folder,
        device: str,
    ) -> None:
        self.job, self.dataset, self.split, self.run, self.device = job, dataset, split, run, device
        self._columns, self._index, self._labels = columns, split.index(dataset), dataset.labels()
        self._ranges = cache(self._training_ranges)
        models, groups = (
            resolve_models(job, dataset.manifest, columns),
            independent_groups(self._index, split.seen),
        )
        specs, folds = {each.input for each in models.values()}, {}
        for kind in {spec.kind for spec in specs}:
            x = self._inputs(kind)
            for spec in (each for each in specs if each.kind == kind):
                folds[spec] = [FoldData.load(x, self._labels, groups, f, spec) for f in split.folds]
        self.trainers: dict[str, Trainer] = {
            name: resolve_name(each.model.trainer_name)(
                each, folds[each.input], job.training, job.metric, device
            )
            for name, each in models.items()
        }
        self._makers = {
            name: WinnerMaker(trainer, self._manifest(trainer.resolved), job.limits)
            for name, trainer in self.trainers.items()
        }

    def evaluate(self, pack: Pack) -> list[Outcome]:
        trainer, maker = self.trainers[pack.search.model], self._makers[pack.search.model]
        first = pack.candidates[0]
        until, checkpoint = None if pack.final else first.steps, first.checkpoint
        schedule = Schedule(
            pack.search.seed, pack.final, pack.cutoffs, pack.ends, until, checkpoint
        )
        if pack.final:
            return [self._final_fit(pack, schedule)]
        fits = trainer.fit(_seeded(pack, pack.candidates), schedule)
        outcomes = [_outcome(fit, trainer.device) for fit in fits]
        for fit, outcome in zip(fits, outcomes, strict=True) if self.job.limits else ():
            if fit.loss is not None and (
                excess := self.job.limits.excess(*maker.cost_of_candidate(fit))
            ):
                outcome.status, outcome.loss, outcome.error = "over_limit", None, excess
        return outcomes

    def _final_fit(self, pack: Pack, schedule: Schedule) -> Outcome:
        trainer, maker = self.trainers[pack.search.model], self._makers[pack.search.model]
        finalists = pack.finalists or pack.candidates
        fits = maker.fit_finalists(_seeded(pack, finalists), schedule)
        if failed := next((fit for fit in fits if fit.status != "ok"), None):
            return _outcome(failed, trainer.device)
        # A baseline that cannot be chosen is only there to be scored.
        can_be_chosen = self.job.baseline_competes or pack.search[:2] != (BASELINE, UNTUNED)
        x, (tested, deployed) = self._inputs(trainer.resolved.input.kind), self._final_rows
        rows = FinalRows(x, self._labels, tested, deployed if can_be_chosen else None)
        winner = maker.make(fits, rows, schedule, measures=can_be_chosen)
        scored = self._score(pack, winner, x[self.split.test])
        scored.importance = maker.importance(winner) if can_be_chosen else {}
        scored.is_tuned = not all(trainer.resolved.is_built_in(f.params) for f in winner.members)
        if trainer.builds_ensembles:
            scored.finalists += [
                Finalist(number=each.number, params=each.params, share=w, **maker.scores_alone(fit))
                for each, fit, w in zip(finalists, fits, winner.weights, strict=False)
            ]
        outcome = _outcome(winner.members[0], trainer.device)
        outcome.loss, outcome.payload = winner.scores["loss"], scored.model_dump(mode="json")
        outcome.is_cut_short = winner.is_cut_short or len(fits) < len(finalists) or None
        return outcome

    def _score(self, pack: Pack, winner: Winner, x: Array) -> Scored:
        test = self.split.test
        winner = replace(winner, tested=winner.tested.with_ranges(self._ranges(False)))
        if winner.deployed:
            winner = replace(winner, deployed=winner.deployed.with_ranges(self._ranges(True)))
        about = self._index.iloc[test][[*GROUP_COLUMNS, "label"]].reset_index(names="row")
        checks = self.dataset.checks.iloc[test] if self.dataset.manifest.windows else None
        samples = Samples(self.dataset.features().iloc[test], checks=checks)
        return score_and_save(
            winner, pack.search, TestSet(about, samples, x, self._labels[test]), self.run
        )

    def _inputs(self, kind: str) -> Array:
        """Signals are read again for a final fit, since they are too large to keep twice."""
        return self._features if kind == "features" else self.dataset.inputs("signal")

    @cached_property
    def _features(self) -> Array:
        return self.dataset.inputs("features", self._columns)

    @cached_property
    def _final_rows(self) -> tuple[Ints, Ints | None]:
        """What the tested model learns from, and the deployed one if there is to be one."""
        leave_out = self.job.split.leave_out
        tested, deployed = self.split.seen, np.arange(self.split.rows)
        if self.job.protocol == "paper":  # the rows went before the split
            deployed = np.union1d(tested, self.split.test) if leave_out else deployed
        elif leave_out:
            features = self.dataset.features()[self._columns.names]
            tested = cleaned(features, self._index, tested, leave_out)
            deployed = cleaned(features, self._index, deployed, leave_out)
        # A test set that the user has given is never learned from.
        return tested, deployed if self.job.refit and not self._index["is_test"].any() else None

    def _manifest(self, resolved: ResolvedModel) -> BundleManifest:
        """All but what only a fitted model can say."""
        dataset = self.dataset.manifest
        return BundleManifest(
            model=resolved.name,
            params={},
            input=resolved.input.kind,
            shape=resolved.shape,
            scaling=resolved.input.scaling,
            paired=resolved.input.paired,
            members=len(self.split.folds),
            classes=dataset.classes,
            healthy=self.job.healthy,
            prior_adjustment=[1.0] * len(dataset.classes),
            columns=self._columns,
            windows=dataset.windows,
            reading=dataset.reading,
            label_type=dataset.label_type,
        )

    def _training_ranges(self, with_test: bool) -> TrainingRanges:
        """Outliers that `split.leave_out` removed count, since new data will have them too."""
        rows = np.arange(self.split.rows) if with_test else self.split.seen
        facts = self.dataset.manifest
        healthy = self.job.healthy or healthy_class(facts.classes, facts.recipe)
        return TrainingRanges.of(self.dataset, self._columns, rows, healthy)


def _seeded(pack: Pack, candidates: Sequence[Candidate]) -> list[tuple[Params, int]]:
    return [(each.params, candidate_seed(pack.search.seed, each.params)) for each in candidates]


def _outcome(fit: Fit, device: str) -> Outcome:
    epochs = max((len(curve.train) for curve in fit.curves), default=0)
    return Outcome(
        status=fit.status,
        loss=fit.loss,
        epochs=epochs,
        checkpoint=fit.checkpoint,
        checkpoint_steps=epochs if fit.checkpoint else None,
        curves=[Curve(train=curve.train, validation=curve.validation) for curve in fit.curves],
        unread=fit.unread or None,
        device=device,
    )
