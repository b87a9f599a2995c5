"""A pack is what one Tune trial carries: candidates of one search, handled as a whole."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from faultsearch.optimizers.space import Params
from faultsearch.search.records import Outcome, SearchId, Trial

# In the estimate's unit of core-seconds: enough for Tune's cost per trial to be small beside it.
PACK_WORK = 0.3
RETRIES = 2


@dataclass(frozen=True)
class Candidate:
    number: int
    generation: int
    params: Params
    work: float


@dataclass(frozen=True)
class Pack:
    search: SearchId
    candidates: tuple[Candidate, ...]
    final: bool = False
    cutoffs: tuple[float, ...] = ()
    ends: float = math.inf  # the Unix time after which no epoch is begun
    crashes: int = 0
    finalists: tuple[Candidate, ...] = ()  # what a final fit of `auto` may blend

    @property
    def work(self) -> float:
        return sum(candidate.work for candidate in self.candidates)

    def trials(self, outcomes: Sequence[Outcome]) -> list[Trial]:
        return [
            Trial(
                search=self.search,
                number=candidate.number,
                generation=candidate.generation,
                params=candidate.params,
                final=self.final,
                outcome=outcome,
            )
            for candidate, outcome in zip(self.candidates, outcomes, strict=True)
        ]


class PackSource(Protocol):
    """One search, or all those of a job."""

    def take(self) -> Pack | None:
        """The next pack to run, or None while results are awaited."""

    def put_back(self, pack: Pack) -> None:
        """Queues a pack that was taken and has not run."""

    def settle(self, pack: Pack, outcomes: Sequence[Outcome]) -> list[Trial]:
        """Takes an outcome for each of a pack's candidates, and gives the finished trials."""

    @property
    def width(self) -> int:
        """The most packs that can still be running at once. Zero when all is done."""


def candidate_seed(seed: int, params: Params) -> int:
    """The same wherever, whenever and by whichever optimizer the candidate is proposed."""
    digest = hashlib.sha256(json.dumps([seed, params], sort_keys=True).encode()).digest()
    return int.from_bytes(digest[:4])


def cut_packs(
    candidates: Sequence[Candidate], size: float = PACK_WORK
) -> list[tuple[Candidate, ...]]:
    """Groups the small candidates of a generation, by estimated work alone. Longest come first."""
    by_work = sorted(candidates, key=lambda candidate: -candidate.work)
    packs: list[tuple[Candidate, ...]] = [(each,) for each in by_work if each.work >= size]
    if small := by_work[len(packs) :]:
        # A power of two, and at least two, divides evenly among the workers of most machines.
        needed = sum(candidate.work for candidate in small) / size
        count = min(len(small), 2 ** math.ceil(math.log2(max(needed, 2))))
        packs += [tuple(small[first::count]) for first in range(count)]
    return sorted(packs, key=lambda pack: -sum(candidate.work for candidate in pack))


def recover(source: PackSource, pack: Pack, death: Outcome) -> None:
    """Deals with a pack whose worker died: runs it again, then splits it, then records `death`."""
    if death.status == "crashed" and pack.crashes < RETRIES:
        source.put_back(replace(pack, crashes=pack.crashes + 1))
    elif len(pack.candidates) > 1:
        for candidate in pack.candidates:
            source.put_back(replace(pack, candidates=(candidate,), crashes=0))
    else:
        source.settle(pack, [death])
