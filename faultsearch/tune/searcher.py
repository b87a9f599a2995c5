"""The one Searcher: maps Tune's trials to the packs of one search or of many."""

import sys
from abc import ABC, abstractmethod
from typing import Any

from ray.tune.search import Searcher

from faultsearch.search.packs import Pack, PackSource
from faultsearch.tune.controller import calling_controller

Result = dict[str, Any]


class PackSearcher(Searcher, ABC):
    """A subclass says how a pack is written as a config, and what a trial's end means for it."""

    def __init__(self, metric: str | None = None, mode: str | None = None) -> None:
        super().__init__(metric, mode)
        self._most_at_once = sys.maxsize
        self._out: dict[str, Pack] = {}
        self._ended: list[tuple[str, Pack, Result | None]] = []

    @property
    @abstractmethod
    def source(self) -> PackSource: ...

    @abstractmethod
    def config_of(self, pack: Pack) -> dict[str, Any]: ...

    @abstractmethod
    def conclude(self, trial_id: str, pack: Pack, result: Result | None) -> None:
        """Settles a pack or puts it back. `result` is None if its trial ended in an error."""

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        self._most_at_once = max_concurrent
        return True

    def suggest(self, trial_id: str) -> Any:
        # Results are taken here, since Tune blames the trial for what `on_trial_complete` raises.
        while self._ended:
            self.conclude(*self._ended.pop(0))
        width = min(self.source.width, self._most_at_once)
        room = width
        if controller := calling_controller():
            room = controller.make_room_for(width)
            # A failed reset, or a restore that drops trials, ends one without a word to us.
            for lost in self._out.keys() - controller.unfinished_ids():
                self.source.put_back(self._out.pop(lost))
        if not width:
            return Searcher.FINISHED
        if len(self._out) >= room or (pack := self.source.take()) is None:
            return None
        self._out[trial_id] = pack
        return self.config_of(pack)

    def on_trial_complete(
        self, trial_id: str, result: Result | None = None, error: bool = False
    ) -> None:
        if pack := self._out.pop(trial_id, None):
            self._ended.append((trial_id, pack, None if error else result or {}))
