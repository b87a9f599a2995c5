"""A classification worker, driven by hand."""

import numpy as np
import pytest

import faultsearch as fs
from faultsearch.data.audit import audit
from faultsearch.data.splitter import Splitter
from faultsearch.process import borrowed_process
from faultsearch.search.output import copied_output
from faultsearch.search.packs import Candidate, Pack
from faultsearch.search.worker import evaluate_pack as evaluate_whole
from faultsearch.storage import open_folder
from faultsearch.tasks.classify.job import ClassifyJob
from faultsearch.tasks.classify.records import Scored
from faultsearch.tasks.classify.worker import ClassifyWorker

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def worker_for(name, recipe, device="cpu", kind=None, metric="log_loss", folds=None, **training):
    dataset = fs.prepare(recipe)
    job = ClassifyJob(
        name="j",
        dataset="d",
        models=[name if isinstance(name, dict) else {"name": name, "input": kind}],
        split={"folds": folds},
        training={"rungs": False} | training,
        metric=metric,
        baseline_competes=True,
    )
    splitter = Splitter.of(dataset)
    split = splitter.split(job.split)
    columns, _ = audit(dataset, splitter, split)
    return ClassifyWorker(job, dataset, split, columns, open_folder("run"), device)


def evaluate_pack(worker, search, group, **options):
    candidates = tuple(Candidate(number, 0, params, 0) for number, params in enumerate(group))
    inputs = "stack" if worker.trainers[search.model].resolved.model.stack else None
    with borrowed_process(1):
        pack = Pack(search, candidates, inputs=inputs, **options)
        return evaluate_whole(worker, pack, lambda _: copied_output())


def evaluate(worker, search, params, final=False):
    return evaluate_pack(worker, search, [params], final=final)[0]


def at(resolved, share):
    return resolved.space.decode(np.full(len(resolved.space), share))


def scored_of(outcome):
    assert outcome.status == "ok", outcome.output
    return Scored.model_validate(outcome.payload)
