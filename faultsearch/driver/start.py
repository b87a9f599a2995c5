"""The candidates that a job's `start` stands for."""

from collections.abc import Sequence
from contextlib import suppress

from faultsearch.driver.runs import run_in
from faultsearch.errors import InputError, listing
from faultsearch.optimizers.space import Params
from faultsearch.search.problem import Problem
from faultsearch.search.records import RESULTS, rank
from faultsearch.specs.job import Job
from faultsearch.specs.space import plain
from faultsearch.storage import open_folder


def starting_candidates(job: Job, problems: Sequence[Problem]) -> dict[str, list[Params]]:
    """By problem. What a candidate leaves out has its untuned value, or the middle of its range."""
    searched = [each for each in problems if each.optimizers != []]
    if isinstance(job.start, str):
        return _from_run(job.start, searched, most=max(1, job.sizes()[0] // 2))
    found: dict[str, list[Params]] = {}
    for given in plain(job.start):
        causes = []
        for problem in searched:
            try:
                candidate = problem.space.completed(given, problem.defaults)
                if idle := [name for name in given if name not in candidate]:
                    raise InputError(f"{listing(idle)} would have no effect beside the others.")
                found.setdefault(problem.name, []).append(candidate)
            except InputError as error:
                causes.append(f"In {problem.name}: {error}")
        if len(causes) == len(searched):
            raise InputError(f"'start' has {given}, which is in no space. {' '.join(causes)}")
    return found


def _from_run(location: str, problems: Sequence[Problem], most: int) -> dict[str, list[Params]]:
    """Its best trials that the space holds. They are evaluated again, as the data may differ."""
    trials = run_in(open_folder(location)).snapshot().every_trial
    ranked = sorted((trial for trial in trials if trial.outcome.status in RESULTS), key=rank)
    found: dict[str, list[Params]] = {}
    for problem in problems:
        own = found[problem.name] = []
        for trial in (each for each in ranked if each.search.model == problem.name):
            given = {n: v for n, v in trial.params.items() if n in problem.space.dimensions}
            with suppress(InputError):
                candidate = problem.space.completed(given, problem.defaults)
                own += [candidate] if given and candidate not in own else []
            if len(own) == most:
                break
    if not any(found.values()):
        raise InputError(f"'start': no finished trial of {location} is in this job's space.")
    return found
