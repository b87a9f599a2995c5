"""Compares models, optimizers or runs over seeds: mean and spread, ranks, and paired tests."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from faultsearch.errors import InputError, suggest
from faultsearch.results.snapshot import SEARCH, Snapshot
from faultsearch.results.statistics import holm, mean_and_spread, paired_t, wilcoxon

CONTENDERS, TESTS = ("run", "model", "optimizer"), ("t", "wilcoxon")


class PairedComparison:
    """`by` names the contenders. They meet in blocks: each seed, and whatever `by` leaves out.

    Runs meet only if they have the same data and split, unless `pool` makes those blocks too.
    """

    def __init__(
        self,
        snapshots: Sequence[Snapshot],
        metric: str | None = None,
        by: str | Sequence[str] = (),
        test: str = "t",
        pool: bool = False,
    ) -> None:
        self._several, self._pool, self._test = len(snapshots) > 1, pool, test
        named = ",".join([by] if isinstance(by, str) else by).replace(",", " ").split()
        usual = CONTENDERS if self._several and not pool else CONTENDERS[1:]
        self._by = list(dict.fromkeys(named or usual))
        self._blocks = [name for name in ("split", *SEARCH) if name not in self._by]
        self._metrics = {name: up for each in snapshots for name, up in each.metrics.items()}
        self._asked, self._metric = metric, metric or next(iter(self._metrics))
        checks = [("metric", self._metric, list(self._metrics)), ("test", test, TESTS)]
        for kind, name, known in checks + [("'by'", each, CONTENDERS) for each in self._by]:
            if name not in known:
                raise InputError(f"'{name}' is no {kind} of a comparison. {suggest(name, known)}")
        columns = ["run", "split", *SEARCH, "level", "simulated", *self._metrics]
        rows = [row for snapshot in snapshots for row in self._rows(snapshot)]
        self._results = pd.DataFrame(rows, columns=columns).astype(
            dict.fromkeys(self._metrics, float)
        )

    def scores(self) -> pd.DataFrame:
        """Each metric's mean and standard deviation."""
        present = [name for name in self._metrics if self._results[name].notna().any()]
        metrics = [self._asked] if self._asked else present
        return self._joined(
            (mean_and_spread(self._cells(each, metrics), self._by, metrics), each)
            for each in self._groups()
        )

    def ranks(self) -> pd.DataFrame:
        """Mean ranks, from 1 for the best, over the blocks that all contenders are in."""
        return self._joined((self._ranks(self._grid(each)), each) for each in self._groups())

    def pairs(self) -> pd.DataFrame:
        """Each two contenders, the better first, over the blocks that they share."""
        return self._joined((self._pairs(self._grid(each)), each) for each in self._groups())

    def _ranks(self, grid: pd.DataFrame) -> pd.DataFrame:
        grid = grid.dropna(thresh=min(2, grid.shape[1])).dropna(axis=1, how="all").dropna()
        ranks = (self._sign * grid).rank(axis=1, ascending=False)
        firsts = ranks.eq(ranks.min(axis=1), axis=0).sum()
        found = {"blocks": len(grid), "mean_rank": ranks.mean(), "firsts": firsts}
        found |= {f"{self._metric}_mean": grid.mean(), f"{self._metric}_std": grid.std()}
        table = pd.DataFrame(found).sort_values("mean_rank", kind="stable")
        return table.dropna(subset="mean_rank").reset_index()

    def _pairs(self, grid: pd.DataFrame) -> pd.DataFrame:
        names = [" ".join(each) for each in grid.columns.to_frame().itertuples(index=False)]
        rows = []
        for (first, a), (second, b) in combinations(zip(names, grid.to_numpy().T, strict=True), 2):
            # Rounded, so that equal differences tie.
            if not len(differences := (a - b)[~np.isnan(a - b)].round(12)):
                continue
            if self._sign * differences.mean() < 0:
                first, second, differences = second, first, 0 - differences
            p, reach = paired_t(differences)
            mean, gains = differences.mean(), self._sign * differences
            rows.append(
                (first, second, self._metric, len(gains), (gains > 0).sum(), (gains < 0).sum())
                + (mean, mean - reach, mean + reach, self._test)
                + (p if self._test == "t" else wilcoxon(differences),)
            )
        about = ["first", "second", "metric", "blocks", "wins", "defeats"]
        found = ["difference", "difference_low", "difference_high", "test", "p"]
        table = pd.DataFrame(rows, columns=about + found)
        return table.assign(holm_p=holm(table["p"].to_numpy(float)))

    @property
    def _sign(self) -> int:
        return 1 if self._metrics[self._metric] else -1

    def _rows(self, snapshot: Snapshot) -> Iterator[dict[str, Any]]:
        split = snapshot.split_name(self._metric) if self._several else ""
        for row in snapshot.scores(self._metric):
            yield row | {"run": snapshot.name, "split": split}

    def _groups(self) -> list[pd.DataFrame]:
        if self._pool or self._results.empty:
            return [self._results]
        return [each for _, each in self._results.groupby("split", sort=False)]

    def _cells(self, results: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
        """A row per block and contender. Runs that repeat one, such as the baseline, count once."""
        cells = results.dropna(subset=metrics, how="all")
        return cells.groupby(self._blocks + self._by, sort=False)[metrics].mean().reset_index()

    def _grid(self, results: pd.DataFrame) -> pd.DataFrame:
        cells = self._cells(results, [self._metric])
        return cells.pivot_table(self._metric, self._blocks, self._by, sort=False)

    def _joined(self, parts: Iterator[tuple[pd.DataFrame, pd.DataFrame]]) -> pd.DataFrame:
        """Each table with what its results were measured on."""
        tables = []
        for table, results in parts:
            splits = results["split"].unique()
            if self._several:
                table.insert(0, "split", splits[0] if len(splits) == 1 else f"{len(splits)} pooled")
            if len(levels := results["level"].dropna().unique()):
                table["level"] = "; or ".join(levels)
            if results["simulated"].notna().any():
                table["simulated"] = bool(results["simulated"].dropna().any())
            tables.append(table)
        return pd.concat(tables, ignore_index=True)
