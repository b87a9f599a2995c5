"""What each trial of a job asks of the cluster, and how long it waits for that."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

import ray

from faultsearch.errors import FaultsearchError, InputError
from faultsearch.specs.job import Job, trials_per_gpu

log = logging.getLogger(__name__)
SECONDS_BEFORE_REPORT = 10
SECONDS_BETWEEN_REPORTS = 60


@dataclass(frozen=True)
class Demand:
    """One shape for every trial of a job, so that any warm worker can take any pack."""

    cpus: int
    gpus: float

    @classmethod
    def of(cls, job: Job, can_use_gpu: Callable[[], bool]) -> "Demand":
        """A job that does not say takes a GPU if the cluster has one that it can use."""
        gpus = job.gpus_per_trial
        if gpus is None:
            gpus = float(bool(ray.cluster_resources().get("GPU")) and can_use_gpu())
        return cls(job.cpus, gpus)

    def __str__(self) -> str:
        return f"{self.cpus} CPU" + (f" and {self.gpus:g} GPU" if self.gpus else "")

    def capacity(self) -> int:
        """How many trials the live nodes can hold."""
        total = 0
        for node in ray.nodes():
            has = node["Resources"] if node["Alive"] else {}
            by_cpu = int(has.get("CPU", 0) // self.cpus)
            by_gpu = (
                int(has.get("GPU", 0) * trials_per_gpu(self.gpus) + 1e-9) if self.gpus else by_cpu
            )
            total += min(by_cpu, by_gpu)
        return total

    def capacity_of_this_machine(self) -> int:
        if capacity := self.capacity():
            return capacity
        raise InputError(
            f"Each trial asks for {self}, which this machine does not have. "
            "Ask for fewer in the job, or run it on a cluster."
        )


class ResourceWait:
    """Reports a job none of whose trials can start, and ends it at its `resource_timeout`."""

    def __init__(self, demand: Demand, seconds: float) -> None:
        self._demand, self._seconds = demand, seconds
        self.reset()

    def reset(self) -> None:
        self._since = time.monotonic()
        self._next_report = min(SECONDS_BEFORE_REPORT, self._seconds / 2)

    def check(self) -> None:
        waited = time.monotonic() - self._since
        if waited > self._seconds:
            raise FaultsearchError(
                f"No worker with {self._demand} came free within {self._seconds:g} s. Add nodes, "
                "lower 'gpus_per_trial' or raise 'resource_timeout', and run again to resume."
            )
        if waited > self._next_report:
            self._next_report += SECONDS_BETWEEN_REPORTS
            log.info(
                "Waiting for a worker with %s (the cluster has room for %d); giving up in %.0f s.",
                self._demand,
                self._demand.capacity(),
                self._seconds - waited,
            )
