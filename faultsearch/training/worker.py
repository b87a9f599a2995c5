"""A warm worker: loads a run's data once, and evaluates any candidate of its job."""

import logging
import os
import socket
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch

from faultsearch.data.cleaning import cleaned
from faultsearch.data.columns import Columns
from faultsearch.data.dataset import Dataset
from faultsearch.data.group_split import Ints
from faultsearch.data.labels import healthy_class
from faultsearch.data.splits import GROUP_COLUMNS, Split, independent_groups
from faultsearch.errors import FaultsearchError, InputError
from faultsearch.manifests import MANIFEST, read_manifest
from faultsearch.models import load_model
from faultsearch.models.auto import Auto
from faultsearch.models.network import FittedNetwork, Network
from faultsearch.optimizers.space import Params
from faultsearch.results.manifest import RunManifest
from faultsearch.search.packs import Pack, candidate_seed
from faultsearch.search.records import Outcome, Scored, SearchId, Status
from faultsearch.search.setups import Form, Setup, set_up_models
from faultsearch.serving.bundle import Bundle, BundleManifest, Member
from faultsearch.serving.costs import cost_of
from faultsearch.serving.ranges import TrainingRanges
from faultsearch.serving.samples import Samples
from faultsearch.specs.job import Job
from faultsearch.storage import Folder, open_folder
from faultsearch.training.auto_fit import AutoFitter
from faultsearch.training.estimators import fit_estimators
from faultsearch.training.folds import FoldData
from faultsearch.training.graphs import release_memory
from faultsearch.training.loop import Schedule, train
from faultsearch.training.process import seed_everything, set_up_process, training_numerics
from faultsearch.training.scoring import score_and_save
from faultsearch.training.winner import Winner, winner_of

log = logging.getLogger(__name__)
LONGEST_ERROR = 500


def start_worker(job: Job, run_url: str, granted_gpu: bool) -> "Worker":
    """`job.dataset` names the prepared dataset."""
    run, data = open_folder(run_url), open_folder(job.dataset)
    for folder in (run, data):
        folder.wait_until_reachable()
    split, manifest = Split.read(run), read_manifest(run, RunManifest)
    if split is None or manifest is None or data.read(MANIFEST) is None:
        raise InputError(
            f"The node {socket.gethostname()} cannot see {run if split is None else data}. "
            "Give --store and --out as s3:// URLs, or as folders that all nodes share."
        )
    has_networks = any(issubclass(load_model(model.class_name), Network) for model in job.models)
    device = _gpu(job) if granted_gpu and has_networks else "cpu"
    return Worker(job, Dataset(data), split, manifest.columns, run, device)


def has_cuda() -> bool:
    return torch.cuda.is_available()


def _gpu(job: Job) -> str:
    if has_cuda():
        return "cuda"
    problem = f"Ray granted a GPU that torch {torch.__version__} cannot use."
    if job.gpus_per_trial:
        raise FaultsearchError(f"{problem} Install its CUDA build, or set 'gpus_per_trial: 0'.")
    log.warning("%s Training on the CPU.", problem)
    return "cpu"


class Worker:
    def __init__(
        self, job: Job, dataset: Dataset, split: Split, columns: Columns, run: Folder, device: str
    ) -> None:
        set_up_process(job.training.threads)
        self.job, self.dataset, self.split, self.run, self.device = job, dataset, split, run, device
        self.setups = set_up_models(job, dataset.manifest, columns)
        self._columns = columns
        self._index, self._labels = split.index(dataset), dataset.labels()
        self.folds: dict[Form, list[FoldData]] = {}
        self._test_inputs = {}
        self._fitters: dict[str, AutoFitter] = {}
        self._ranges = cache(self._training_ranges)
        for form in {setup.form for setup in self.setups.values()}:
            x = dataset.inputs(form.input, columns)
            self._test_inputs[form] = x[split.test]
            self.folds[form] = [
                FoldData.load(x, self._labels, fold, form, device) for fold in split.folds
            ]

    def evaluate(self, pack: Pack) -> Iterator[Outcome]:
        """An outcome for each candidate, in order. A stack's come all at once."""
        candidates = [candidate.params for candidate in pack.candidates]
        stacks = self.setups[pack.search.model].model.stack
        for group in [candidates] if stacks else [[each] for each in candidates]:
            yield from self._evaluate_together(pack, group)

    def _evaluate_together(self, pack: Pack, group: list[Params]) -> list[Outcome]:
        """A model's own faults become the outcome. Those of the store are raised."""
        started = time.time()
        try:
            with training_numerics(self.device):
                outcomes = self._train(pack, group)
        except FaultsearchError:
            raise
        except Exception as error:
            message = f"{type(error).__name__}: {error}"[:LONGEST_ERROR]
            outcomes = [Outcome(status=_status_of(error), error=message)]
        if outcomes[0].status == "out_of_memory":
            release_memory()
        if len(outcomes) < len(group):
            halves = group[: len(group) // 2], group[len(group) // 2 :]
            return [outcome for half in halves for outcome in self._evaluate_together(pack, half)]

        is_network = issubclass(self.setups[pack.search.model].model, Network)
        share = (time.time() - started) / len(group)
        for place, outcome in enumerate(outcomes):
            outcome.started, outcome.seconds = started + place * share, share
            outcome.device = self.device if is_network else "cpu"
            outcome.worker = f"{socket.gethostname()}:{os.getpid()}"
        return outcomes

    def _train(self, pack: Pack, group: list[Params]) -> list[Outcome]:
        setup = self.setups[pack.search.model]
        is_looped = issubclass(setup.model, Network) and not issubclass(setup.model, FittedNetwork)
        if not is_looped and time.time() > pack.ends and not pack.final:
            return [Outcome(status="timed_out")]
        if issubclass(setup.model, Auto):
            return [self._train_auto(pack, group[0])]
        folds = self.folds[setup.form]
        seeds = [candidate_seed(pack.search.seed, searched) for searched in group]
        models: list[list[Any]] = []
        for searched, seed in zip(group, seeds, strict=True):
            seed_everything(seed, self.device)
            models.append([setup.model(setup.values | searched, setup.shape) for _ in folds])
        if is_looped:
            schedule = Schedule.of(self.job, pack)
            stacked = setup.model.stack and not pack.final
            # A stack shares its batches, so their order cannot be any one member's.
            order_seed = pack.search.seed if stacked else seeds[0]
            outcomes = train(models, folds, schedule, order_seed, seeds if stacked else None)
        else:
            outcomes = [fit_estimators(models[0], folds, pack, seeds[0], self.job.metric)]
        if pack.final and (loss := outcomes[0].loss) is not None:
            winner = winner_of(models[0], folds, loss, self._manifest(setup), self.job)
            outcomes[0].scored = self._score(pack.search, winner, group[:1])
        elif limits := self.job.limits:
            for outcome, own in zip(outcomes, models, strict=True):
                members = [Member(f.scaler, m, {}) for f, m in zip(folds, own, strict=True)]
                if outcome.loss is not None and (
                    excess := limits.excess(*cost_of(Bundle(self._manifest(setup), members)))
                ):
                    outcome.status, outcome.loss, outcome.error = "over_limit", None, excess
        return outcomes

    def _train_auto(self, pack: Pack, params: Params) -> Outcome:
        if (fitter := self._fitters.get(name := pack.search.model)) is None:
            setup, groups = self.setups[name], independent_groups(self._index, self.split.seen)
            held = [groups[fold.validation] for fold in self.split.folds]
            fitter = self._fitters[name] = AutoFitter(
                self.job, setup, self.folds[setup.form], held, self._manifest(setup)
            )
        if not pack.final:
            return fitter.judge(params, pack.search.seed)
        x = self.dataset.inputs("features", self._columns)
        winner = fitter.finish(pack, x, self._labels, *self._final_rows)
        if isinstance(winner, str):
            return Outcome(status="over_limit", error=winner)
        members = [each.params for each in winner.finalists[1:] if each.share]
        scored = self._score(pack.search, winner, members)
        return Outcome(status="ok", loss=scored.finalists[0].loss, scored=scored)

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
        return tested, None if self._index["is_test"].any() else deployed

    def _manifest(self, setup: Setup) -> BundleManifest:
        """All but what only a fitted model can say."""
        dataset = self.dataset.manifest
        return BundleManifest(
            model=setup.name,
            params={},
            input=setup.form.input,
            shape=setup.shape,
            scaling=setup.form.scaling,
            paired=setup.form.paired,
            members=len(self.split.folds),
            classes=dataset.classes,
            healthy=self.job.healthy,
            tilt=[1.0] * len(dataset.classes),
            columns=self._columns,
            windows=dataset.windows,
            reading=dataset.reading,
            label_type=dataset.label_type,
        )

    def _score(self, search: SearchId, winner: Winner, members: list[Params]) -> Scored:
        test, setup = self.split.test, self.setups[search.model]
        winner = replace(winner, tested=winner.tested.with_ranges(self._ranges(False)))
        if winner.deployed:
            winner = replace(winner, deployed=winner.deployed.with_ranges(self._ranges(True)))
        about = self._index.iloc[test][[*GROUP_COLUMNS, "label"]].reset_index(names="row")
        checks = self.dataset.checks.iloc[test] if self.dataset.manifest.windows else None
        samples = Samples(self.dataset.features().iloc[test], checks=checks)
        x, y = self._test_inputs[setup.form], self._labels[test]
        scored = score_and_save(winner, search, about, samples, x, y, self.run)
        scored.is_tuned = not all(map(setup.is_built_in, members))
        return scored

    def _training_ranges(self, with_test: bool) -> TrainingRanges:
        """Outliers that `split.leave_out` removed count, since new data will have them too."""
        rows = np.arange(self.split.rows) if with_test else self.split.seen
        facts = self.dataset.manifest
        healthy = self.job.healthy or healthy_class(facts.classes, facts.recipe)
        return TrainingRanges.of(self.dataset, self._columns, rows, healthy)


def _status_of(error: Exception) -> Status:
    # Torch's CPU allocator raises a plain RuntimeError.
    exhausted = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return "out_of_memory" if exhausted or "can't allocate memory" in str(error) else "failed"
