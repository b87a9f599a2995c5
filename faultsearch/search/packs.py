"""A pack is what a worker is handed at once: one or more candidates of one search."""

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from faultsearch.optimizers.space import Params
from faultsearch.search.records import Leg, Outcome, SearchId, Trial

# In the estimate's unit of core-seconds: enough for Tune's cost per trial to be small beside it.
PACK_WORK = 0.3
CHECKPOINTS = "checkpoints"


@dataclass(frozen=True)
class Candidate:
    number: int
    generation: int
    params: Params
    work: float
    # The rung to train up to, and the outcome at the rung before, if it has one.
    steps: int | None = None
    earlier: Outcome | None = None

    @property
    def leg(self) -> Leg:
        return self.number, self.steps or 0

    @property
    def checkpoint(self) -> bytes | None:
        return self.earlier.checkpoint if self.earlier else None

    @property
    def first_step(self) -> int:
        return (self.earlier and self.earlier.checkpoint_steps) or 0

    @property
    def length(self) -> int:
        """In steps."""
        return max(1, (self.steps or 1) - self.first_step)

    @property
    def cost(self) -> float:
        """Its work or, where a task has no estimate of that, its steps."""
        return self.work if self.work < math.inf else self.length


@dataclass(frozen=True)
class Pack:
    search: SearchId
    candidates: tuple[Candidate, ...]
    final: bool = False
    # What a final fit is given. Its one candidate is the best of them.
    finalists: tuple[Candidate, ...] = ()
    # For a final fit or a stack, which is evaluated as one: a hash of all that goes into it.
    inputs: str | None = None
    # For each epoch, the loss above which a candidate is pruned.
    cutoffs: tuple[float, ...] = ()
    # The best loss of the search's complete trials before this wave.
    best_loss: float = math.inf
    rungs: tuple[int, ...] = ()
    # The loss at the first rung above which no checkpoint is stored.
    checkpoint_limit: float = math.inf
    # The Unix time after which no epoch is begun.
    ends: float = math.inf
    retries: int = 0
    # Set once it has been split off a pack whose worker died, to find the candidate at fault.
    is_isolated: bool = False

    @property
    def work(self) -> float:
        return sum(candidate.work for candidate in self.candidates)

    def only(self, candidates: Iterable[Candidate]) -> "Pack":
        """The pack with these candidates, which makes a stack another one."""
        candidates = tuple(candidates)
        inputs = digest([c.params for c in candidates]) if self.inputs and not self.final else None
        return replace(self, candidates=candidates, inputs=inputs or self.inputs)

    def can_join(self, other: "Pack") -> bool:
        """Whether the candidates of both would be evaluated no differently in one pack."""
        alike = replace(other, candidates=self.candidates) == self
        return alike and not self.inputs and not self.retries and not self.is_isolated

    def checkpoint_file(self, candidate: Candidate) -> str:
        """The same in every search that shares the candidate."""
        model, _, seed = self.search
        return f"{CHECKPOINTS}/{digest([model, seed, candidate.params])}-{candidate.steps}"

    def trial(
        self, candidate: Candidate, outcome: Outcome, shared_from: str | None = None
    ) -> Trial:
        """One that has failed since its last rung keeps the curves that it had there."""
        if (earlier := candidate.earlier) and not (outcome.curves or self.final):
            kept = {"curves": earlier.curves, "epochs": earlier.epochs}
            outcome = outcome.model_copy(update=kept)
        return Trial(
            search=self.search,
            number=candidate.number,
            generation=candidate.generation,
            params=candidate.params,
            final=self.final,
            outcome=outcome,
            steps=candidate.steps,
            inputs=self.inputs,
            shared_from=shared_from,
        )


def digest(value: object) -> str:
    """A short hash of plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def candidate_seed(seed: int, params: Params) -> int:
    """The same wherever, whenever and by whichever optimizer the candidate is proposed."""
    return int(digest([seed, params])[:8], 16)


def cut_packs(
    candidates: Sequence[Candidate], size: float = PACK_WORK, fewest: int = 2
) -> list[tuple[Candidate, ...]]:
    """Groups the small candidates of a wave, by estimated work alone. Longest come first."""
    by_work = sorted(candidates, key=lambda candidate: -candidate.work)
    packs: list[tuple[Candidate, ...]] = [(each,) for each in by_work if each.work >= size]
    if small := by_work[len(packs) :]:
        # A power of two divides evenly among the workers of most machines.
        needed = sum(candidate.work for candidate in small) / size
        count = min(len(small), 2 ** math.ceil(math.log2(max(needed, fewest))))
        packs += [tuple(small[first::count]) for first in range(count)]
    return sorted(packs, key=lambda pack: -sum(candidate.work for candidate in pack))
