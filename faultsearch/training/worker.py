"""A warm worker: loads a run's data once, and evaluates any candidate of its job."""

import hashlib
import json
import logging
import math
import os
import random
import socket
import time
from statistics import fmean

import numpy as np
import torch

from faultsearch.data.dataset import Dataset
from faultsearch.data.splits import SPLIT, Split
from faultsearch.errors import FaultsearchError, InputError
from faultsearch.manifests import MANIFEST
from faultsearch.models import Estimator, Model, load_model
from faultsearch.models.model import Input
from faultsearch.models.network import Network
from faultsearch.optimizers.space import Params
from faultsearch.search.records import Curve, Outcome, Scored, SearchId, Status
from faultsearch.search.setups import Setup, set_up_models
from faultsearch.serving.bundle import Bundle, BundleManifest
from faultsearch.specs.job import Job
from faultsearch.storage import Folder, open_folder
from faultsearch.training.folds import FoldData
from faultsearch.training.loop import Schedule, train
from faultsearch.training.scoring import score_and_save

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
    split = run.read(SPLIT)
    if split is None or data.read(MANIFEST) is None:
        raise InputError(
            f"The node {socket.gethostname()} cannot see {run if split is None else data}. "
            "Give --store and --out as s3:// URLs, or as folders that all nodes share."
        )
    has_networks = any(issubclass(load_model(model.name), Network) for model in job.models)
    device = _gpu(job) if granted_gpu and has_networks else "cpu"
    return Worker(job, Dataset(data), Split.from_parquet(split), run, device)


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
    def __init__(self, job: Job, dataset: Dataset, split: Split, run: Folder, device: str) -> None:
        torch.set_num_threads(job.training.threads)
        self.job, self.dataset, self.split, self.run, self.device = job, dataset, split, run, device
        self.setups = set_up_models(job, dataset.manifest)
        self._labels = dataset.labels()
        self._folds: dict[Input, list[FoldData]] = {}
        self._test_inputs = {}
        for kind in {setup.input for setup in self.setups.values()}:
            x = dataset.inputs(kind)
            self._test_inputs[kind] = x[split.test]
            self._folds[kind] = [
                FoldData.load(x, self._labels, fold, job.training.scaling, device)
                for fold in split.folds
            ]

    def evaluate(self, search: SearchId, params: Params, final: bool = False) -> Outcome:
        """A model's own faults become the outcome. Those of the store are raised."""
        started = time.time()
        # Saturated gates make denormal numbers, which slow a CPU many times over.
        torch.set_flush_denormal(True)
        try:
            outcome = self._train(search, params, final)
        except FaultsearchError:
            raise
        except Exception as error:
            message = f"{type(error).__name__}: {error}"[:LONGEST_ERROR]
            outcome = Outcome(status=_status_of(error), error=message)
        finally:
            torch.set_flush_denormal(False)
        outcome.started, outcome.seconds = started, time.time() - started
        outcome.device = (
            self.device if issubclass(self.setups[search.model].model, Network) else "cpu"
        )
        outcome.worker = f"{socket.gethostname()}:{os.getpid()}"
        return outcome

    def _train(self, search: SearchId, searched: Params, final: bool) -> Outcome:
        setup = self.setups[search.model]
        params = {**setup.model.untuned, **searched}
        schedule = Schedule.of(self.job.training, final)
        seed = candidate_seed(search.seed, searched)
        for seed_globally in (torch.manual_seed, np.random.seed, random.seed):
            seed_globally(seed)

        models, curves, losses = [], [], []
        for data in self._folds[setup.input]:
            model = setup.model(params, setup.shape)
            if isinstance(model, Network):
                curve, diverged = train(model.to(self.device), data, schedule)
                curves.append(curve)
                # A winner that diverges late in its long training still has its best epoch.
                loss = (
                    math.inf if diverged and not final else min(curve.validation, default=math.inf)
                )
            else:
                loss = _fit_estimator(model, data, seed)
            if not math.isfinite(loss):
                return Outcome(status="diverged", epochs=_epochs(curves), curves=curves)
            models.append(model)
            losses.append(loss)
        scored = self._score(search, setup, params, models) if final else None
        return Outcome(
            status="ok", loss=fmean(losses), epochs=_epochs(curves), curves=curves, scored=scored
        )

    def _score(self, search: SearchId, setup: Setup, params: Params, models: list[Model]) -> Scored:
        dataset, test = self.dataset.manifest, self.split.test
        manifest = BundleManifest(
            model=search.model,
            params=params,
            input=setup.input,
            shape=setup.shape,
            scaling=self.job.training.scaling,
            members=len(models),
            classes=dataset.classes,
            features=dataset.features,
            windows=dataset.windows,
        )
        scalers = [data.scaler for data in self._folds[setup.input]]
        bundle = Bundle(manifest, list(zip(scalers, models, strict=True)))
        x, y = self._test_inputs[setup.input], self._labels[test]
        return score_and_save(bundle, search, test, x, y, self.run)


def _fit_estimator(model: Model, data: FoldData, seed: int) -> float:
    assert isinstance(model, Estimator), "a model must be a Network or an Estimator"
    x, y, class_weights, validation_x = (
        tensor.cpu().numpy() for tensor in (data.x, data.y, data.class_weights, data.validation_x)
    )
    model.fit(x, y, class_weights, seed)
    probabilities = torch.tensor(model.probabilities(validation_x)).to(data.class_weights)
    if not model.uses_class_weights:
        probabilities *= data.class_weights
    return data.validation_loss(probabilities.clamp(min=1e-7).log())


def _epochs(curves: list[Curve]) -> int:
    return max((len(curve.train) for curve in curves), default=0)


def _status_of(error: Exception) -> Status:
    # Torch's CPU allocator raises a plain RuntimeError.
    exhausted = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return "out_of_memory" if exhausted or "can't allocate memory" in str(error) else "failed"
