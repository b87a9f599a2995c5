"""What a journal's records add up to."""

from collections import defaultdict
from collections.abc import Sequence

from faultsearch.optimizers import Budget
from faultsearch.search.records import UNTUNED, Ended, Record, SearchId, Started, Trial
from faultsearch.search.search import best_of


class History:
    def __init__(self, records: Sequence[Record]) -> None:
        self.trials: dict[SearchId, list[Trial]] = defaultdict(list)
        self.starts: list[Started] = []
        self.end: Ended | None = None
        self._finals: dict[tuple[SearchId, int], Trial] = {}
        self.seconds_spent = _seconds_spent(records)
        for record in records:
            if isinstance(record, Started):
                self.starts.append(record)
                self.end = None
            elif isinstance(record, Ended):
                self.end = record
            elif record.final:
                self._finals[record.search, record.number] = record
            else:
                self.trials[record.search].append(record)

    @property
    def budgets(self) -> list[Budget]:
        """The first budget, and each extension of it."""
        return list(dict.fromkeys(each.budget for each in self.starts))

    @property
    def planned(self) -> dict[SearchId, int]:
        """Every search and baseline, with the most trials that it is to have."""
        return dict(self.starts[-1].planned) if self.starts else {}

    def final(self, search: SearchId) -> Trial | None:
        """The final fit of what is now the search's winner. An extension can outdate one."""
        if search.optimizer == UNTUNED:
            return self._finals.get((search, 0))
        winner = best_of(self.trials.get(search, []))
        return self.final_of(search, winner.number) if winner else None

    def final_of(self, search: SearchId, number: int) -> Trial | None:
        return self._finals.get((search, number))


def _seconds_spent(records: Sequence[Record]) -> float:
    """From each driver's start to the last that it recorded."""
    spent = latest = 0.0
    for record in records:
        if isinstance(record, Started):
            latest = record.time
            continue
        now = record.time if isinstance(record, Ended) else record.outcome.ended or latest
        spent += max(0, now - latest)
        latest = max(now, latest)
    return spent
