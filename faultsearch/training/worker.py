"""A warm worker: loads a run's data once, and evaluates any candidate of its job."""

import hashlib
import json
import logging
import os
import socket
import time
from collections.abc import Iterator
from typing import Any

import torch

from faultsearch.data.columns import Columns
from faultsearch.data.dataset import Dataset
from faultsearch.data.splits import SPLIT, Split
from faultsearch.errors import FaultsearchError, InputError
from faultsearch.manifests import MANIFEST, read_manifest
from faultsearch.models import Model, load_model
from faultsearch.models.network import FittedNetwork, Network
from faultsearch.optimizers.space import Params
from faultsearch.results.manifest import RunManifest
from faultsearch.search.packs import Pack
from faultsearch.search.records import Outcome, Scored, SearchId, Status
from faultsearch.search.setups import Form, Setup, set_up_models
from faultsearch.serving.bundle import Bundle, BundleManifest
from faultsearch.specs.job import Job
from faultsearch.storage import Folder, open_folder
from faultsearch.training.estimators import fit_estimators
from faultsearch.training.folds import FoldData
from faultsearch.training.graphs import release_memory
from faultsearch.training.loop import Schedule, train
from faultsearch.training.process import seed_everything, set_up_process, training_numerics
from faultsearch.training.scoring import member_of, score_and_save, tilt_of

log = logging.getLogger(__name__)
LONGEST_ERROR = 500


def candidate_seed(seed: int, params: Params) -> int:
    """The same wherever, whenever and by whichever optimizer the candidate is proposed."""
    digest = hashlib.sha256(json.dumps([seed, params], sort_keys=True).encode()).digest()
    return int.from_bytes(digest[:4])


def start_worker(job: Job, run_url: str, granted_gpu: bool) -> "Worker":
    """`job.dataset` names the prepared dataset."""
    run, data = open_folder(run_url), open_folder(job.dataset)
    for folder in (run, data):
        folder.wait_until_reachable()
    split, manifest = run.read(SPLIT), read_manifest(run, RunManifest)
    if split is None or manifest is None or data.read(MANIFEST) is None:
        raise InputError(
            f"The node {socket.gethostname()} cannot see {run if split is None else data}. "
            "Give --store and --out as s3:// URLs, or as folders that all nodes share."
        )
    has_networks = any(issubclass(load_model(model.class_name), Network) for model in job.models)
    device = _gpu(job) if granted_gpu and has_networks else "cpu"
    return Worker(job, Dataset(data), Split.from_parquet(split), manifest.columns, run, device)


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
        self._labels = dataset.labels()
        self.folds: dict[Form, list[FoldData]] = {}
        self._test_inputs = {}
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
        folds = self.folds[setup.form]
        seeds = [candidate_seed(pack.search.seed, searched) for searched in group]
        models: list[list[Any]] = []
        for searched, seed in zip(group, seeds, strict=True):
            seed_everything(seed, self.device)
            models.append([setup.model(setup.values | searched, setup.shape) for _ in folds])
        if issubclass(setup.model, Network) and not issubclass(setup.model, FittedNetwork):
            schedule = Schedule.of(self.job, pack)
            stacked = setup.model.stack and not pack.final
            # A stack shares its batches, so their order cannot be any one member's.
            order_seed = pack.search.seed if stacked else seeds[0]
            outcomes = train(models, folds, schedule, order_seed, seeds if stacked else None)
        elif time.time() > pack.ends and not pack.final:
            outcomes = [Outcome(status="timed_out")]
        else:
            outcomes = [fit_estimators(models[0], folds, pack, seeds[0], self.job.metric)]
        if pack.final and outcomes[0].status == "ok":
            outcomes[0].scored = self._score(pack.search, setup, models[0])
        return outcomes

    def _score(self, search: SearchId, setup: Setup, models: list[Model]) -> Scored:
        dataset, test, folds = self.dataset.manifest, self.split.test, self.folds[setup.form]
        manifest = BundleManifest(
            model=setup.name,
            params=models[0].params,
            input=setup.form.input,
            shape=setup.shape,
            scaling=setup.form.scaling,
            members=len(models),
            classes=dataset.classes,
            healthy=self.job.healthy,
            tilt=tilt_of(models, folds, self.job.metric),
            columns=self._columns,
            windows=dataset.windows,
            reading=dataset.reading,
        )
        bundle = Bundle(manifest, list(map(member_of, models, folds)))
        about = self.dataset.index().iloc[test][["recording", "position", "label"]]
        about = about.astype({"position": "Int64"}).reset_index(names="row")
        x, y = self._test_inputs[setup.form], self._labels[test]
        return score_and_save(bundle, search, about, x, y, self.run)


def _status_of(error: Exception) -> Status:
    # Torch's CPU allocator raises a plain RuntimeError.
    exhausted = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return "out_of_memory" if exhausted or "can't allocate memory" in str(error) else "failed"
