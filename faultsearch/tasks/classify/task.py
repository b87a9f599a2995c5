"""The classification task on the driver: its dataset, its split and its audit."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

from faultsearch.data.audit import audit
from faultsearch.data.class_tables import SELF_CONVOLVED
from faultsearch.data.dataset import Dataset
from faultsearch.data.labels import about_healthy, healthy_class
from faultsearch.data.prepare import prepare
from faultsearch.data.splits import Split
from faultsearch.data.splitter import Splitter
from faultsearch.errors import InputError, listing
from faultsearch.formats import printable
from faultsearch.models import MODELS, Model, load_model
from faultsearch.search.manifest import RunManifest
from faultsearch.search.problem import Problem
from faultsearch.search.worker import StartWorker, Worker
from faultsearch.specs.files import Entries, differences
from faultsearch.specs.job import Job
from faultsearch.specs.recipe import Recipe
from faultsearch.storage import Folder, open_folder
from faultsearch.tasks.classify.job import ClassifyJob
from faultsearch.tasks.classify.manifest import ClassifyManifest, DatasetFacts, SplitFacts
from faultsearch.tasks.classify.problems import problem_of
from faultsearch.tasks.classify.resolution import resolve_models
from faultsearch.tasks.classify.shipping import needs_no_local_data, recipe_files
from faultsearch.tasks.task import NEW_RUN, Task

log = logging.getLogger(__name__)


class ClassifyTask(Task):
    """`recipe` stands in for the job's own `dataset`."""

    job_type = ClassifyJob
    job: ClassifyJob

    def __init__(
        self,
        job: Job,
        store: Folder | None = None,
        source: Path | None = None,
        recipe: Recipe | None = None,
    ) -> None:
        super().__init__(job, store, source)
        self._recipe = recipe

    def modules_to_preload(self) -> Sequence[str]:
        # A user's own module may open a GPU as it is imported, which no fork could then use.
        homes = (MODELS.get(m.class_name, "faultsearch.models.network") for m in self.job.models)
        return ["faultsearch.tasks.classify.worker", *(home.partition(":")[0] for home in homes)]

    def prepare(self, run: Folder, earlier: RunManifest | None) -> None:
        known = cast(ClassifyManifest | None, earlier)
        models = self._models  # a mistyped name should not wait for a download
        self.job = _with_rungs_settled(self.job, known)
        self._dataset = self.dataset(known.dataset.fingerprint if known else None)
        facts, job = self._dataset.manifest, self.job
        resolve_models(job, facts)  # nor a job that cannot run for the audit
        if known and facts.fingerprint != known.dataset.fingerprint:
            changes = differences(known.dataset.recipe, facts.recipe)
            cause = next(
                (f"its '{key}' is {now}, and was {was}" for key, was, now in changes),
                "its source files have changed",
            )
            raise InputError(f"'dataset' differs from that of the run at {run}: {cause}. {NEW_RUN}")
        usual = {
            "healthy": healthy_class(facts.classes, facts.recipe),
            "baseline_competes": all(model.job_defaults.baseline_competes for model in models),
        }
        left_out = [key for key in usual if getattr(job, key) is None]
        filled = {key: (known.job if known else usual)[key] for key in left_out}
        self.job = job.model_copy(
            update=filled | {"dataset": self._dataset.folder.url, "recipe": {}}
        )
        self._stored_split = Split.read(run) if known else None

    def default_generations(self) -> int:
        return max(model.job_defaults.generations for model in self._models)

    def new_manifest(self, **common: Any) -> ClassifyManifest:
        job, facts, splitter, split = self.job, self._dataset.manifest, self._splitter, self._split
        is_paper, levels = job.protocol == "paper", splitter.test_levels(split)
        if SELF_CONVOLVED in facts.findings and not is_paper:
            raise InputError(f"{SELF_CONVOLVED.found} Such data needs 'protocol: paper'.")
        level = splitter.describe(levels, facts.unit_name)
        if job.split.hold_out:
            level += ", holding out " + " and ".join(map(" = ".join, job.split.hold_out.items()))
        if copies := splitter.copies_in_training(split):
            level += f", though {copies} test rows have an exact copy in training"
        if is_paper:
            level += ", under the paper's protocol, which lets related rows into training"
        columns, findings = audit(self._dataset, splitter, split, at_random=is_paper)
        units = splitter.index["unit"].iloc[split.test]
        return ClassifyManifest(
            **common,
            columns=columns,
            audit=findings,
            dataset=DatasetFacts(**facts.model_dump(include=set(DatasetFacts.model_fields))),
            split=SplitFacts(
                test_rows=len(split.test),
                test_units=units.nunique() if units.notna().all() else 0,
                folds=len(split.folds),
                levels=dict(levels),
                level=level,
            ),
        )

    def own_files(self, run: Folder) -> Sequence[str]:
        return [self._dataset.folder.url.removeprefix(f"{run}/").partition("/")[0]]

    def store_files(self, run: Folder) -> None:
        if self._stored_split is None:
            self._split.write(run)

    def stored_job(self, run: Folder) -> Job:
        place = self.job.dataset if run.is_remote else self.job.dataset.removeprefix(f"{run}/")
        return self.job.model_copy(update={"dataset": place})

    def fixed_values(self, job: Job) -> dict[str, Any]:
        values = super().fixed_values(job)
        models = {
            m["name"]: {k: m[k] for k in ("model", "input", "untuned")} for m in values["models"]
        }
        training = values["training"] | {"rungs": bool(values["training"]["rungs"])}
        return values | {"models": Entries(models), "training": training}

    def problems(self, manifest: RunManifest) -> list[Problem]:
        columns = cast(ClassifyManifest, manifest).columns
        resolved = resolve_models(self.job, self._dataset.manifest, columns)
        return [problem_of(name, each, self.job, self._split) for name, each in resolved.items()]

    def worker_starter(self, run: Folder) -> StartWorker:
        return partial(_start_worker, self.job, run.url)

    def announcement(self, manifest: RunManifest) -> Iterator[tuple[int, str]]:
        facts, run = self._dataset.manifest, cast(ClassifyManifest, manifest)
        lines = [
            f"{facts.name}{' (simulated)' * facts.simulated}: {facts.rows} rows of "
            f"{len(facts.classes)} classes; {run.split.test_rows} are kept for testing "
            f"{run.split.level}.",
            *(f"Audit, {each.check}: {each.found} {each.action}" for each in run.audit),
            *([] if run.audit else ["Audit: no leak found."]),
            printable(about_healthy(run.healthy)),
        ]
        yield from ((logging.INFO, line) for line in lines)
        if untested := [name for name in facts.classes if name not in run.split.levels]:
            yield (
                logging.WARNING,
                f"No test rows for {listing(untested)}, so the scores leave these out.",
            )

    def can_use_gpu(self, is_on_this_machine: bool) -> bool:
        if not is_on_this_machine:
            return True
        from faultsearch.training.networks import has_cuda  # imports torch

        if not has_cuda():
            log.warning("This machine has a GPU that torch cannot use. Training on its CPUs.")
        return has_cuda()

    def packed(self) -> tuple[Job, Mapping[str, bytes]]:
        """Data that only this machine has goes to the store."""
        job, _ = self.job, self._models  # a mistyped name is better found here
        files: dict[str, bytes] = {}
        if (recipe := job.load_recipe()) and needs_no_local_data(recipe, self.source):
            dataset, files = recipe_files(recipe)
        else:
            dataset = job.dataset if "://" in job.dataset else self._upload()
        return job.model_copy(update={"dataset": dataset, "recipe": {}}), files

    def dataset(self, resumed: str | None = None) -> Dataset:
        """Prepared if need be. `resumed` is the fingerprint of the run's, if there is a run."""
        if recipe := self._recipe or self.job.load_recipe():
            assert self.store
            return prepare(recipe, self.source, self.store, resumed)
        return Dataset(open_folder(self.job.dataset))

    def _upload(self) -> str:
        if self.store is None:
            raise InputError(
                "This job's data is on this machine, where the cluster cannot see it. "
                "Give --store s3://bucket/folder, and it is uploaded there."
            )
        dataset = self.dataset()
        resolve_models(self.job, dataset.manifest)
        if not dataset.folder.is_remote:
            log.info("Uploading %s", dataset.folder)
            dataset = dataset.copy_to(self.store)
        return dataset.folder.url

    @cached_property
    def _models(self) -> list[type[Model]]:
        return [load_model(each.class_name) for each in self.job.models]

    @cached_property
    def _splitter(self) -> Splitter:
        return Splitter.of(self._dataset)

    @property
    def _split(self) -> Split:
        return self._stored_split or self._new_split

    @cached_property
    def _new_split(self) -> Split:
        thorough = any(model.job_defaults.cross_validates for model in self._models)
        at_random = self.job.protocol == "paper"
        return self._splitter.split(self.job.split, at_random, thorough)


def _with_rungs_settled(job: ClassifyJob, known: ClassifyManifest | None) -> ClassifyJob:
    """A run goes on as it began. One of format version 1 has none."""
    if job.training.rungs is not None:
        return job
    rungs = known.job["training"].get("rungs", False) if known else job.has_rungs
    return job.model_copy(update={"training": job.training.model_copy(update={"rungs": rungs})})


def _start_worker(job: ClassifyJob, run_url: str, has_gpu: bool | None) -> Worker:
    from faultsearch.tasks.classify.worker import start_worker  # the driver trains nothing

    return start_worker(job, run_url, has_gpu)


TASK = ClassifyTask
