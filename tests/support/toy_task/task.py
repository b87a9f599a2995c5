from functools import partial

from faultsearch import Float
from faultsearch.optimizers.space import Space
from faultsearch.search.problem import Problem
from faultsearch.search.records import Outcome
from faultsearch.search.worker import Worker
from faultsearch.specs.job import Job
from faultsearch.tasks.task import Task


class GuessJob(Job):
    target: float


class GuessWorker(Worker):
    def __init__(self, job, has_gpu):
        self.target = job.target

    def evaluate(self, pack):
        miss = pack.candidates[0].params["guess"] - self.target
        return [Outcome(status="ok", loss=abs(miss), values={"miss": miss})]


class GuessTask(Task):
    job_type = GuessJob

    def problems(self, manifest):
        return [Problem("guesser", Space({"guess": Float(0, 10)}))]

    def worker_starter(self, run):
        return partial(GuessWorker, self.job)


TASK = GuessTask
