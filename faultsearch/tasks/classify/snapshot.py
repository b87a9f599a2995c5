"""A classification run at one moment."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from faultsearch.data.splits import SPLIT, Split
from faultsearch.errors import listing
from faultsearch.formats import scope_of
from faultsearch.models import BASELINE
from faultsearch.optimizers.space import Params
from faultsearch.results.snapshot import Snapshot, Winner
from faultsearch.search.records import UNTUNED, SearchId, Trial, best_of
from faultsearch.serving.metrics import ALARM_METRICS, Counts
from faultsearch.tasks.classify.manifest import ClassifyManifest
from faultsearch.tasks.classify.records import Finalist, Scored

AVERAGES = [f"{k}_{name}" for k in ("macro", "weighted") for name in ("precision", "recall", "f1")]
LOSSES = ("best_loss", "validation_loss")
METRICS = dict.fromkeys(["accuracy", *AVERAGES, "auroc"], True)
METRICS |= dict.fromkeys([*ALARM_METRICS, *LOSSES], False)
OVERVIEW = [f"{n}_{kind}" for n in ("accuracy", "macro_f1", "auroc") for kind in ("mean", "std")]
# Probabilities, over all the leaders: a few hundred megabytes to read.
MOST_CELLS = 30_000_000


@dataclass(frozen=True)
class Trained(Winner):
    """A search's winner, or a baseline, after its final fit."""

    scored: Scored

    @property
    def ensemble(self) -> list[Finalist]:
        """The finalists that are in it, from the largest weight down. None for a single model."""
        return sorted((f for f in self.scored.finalists[1:] if f.share), key=lambda f: -f.share)

    @property
    def members(self) -> list[tuple[float, Params]]:
        return [(each.share, each.params) for each in self.ensemble] or super().members

    @property
    def shortcomings(self) -> list[str]:
        """What whoever uses this model should be told."""
        late = "The time ran out in the model's final fit. More time redoes it."
        found = {
            "The model is over the job's limits on size or latency.": self.scored.is_over_limit,
            late: self.fit.outcome.is_cut_short,
        }
        return [text for text, holds in found.items() if holds]


class ClassifySnapshot(Snapshot):
    manifest: ClassifyManifest

    @cached_property
    def winners(self) -> list[Trained]:
        """From the best validation loss down, so the first is the chosen model.

        While a finished run is being extended, its winners keep their places, and new ones follow.
        """
        history = self.history
        finished = self._ranked(history.finished_finals)
        new = {s: fit for s, fit in history.finals.items() if s not in history.finished_finals}
        return finished + self._ranked(new)

    def _ranked(self, finals: Mapping[SearchId, Trial]) -> list[Trained]:
        fits = (finals[search] for search in self.searches if search in finals)
        last = None if self.manifest.job["baseline_competes"] else (BASELINE, UNTUNED)
        return sorted(
            (Trained(fit, Scored.model_validate(fit.outcome.payload)) for fit in fits),
            key=lambda w: (w.scored.is_over_limit, w.search[:2] == last, w.fit.outcome.loss or 0.0),
        )

    @cached_property
    def best_seeds(self) -> list[Trained]:
        return cast(list[Trained], super().best_seeds)

    @property
    def leaders(self) -> list[Trained]:
        """Fewer with a very large test set, whose probabilities take long to read."""
        cells = self.manifest.split.test_rows * len(self.manifest.dataset.classes)
        return cast(list[Trained], super().leaders)[: max(1, MOST_CELLS // cells)]

    @property
    def baseline(self) -> Trained | None:
        return next((w for w in self.winners if w.search[:2] == (BASELINE, UNTUNED)), None)

    @cached_property
    def counts(self) -> dict[SearchId, Counts]:
        return {w.search: Counts.of(np.array(w.scored.confusion)) for w in self.winners}

    @property
    def scope(self) -> str:
        return scope_of(self.manifest.split.level, self.manifest.dataset.simulated)

    def with_level(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of test scores, with what they were measured on."""
        return table.assign(
            level=self.manifest.split.level, simulated=self.manifest.dataset.simulated
        )

    @property
    def loss_name(self) -> str:
        return "validation loss"

    @property
    def metrics(self) -> Mapping[str, bool]:
        return METRICS

    def scores(self, metric: str) -> Iterator[dict[str, Any]]:
        level = None if metric in LOSSES else self.manifest.split.level
        winners = {winner.search: winner for winner in self.winners}
        for search in dict.fromkeys([*winners, *self.searches]):
            row: dict[str, Any] = {"level": level, "simulated": self.manifest.dataset.simulated}
            if best := best_of(self.trials_of(search)):
                row["best_loss"] = best.outcome.loss
            if winner := winners.get(search):
                row |= self.counts[search].averages() | winner.scored.metrics
                row["validation_loss"] = winner.fit.outcome.loss
            yield row | search._asdict()

    def split_name(self, metric: str) -> str:
        digest = hashlib.sha256(self.manifest.dataset.fingerprint.encode())
        if stored := self.folder.read(SPLIT):
            split = Split.from_parquet(stored)
            for rows in (split.test, *(r for f in split.folds for r in (f.train, f.validation))):
                digest.update(np.r_[len(rows), rows].astype("<i8").tobytes())
        kind = f" by {self.manifest.job['metric']}" if metric in LOSSES else ""
        return f"{self.manifest.dataset.name}/{digest.hexdigest()[:8]}{kind}"

    @property
    def subtitle(self) -> str:
        return f"{self.manifest.dataset.name}, {len(self.manifest.dataset.classes)} classes"

    @property
    def provenance(self) -> str:
        dataset = self.manifest.dataset
        return f"The dataset's fingerprint is {dataset.fingerprint}. {dataset.credit}"

    def warnings(self) -> list[str]:
        facts, found = self.manifest, super().warnings()
        if self.history.finished_finals and not self.history.is_complete:
            found.append("The chosen model is the one from when the run last finished.")
        found += self.winners[0].shortcomings if self.winners else []
        if facts.dataset.simulated:
            found.append("Simulated data: no real machine was measured.")
        if facts.job["protocol"] == "paper":
            found.append(
                "The paper's protocol: rows are split at random, so scores may be inflated."
            )
        if untested := [name for name in facts.dataset.classes if name not in facts.split.levels]:
            found.append(f"No test rows for {listing(untested, 5)}: the scores leave these out.")
        return found

    def overview(self) -> tuple[str, pd.DataFrame]:
        columns = ["model", "optimizer", "seeds", *OVERVIEW]
        return f"{self.manifest.split.level}.", self.table("summary").reindex(columns=columns)

    def closing_words(self) -> str:
        if not self.winners:
            return ""
        refit = "For predict and export it then learned from all rows, unless with --tested."
        chosen = self.winners[0]
        return " ".join([refit] * bool(chosen.scored.deployed) + chosen.shortcomings)
