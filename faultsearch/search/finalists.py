"""The candidates of a search of `auto` that its winner is blended from."""

from collections.abc import Collection

from faultsearch.search.packs import Candidate
from faultsearch.search.records import Trial

LEADERS = 3


def finalists_of(trials: Collection[Trial], defaults: int) -> tuple[Candidate, ...]:
    """The defaults, and then by loss: the leaders, and the best of each family."""
    ranked = sorted(
        (trial for trial in trials if trial.outcome.loss is not None),
        key=lambda trial: (trial.outcome.loss, trial.number),
    )
    of_family = {trial.params["family"]: trial.number for trial in reversed(ranked)}
    wanted = {*of_family.values(), *(trial.number for trial in ranked[:LEADERS])}
    chosen = [trial for trial in ranked if trial.number < defaults]
    chosen += [trial for trial in ranked if trial.number in wanted and trial.number >= defaults]
    return tuple(Candidate(each.number, each.generation, each.params, 0) for each in chosen)
