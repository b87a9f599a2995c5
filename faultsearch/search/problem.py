"""What a task asks the engine to search."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from faultsearch.optimizers.space import Params, Space
from faultsearch.search.packs import PACK_WORK
from faultsearch.search.records import Trial


@dataclass(frozen=True)
class FinalFit:
    """What follows a search: one more evaluation, of its best trials together."""

    # From the complete trials, best first, picks those that the final fit is given.
    finalists: Callable[[Sequence[Trial]], Sequence[Trial]] = lambda ranked: ranked[:1]
    # Whatever else it depends on, as JSON. When that changes it is done again.
    settings: object = None
    # The share of a job's `time` that is left for it, and its usual length in trials.
    share_of_time: float = 1 / 4
    trials_worth: float = 1.0


@dataclass(frozen=True)
class Problem:
    """A space with a loss, such as one model on one dataset. Tables call it `model`."""

    name: str
    space: Space
    # Which of the job's optimizers search it: by default all.
    optimizers: Sequence[str] | None = None
    # The candidates that every search begins with.
    first: Sequence[Params] = ()
    # The values that hold for parameters that are not searched.
    defaults: Params = field(default_factory=dict)
    # Names that its code mentions, so that a branch that no trial has taken may read them.
    readable: Collection[str] = ()
    # Parameters that get a final fit without any search.
    baseline: Params | None = None
    final_fit: FinalFit | None = None
    # The numbers of steps after which a candidate pauses, and the most that it can take.
    rungs: tuple[int, ...] = ()
    # After how many a candidate has usually converged. It goes with an estimate of `work`.
    usual_steps: float = math.inf
    # Without rungs, whether weak candidates are pruned by their learning curves.
    stops_early: bool = False
    # A candidate's estimated core-seconds up to the first rung, and those of a full pack.
    work: Callable[[Params], float] = lambda params: math.inf
    pack_work: float = PACK_WORK
    # Without rungs, whether a pack is evaluated as one, so that rounding depends on who is in it.
    is_stacked: bool = False
