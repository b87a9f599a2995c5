"""Judges the candidates of `auto`, and makes its winner: a calibrated blend of the best few."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from faultsearch.data.group_split import Ints
from faultsearch.models.auto import Auto
from faultsearch.models.blend import Blend, Calibration
from faultsearch.models.model import Array
from faultsearch.optimizers.space import Params
from faultsearch.search.finalists import LEADERS
from faultsearch.search.packs import Pack, candidate_seed
from faultsearch.search.records import Finalist, Outcome
from faultsearch.search.setups import Setup
from faultsearch.serving.bundle import Bundle, BundleManifest, Member
from faultsearch.serving.costs import Cost, cost_of
from faultsearch.serving.pairs import pair_names
from faultsearch.serving.preprocessing import Scaler
from faultsearch.serving.runtime import Traced
from faultsearch.specs.job import Job
from faultsearch.training.folds import FoldData
from faultsearch.training.held_out import HeldOut
from faultsearch.training.importance import shuffling_costs
from faultsearch.training.novelty import MOST_REFERENCES, novelty_graph, usual_limits
from faultsearch.training.winner import Winner

# Candidates are compared on this many rows at most. The winner learns from all.
MOST_ROWS, FEWEST_OF_A_CLASS = 10_000, 50
# Of a final fit's time, against a clock. The rest is for fitting the blend twice.
SHARE_FOR_FINALISTS = 0.3
# Over the time of fitting, for the graphs and for the importance of the features.
MARGIN_OF_TIME = 1.5


@dataclass(frozen=True)
class Tried:
    """A candidate's model for each fold, and their answers for the validation rows."""

    params: Params
    number: int
    seed: int
    models: list[Auto]
    votes: Array
    seconds: float


class AutoFitter:
    """`groups` has the unit, or else the recording, of each fold's validation rows."""

    def __init__(
        self,
        job: Job,
        setup: Setup,
        folds: Sequence[FoldData],
        groups: Sequence[Ints],
        manifest: BundleManifest,
    ) -> None:
        self._job, self._setup, self._folds = job, setup, folds
        self._manifest = manifest.model_copy(update={"members": 1})
        self._train = [_sampled(data.x.cpu().numpy(), data.y.cpu().numpy()) for data in folds]
        held = [
            _sampled(data.validation_x.cpu().numpy(), data.validation_y.cpu().numpy(), own)
            for data, own in zip(folds, groups, strict=True)
        ]
        self._inputs = [x for x, *_ in held]
        weights = np.mean([data.class_weights.tolist() for data in folds], axis=0)
        y, own = (np.concatenate([each[part] for each in held]) for part in (1, 2))
        fold = np.repeat(np.arange(len(held)), [len(x) for x in self._inputs])
        self._held_out = HeldOut(y, own, weights, job.metric, fold)
        # Likely finalists that this worker has fitted, by seed, with their losses.
        self._kept: dict[int, tuple[float, Tried]] = {}

    def judge(self, params: Params, search_seed: int) -> Outcome:
        tried = self._try(params, search_seed)
        if not np.isfinite(tried.votes).all():
            return Outcome(status="diverged")
        loss = self._held_out.mean_loss(self._held_out.cross_fitted([tried.votes]))
        if self._job.limits and (excess := self._job.limits.excess(*self._cost(tried))):
            return Outcome(status="over_limit", error=excess)
        self._keep(tried, loss)
        return Outcome(status="ok", loss=loss)

    def finish(
        self, pack: Pack, x: Array, y: Array, seen: Ints, everything: Ints | None
    ) -> Winner | str:
        """Selects and calibrates the blend, or says why none is within the job's limits.

        The tested model learns from the rows `seen`, and the deployed one from `everything`.
        """
        finalists: list[Tried] = []
        now = time.time()
        for candidate in pack.finalists or pack.candidates:
            is_in_time = time.time() < now + SHARE_FOR_FINALISTS * (pack.ends - now)
            if is_in_time or not finalists:
                finalists.append(self._try(candidate.params, pack.search.seed, candidate.number))
        defaults = sum(each.number < self._setup.defaults for each in finalists)
        votes = [each.votes for each in finalists]
        blends = self._held_out.blends(votes, defaults)
        learned = len(seen) + (0 if everything is None else len(everything))
        passes = learned / sum(len(labels) for _, labels in self._train)
        seconds = MARGIN_OF_TIME * passes * np.array([each.seconds for each in finalists])
        # Against a clock, those that there is time for come first, and then the quickest.
        left = pack.ends - time.time()
        for shares in sorted(blends, key=lambda shares: max(left, seconds @ (shares > 0))):
            members = [each for each, share in zip(finalists, shares, strict=True) if share]
            blend = _Recipe(members, shares[shares > 0].tolist(), self._held_out)
            tested = self._bundle(blend, x[seen], y[seen])
            deployed = (
                None if everything is None else self._bundle(blend, x[everything], y[everything])
            )
            cost = cost_of(deployed or tested)
            if not (excess := self._job.limits.excess(*cost)):
                break
        else:
            return excess
        # A blend that was picked for its loss on these rows must be picked anew without them.
        is_picked = shares is blends[0] and shares[defaults:].any()
        judged = (votes, defaults) if is_picked else ([blend.votes], 0)
        rows = [self._finalist(self._held_out.cross_fitted(*judged), cost)]
        for each, share in zip(finalists, shares, strict=True):
            about = {"number": each.number, "params": each.params, "share": share}
            calibrated = self._held_out.cross_fitted([each.votes])
            rows.append(self._finalist(calibrated, self._cost(each), **about))
        by_fold = [blend.of([m.models[fold] for m in members]) for fold in range(len(self._folds))]
        columns = self._manifest.columns
        pairs = pair_names(columns.numbers[: self._manifest.paired])
        features = columns.places | {name: [n] for n, name in enumerate(pairs, columns.width)}
        used = {int(column) for member in members for column in member.models[0].columns}
        features = {name: places for name, places in features.items() if used & set(places)}
        importance = shuffling_costs(by_fold, self._inputs, self._held_out, features)
        return Winner(tested, rows, deployed, importance)

    def _try(self, params: Params, search_seed: int, number: int = 0) -> Tried:
        seed = candidate_seed(search_seed, params)
        if seed in self._kept and (kept := self._kept[seed][1]).params == params:
            return replace(kept, number=number)
        started = time.time()
        models = [self._fitted(params, seed, x, y) for x, y in self._train]
        votes = [model.probabilities(x) for model, x in zip(models, self._inputs, strict=True)]
        return Tried(params, number, seed, models, np.concatenate(votes), time.time() - started)

    def _keep(self, tried: Tried, loss: float) -> None:
        self._kept[tried.seed] = loss, tried
        family = sorted(
            (loss, seed)
            for seed, (loss, each) in self._kept.items()
            if each.params["family"] == tried.params["family"]
            and each.params not in self._setup.first[: self._setup.defaults]
        )
        for _, seed in family[LEADERS:]:
            del self._kept[seed]

    def _fitted(self, params: Params, seed: int, x: Array, y: Array) -> Auto:
        model = self._setup.model(self._setup.values | params, self._setup.shape)
        assert isinstance(model, Auto)
        model.fit(x, y, self._held_out.class_weights, seed)
        return model

    def _finalist(self, calibrated: Array, cost: Cost, **about: Any) -> Finalist:
        _, scores = self._held_out.decided(calibrated)
        loss = self._held_out.mean_loss(calibrated)
        return Finalist(loss=loss, **scores, **cost._asdict(), **about)

    def _cost(self, tried: Tried) -> Cost:
        """Of the first fold's model, as it would be exported."""
        member = Member(self._folds[0].scaler, tried.models[0], {})
        return cost_of(Bundle(self._manifest, [member], self._first_novelty))

    def _bundle(self, recipe: "_Recipe", x: Array, y: Array) -> Bundle:
        scaler = Scaler.fit(self._setup.form.scaling, x, self._setup.form.paired)
        scaled = scaler.apply(x)
        blend = recipe.of([self._fitted(m.params, m.seed, scaled, y) for m in recipe.members])
        params = {
            "members": [each.params for each in recipe.members],
            "shares": recipe.shares,
            "temperature": recipe.calibration.temperature,
            "doubt": recipe.calibration.doubt,
        }
        tilt, _ = self._held_out.decided(recipe.calibration.apply(recipe.votes))
        manifest = self._manifest.model_copy(update={"params": params, "tilt": tilt})
        return Bundle(
            manifest, [Member(scaler, Traced(blend.to_onnx()), {})], self._novelty(scaled)
        )

    def _novelty(self, scaled: Array) -> Traced:
        return novelty_graph(scaled, self._references, self._novelty_limits)

    @cached_property
    def _first_novelty(self) -> Traced:
        return self._novelty(self._train[0][0])

    @cached_property
    def _novelty_limits(self) -> Array:
        pairs = [(x, held) for (x, _), held in zip(self._train, self._inputs, strict=True)]
        return usual_limits(pairs, self._references)

    @property
    def _references(self) -> int:
        """They take a quarter of a limit on the size at most."""
        room = self._job.limits.size_kb or math.inf
        return int(max(1, min(MOST_REFERENCES, 1000 * room / 4 / (4 * self._setup.shape.steps))))


@dataclass(frozen=True)
class _Recipe:
    members: list[Tried]
    shares: list[float]
    held_out: HeldOut

    @cached_property
    def votes(self) -> Array:
        return np.average([each.votes for each in self.members], axis=0, weights=self.shares)

    @cached_property
    def calibration(self) -> Calibration:
        return self.held_out.calibration(self.votes)

    def of(self, models: Sequence[Auto]) -> Blend:
        return Blend(models, self.shares, self.calibration)


def _sampled(x: Array, y: Array, *others: Array) -> tuple[Array, ...]:
    """An even sample, in which no class goes short."""
    if len(y) <= MOST_ROWS:
        return x, y, *others
    order = np.random.default_rng(0).permutation(len(y))
    firsts = [order[y[order] == label][:FEWEST_OF_A_CLASS] for label in np.unique(y)]
    rows = np.unique(np.concatenate([order[:MOST_ROWS], *firsts]))
    return tuple(each[rows] for each in (x, y, *others))
