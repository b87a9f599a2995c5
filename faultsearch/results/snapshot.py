"""A run at one moment. It keeps what several tables and figures need, so that it is made once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from faultsearch.errors import InputError, suggest
from faultsearch.optimizers.space import Params
from faultsearch.search.history import History
from faultsearch.search.manifest import RunManifest
from faultsearch.search.packs import digest
from faultsearch.search.records import SearchId, Trial, best_of, rank
from faultsearch.storage import Folder

if TYPE_CHECKING:
    from faultsearch.results.contents import Contents

SEARCH = list(SearchId._fields)
MOST_LEADERS = 16


def name_of(model: str, optimizer: str) -> str:
    return f"{model} ({optimizer})"


@dataclass(frozen=True)
class Winner:
    """What a search has ended on: its final fit if it has one, and else its best trial."""

    fit: Trial

    @property
    def search(self) -> SearchId:
        return self.fit.search

    @property
    def name(self) -> str:
        return name_of(self.search.model, self.search.optimizer)

    @property
    def members(self) -> list[tuple[float, Params]]:
        """The weight and the parameters of each candidate in it, from the largest weight down."""
        return [(1.0, self.fit.params)]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """As it is, it serves a task that has only trials. One with more subclasses it."""

    name: str
    folder: Folder
    manifest: RunManifest
    history: History
    contents: "Contents"
    model: str | None = None
    optimizer: str | None = None

    def only(self, model: str | None, optimizer: str | None) -> Self:
        """The same, with only the searches of this model or optimizer."""
        for field, wanted in (("model", model), ("optimizer", optimizer)):
            known = [getattr(search, field) for search in self.history.planned]
            if wanted and wanted not in known:
                raise InputError(f"{self.name} has no {field} '{wanted}'. {suggest(wanted, known)}")
        return replace(self, model=model, optimizer=optimizer)

    def table(self, name: str) -> pd.DataFrame:
        return {**self.contents.tables, **self.contents.analyses}[name](self)

    @cached_property
    def searches(self) -> list[SearchId]:
        return [
            search
            for search in self.history.planned
            if self.model in (None, search.model) and self.optimizer in (None, search.optimizer)
        ]

    @cached_property
    def seeds(self) -> int:
        return len({search.seed for search in self.searches})

    def trials_of(self, search: SearchId) -> list[Trial]:
        return [trial for _, trial in sorted(self.history.trials.get(search, {}).items())]

    @cached_property
    def every_trial(self) -> list[Trial]:
        return [trial for search in self.searches for trial in self.trials_of(search)]

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self.table("trials")

    @cached_property
    def winners(self) -> Sequence[Winner]:
        """In the comparison's order, so the first is the run's result."""
        bests = filter(None, (best_of(self.trials_of(search)) for search in self.searches))
        return [Winner(best) for best in sorted(bests, key=lambda best: rank(best)[0])]

    @cached_property
    def best_seeds(self) -> Sequence[Winner]:
        """For each model and optimizer, the seed with the lowest loss."""
        firsts: dict[str, Winner] = {}
        for winner in self.winners:
            firsts.setdefault(winner.name, winner)
        return list(firsts.values())

    @property
    def leaders(self) -> Sequence[Winner]:
        """As many of the best seeds as can be shown one by one."""
        return self.best_seeds[:MOST_LEADERS]

    @property
    def loss_name(self) -> str:
        """What the loss is, or its negative if `sign` is -1."""
        return "loss"

    @property
    def sign(self) -> int:
        return 1

    @property
    def metrics(self) -> Mapping[str, bool]:
        """What searches can be compared by, the usual one first, and whether higher is better."""
        return {self.loss_name: self.sign < 0, "best_loss": False}

    def scores(self, metric: str) -> Iterator[dict[str, Any]]:
        """Each search's identity and `metrics`. Only those of one `split` can be compared."""
        for winner in self.winners:
            loss = winner.fit.outcome.loss or 0.0
            found = {self.loss_name: self.sign * loss, "best_loss": loss}
            yield winner.search._asdict() | found

    def split_name(self, metric: str) -> str:
        """The same for two runs only if their values of this metric can be compared."""
        return f"{self.loss_name}/{digest(self.manifest.code)[:8]}"

    @property
    def subtitle(self) -> str:
        return ""

    @property
    def provenance(self) -> str:
        """What the report says of the run's inputs."""
        return ""

    @property
    def is_repeatable(self) -> bool:
        """Whether its job.yaml is all that it takes to run it again."""
        return True

    def warnings(self) -> list[str]:
        end = self.history.end
        if end and end.state == "finished":
            return self._time_up()
        cause = f" {end.error}" if end and end.error else ""
        state = f"The run {end.state}" if end else "The run is unfinished"
        return [f"{state}: these are its results so far.{cause}"]

    def overview(self) -> tuple[str, pd.DataFrame]:
        """Its rows in a report of several runs, with what they were measured on."""
        return f"The best {self.loss_name} of each search.", self.table("summary")

    def closing_words(self) -> str:
        """What the command says under the comparison."""
        best = [f"The best: {describe(each.fit.params)}" for each in self.winners[:1]]
        return "\n".join(best + self._time_up())

    def _time_up(self) -> list[str]:
        if not self.winners or (fit := self.winners[0].fit).outcome.status != "paused":
            return []
        return [
            f"The time ran out with the best trial paused after {fit.steps} steps. "
            "With more time it trains on."
        ]

    def read(self, file: str, columns: Sequence[str]) -> pd.DataFrame:
        """Those of the columns that one of the run's Parquet files has."""
        if (content := self.folder.read(file)) is None:
            raise InputError(f"{self.folder}/{file} is missing.")
        stored = pq.ParquetFile(pa.BufferReader(content))
        present = [name for name in columns if name in stored.schema_arrow.names]
        return stored.read(present).to_pandas()


def describe(params: Params) -> str:
    return ", ".join(
        f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in params.items()
    )
