"""Stores a run without training anything, so that what it holds is known and can be huge."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa

import faultsearch as fs
from faultsearch.data.columns import Columns
from faultsearch.data.splits import SPLIT, Fold, Split
from faultsearch.manifests import MANIFEST
from faultsearch.search.journal import Journal
from faultsearch.search.records import Curve, Ended, Outcome, SearchId, Started, Trial
from faultsearch.serving.metrics import classification_metrics, confusion_matrix
from faultsearch.serving.predict import answers
from faultsearch.storage import open_folder, parquet_bytes
from faultsearch.tasks.classify.job import ClassifyJob
from faultsearch.tasks.classify.manifest import ClassifyManifest, DatasetFacts, SplitFacts
from faultsearch.tasks.classify.records import Scored

CHOICES = ["relu", "tanh", "gelu"]


def made_up_run(
    path,
    *,
    models=("mlp",),
    optimizers=("scout", "random"),
    seeds=1,
    trials=28,
    classes=("a", "b", "c"),
    rows=240,
    units=12,
    skill=2.0,
    data="pump",
    finished=True,
    **job,
):
    """Losses follow the parameter `x` alone. Some units are harder than others."""
    folder, classes, rng = open_folder(path), list(classes), np.random.default_rng(0)
    unit = np.arange(rows) * (units or 1) // rows
    y = np.arange(rows) % len(classes)
    about = pd.DataFrame({"row": np.arange(rows), "label": np.array(classes)[y]}).assign(
        unit=unit.astype(str) if units else None, recording=None, position=None
    )
    job = {"baseline_competes": True} | job
    job = ClassifyJob(
        name="job", dataset=data, models=models, optimizers=optimizers, repeats=seeds, **job
    )
    manifest = ClassifyManifest(
        libraries={},
        dataset=DatasetFacts(
            name=data, fingerprint=data, credit="", simulated=False, classes=classes, recipe={}
        ),
        split=SplitFacts(
            test_rows=rows,
            test_units=units,
            folds=1,
            levels=dict.fromkeys(classes, "unit" if units else "row"),
            level="on unseen units" if units else "on unseen rows",
        ),
        columns=Columns(numbers=["x"]),
        audit=[],
        job=job.model_dump(mode="json"),
        code={},
    )
    folder.write(MANIFEST, manifest.to_bytes())
    rest = rows + np.roll(np.arange(4), job.split.seed)
    folder.write(SPLIT, Split(rows + 4, np.arange(rows), [Fold(rest[1:], rest[:1])]).to_parquet())

    def final(search, number, params, loss):
        logits = rng.normal(size=(rows, len(classes)))
        logits[np.arange(rows), y] += skill * (0.5 + unit % 4 / 3)
        p = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
        found = answers(classes, p).rename(columns={"label": "predicted"})
        file = "models/{}_{}_{}.parquet".format(*search)
        folder.write(file, parquet_bytes(pa.Table.from_pandas(pd.concat([about, found], axis=1))))
        scored = Scored(
            bundle="",
            bundle_bytes=1000,
            predictions=file,
            predict_seconds_per_row=1e-5,
            metrics=classification_metrics(y, p),
            confusion=confusion_matrix(y, p).tolist(),
        )
        falling = loss + 1 / np.arange(1, 40)
        curves = [Curve(train=list(falling - loss / 2), validation=list(falling))]
        outcome = Outcome(
            status="ok", loss=loss, curves=curves, seconds=2, payload=scored.model_dump()
        )
        return Trial(
            search=search, number=number, generation=0, params=params, final=True, outcome=outcome
        )

    def trial(search, number):
        x, z = rng.random(2) * (0.5 if search.optimizer == "scout" else 1)
        params = {"x": x, "z": z, "act": str(rng.choice(CHOICES))}
        outcome = Outcome(status="ok", loss=0.01 + x, seconds=0.5)
        return Trial(
            search=search, number=number, generation=number // 14, params=params, outcome=outcome
        )

    searches = [SearchId(*each) for each in itertools.product(models, optimizers, range(seeds))]
    baselines = [SearchId("forest", "untuned", seed) for seed in range(seeds)]
    planned = [(each, trials) for each in searches] + [(each, 0) for each in baselines]
    records = [
        Started(time=0, driver="", trials=trials, generations=None, planned=planned, libraries={})
    ]
    for search in searches:
        records += (own := [trial(search, number) for number in range(trials)])
        if finished:
            best = min(own, key=lambda each: each.outcome.loss)
            records.append(final(search, best.number, best.params, best.outcome.loss))
    if finished:
        records += [final(each, 0, {"trees": 100}, 2.0) for each in baselines]
        records.append(Ended(time=1, state="finished"))
    Journal(folder).append(records)
    return fs.open_run(path)
