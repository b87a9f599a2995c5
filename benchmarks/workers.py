"""Our own worker on the benchmarks' data, without Ray."""

import json
import tempfile
from functools import cache
from pathlib import Path

import faultsearch as fs
from faultsearch.data.audit import audit
from faultsearch.data.splitter import Splitter
from faultsearch.process import borrowed_process
from faultsearch.search.output import copied_output
from faultsearch.search.packs import Candidate, Pack
from faultsearch.search.records import Outcome, SearchId
from faultsearch.search.worker import evaluate_pack
from faultsearch.storage import open_folder
from faultsearch.tasks.classify.job import ClassifyJob
from faultsearch.tasks.classify.worker import ClassifyWorker

from harness import DATA, FEATURES_SOURCE, REPOSITORY

NETWORKS = ["mlp", "lstm", "gru-tcn", "cnn-bilstm", "transformer-lstm"]
_SCRATCH = tempfile.TemporaryDirectory()
_ADI = Path(_SCRATCH.name, "adi.yaml")
_ADI.write_text(
    f"""credit: Analog Devices, github.com/analogdevicesinc/CbM-Datasets.
recordings: {{catalog: {json.dumps(str(DATA / "adi/catalog.csv"))}, window: 1024, overlap: 0}}"""
)
# For each kind of data: its recipe, and where that finds its files.
RECIPES = {
    "features": (REPOSITORY / "datasets/cwru-features.yaml", FEATURES_SOURCE),
    "signal": (REPOSITORY / "benchmarks/signals.yaml", None),
    "adi": (_ADI, None),
}


def job_for(model: str, kind: str, **values: object) -> ClassifyJob:
    models = [{"name": model, "input": "features" if kind == "features" else "signal"}]
    dataset = str(RECIPES[kind][0])
    return ClassifyJob(name=model, dataset=dataset, models=models, split={"folds": 1}, **values)


@cache
def worker_for(
    model: str, kind: str = "features", device: str = "cpu", rungs: bool = False
) -> ClassifyWorker:
    (recipe, source), job = RECIPES[kind], job_for(model, kind, training={"rungs": rungs})
    scratch = tempfile.mkdtemp(dir=_SCRATCH.name)
    dataset = fs.prepare(recipe, source=source, store=scratch, quiet=True)
    splitter = Splitter.of(dataset)
    split = splitter.split(job.split)
    columns, _ = audit(dataset, splitter, split)
    return ClassifyWorker(job, dataset, split, columns, open_folder(scratch) / "run", device)


def tensors_of(worker: ClassifyWorker) -> tuple:
    """The same scaled rows and class weights, for a peer."""
    ((train, validation),) = worker.trainers[worker.job.name].rows
    return train.x, train.y, validation.x, validation.y, train.class_weights


def outcomes_of(worker: ClassifyWorker, pack: Pack) -> list[Outcome]:
    with borrowed_process(1):
        return evaluate_pack(worker, pack, lambda _: copied_output())


def evaluate(worker: ClassifyWorker, candidates: list[dict], seed: int, **options) -> list[Outcome]:
    name = worker.job.name
    members = tuple(Candidate(number, 0, each, 0) for number, each in enumerate(candidates))
    inputs = "stack" if worker.trainers[name].resolved.model.stack else None
    return outcomes_of(worker, Pack(SearchId(name, "any", seed), members, inputs=inputs, **options))
