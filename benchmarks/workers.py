"""Our own worker on the benchmarks' data, without Ray."""

import tempfile
from functools import cache

from faultsearch.training.worker import Worker

import faultsearch as fs
from faultsearch.data.audit import audit
from faultsearch.data.splitter import Splitter
from faultsearch.search.packs import Candidate, Pack
from faultsearch.search.records import Outcome, SearchId
from faultsearch.specs.job import Job
from faultsearch.storage import open_folder

from harness import FEATURES_SOURCE, REPOSITORY

NETWORKS = ["mlp", "lstm", "gru-tcn", "cnn-bilstm", "transformer-lstm"]
# For each kind of input: its recipe, and where that finds its files.
RECIPES = {
    "features": (REPOSITORY / "datasets/cwru-features.yaml", FEATURES_SOURCE),
    "signal": (REPOSITORY / "benchmarks/signals.yaml", None),
}
_SCRATCH = tempfile.TemporaryDirectory()


def job_for(model: str, kind: str, **values: object) -> Job:
    models, dataset = [{"name": model, "input": kind}], str(RECIPES[kind][0])
    return Job(name=model, dataset=dataset, models=models, split={"folds": 1}, **values)


@cache
def worker_for(model: str, kind: str = "features", device: str = "cpu") -> Worker:
    (recipe, source), job = RECIPES[kind], job_for(model, kind)
    scratch = tempfile.mkdtemp(dir=_SCRATCH.name)
    dataset = fs.prepare(recipe, source=source, store=scratch, quiet=True)
    splitter = Splitter.of(dataset)
    split = splitter.split(job.split)
    columns, _ = audit(dataset, splitter, split)
    return Worker(job, dataset, split, columns, open_folder(scratch) / "run", device)


def tensors_of(worker: Worker) -> tuple:
    """The same scaled rows and class weights, for a peer."""
    (data,) = worker.folds[worker.setups[worker.job.name].form]
    return data.x, data.y, data.validation_x, data.validation_y, data.class_weights


def evaluate(worker: Worker, candidates: list[dict], seed: int, **options) -> list[Outcome]:
    members = tuple(Candidate(number, 0, each, 0) for number, each in enumerate(candidates))
    return list(worker.evaluate(Pack(SearchId(worker.job.name, "any", seed), members, **options)))
