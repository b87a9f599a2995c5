"""Drives the engine by hand: a plan on made-up workers, with a journal in memory."""

import random
import time

from faultsearch import Float, Int
from faultsearch.optimizers.space import Space
from faultsearch.search.history import History
from faultsearch.search.plan import Plan
from faultsearch.search.problem import Problem
from faultsearch.search.records import Curve, Ended, Outcome, Started, Trial
from faultsearch.specs.job import Job

SPACE = {"units": Int(1, 9), "x": Float(0, 1)}


def problem(name="m", space=SPACE, **options):
    usual = {"stops_early": True, "work": lambda params: params["units"] / 20}
    return Problem(name, Space(space), **usual | options)


def learning(params, pack):
    """Each epoch halves the distance to the final loss, from a start that misleads a little."""
    if params["units"] == 3:
        return Outcome(status="diverged")
    curve = [abs(params.get("x", 0) - 0.4) + params["units"] / 20 / 2**epoch for epoch in range(4)]
    missed = [epoch for epoch, cutoff in enumerate(pack.cutoffs) if curve[epoch] > cutoff]
    curve = curve[: missed[0] + 1] if missed else curve
    status = "pruned" if missed else "ok"
    return Outcome(
        status=status, loss=curve[-1], epochs=len(curve), curves=[Curve(validation=curve)]
    )


RUNGS = (2, 4, 9)


def climbing(candidate):
    """Like `learning`, up to a rung. Some fail on the way, and some converge before the last."""
    units, steps = candidate.params["units"], candidate.steps
    if units == 3 and steps > 2:
        return Outcome(status="diverged")
    curve = [abs(candidate.params["x"] - 0.4) + units / 20 / 2**epoch for epoch in range(steps)]
    is_complete = steps == RUNGS[-1] or (units == 1 and steps > 2)
    return Outcome(
        status="ok" if is_complete else "paused",
        loss=curve[-1],
        epochs=steps,
        curves=[Curve(validation=curve)],
        checkpoint_steps=steps,
    )


class Bench:
    """One run. `evaluated` has every candidate that a worker was handed, with its pack."""

    def __init__(self):
        self.records, self.evaluated = [], []

    def plan(self, problems=None, retry=False, **values):
        values = {"optimizers": ["rbso-mrfo"], "population": 6, "trials": 40} | values
        job = Job(task="toy", name="j", **values)
        plan = Plan(job, problems or [problem()], self.history, time.time(), retry)
        budget = {"trials": job.trials, "generations": job.generations, "time_limit": job.time}
        known = {"planned": [*plan.planned.items()], "restarts": [*plan.restarts.items()]}
        self.records.append(Started(time=time.time(), driver="", libraries={}, **budget, **known))
        plan.listeners.append(self.records.extend)
        return plan

    def run(self, problems=None, workers=1, packs=10_000, outcome=learning, **values):
        """Is killed after so many packs. The workers finish in a random order."""
        plan, rng, running = self.plan(problems, **values), random.Random(packs), []
        while packs:
            while len(running) < workers and (pack := plan.take()):
                running.append(pack)
            if not running:
                assert not plan.width
                self.records.append(Ended(time=time.time(), state="finished"))
                break
            pack, packs = running.pop(rng.randrange(len(running))), packs - 1
            self.evaluated += [(pack, each) for each in pack.candidates]
            found = [climbing(c) if c.steps else outcome(c.params, pack) for c in pack.candidates]
            plan.settle(pack, found)
        return plan

    @property
    def history(self):
        return History(self.records)

    @property
    def trials(self):
        """In order, and without what may depend on which search came first."""
        found = (trial for each in self.history.trials.values() for trial in each.values())
        ordered = sorted(found, key=lambda trial: (trial.search, trial.number))
        return [Trial(**dict(trial) | {"shared_from": None}) for trial in ordered]
