"""The columns that a model learns from, and how they become numbers."""

import re
from itertools import accumulate, pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

MOST_CATEGORIES = 32
TRUTHS = dict.fromkeys(["true", "yes", "on"], "1") | dict.fromkeys(["false", "no", "off"], "0")


def category_of(text: "pd.Series[str]") -> "pd.Series[str]":
    return text.fillna("").astype("str").str.strip().str.lower()


def spelled_as(values: "pd.Series[str]", known: list[str]) -> "pd.Series[str]":
    """Respells categories as they were in training: 1 for True, say, or 2.0 for 2."""
    spelled = {_meaning(each): each for each in known}
    others = (each for each in values.unique() if each not in known)
    return values.replace({v: spelled[m] for v in others if (m := _meaning(v)) in spelled})


def _meaning(category: str) -> str:
    return TRUTHS.get(category.lower()) or re.sub(r"^(-?\d+)[.,]0*$", r"\1", category)


class Columns(BaseModel):
    """A model's input columns. Text is one-hot encoded, and an unknown category is all zeros."""

    numbers: list[str]
    categories: dict[str, list[str]] = {}

    @classmethod
    def of(cls, training_rows: pd.DataFrame, texts: list[str]) -> "Columns":
        common = {
            name: category_of(training_rows[name]).value_counts().index[:MOST_CATEGORIES]
            for name in training_rows.columns
            if name in texts
        }
        return cls(
            numbers=[name for name in training_rows.columns if name not in texts],
            categories={name: sorted(values) for name, values in common.items()},
        )

    @property
    def names(self) -> list[str]:
        return [*self.numbers, *self.categories]

    @property
    def width(self) -> int:
        return len(self.numbers) + sum(map(len, self.categories.values()))

    @property
    def places(self) -> dict[str, list[int]]:
        """Where each column is in an encoded row."""
        widths = [1] * len(self.numbers) + [len(each) for each in self.categories.values()]
        spans = pairwise(accumulate(widths, initial=0))
        return {name: list(range(*span)) for name, span in zip(self.names, spans, strict=True)}

    def category(self, rows: pd.DataFrame, name: str) -> "pd.Series[str]":
        return spelled_as(category_of(rows[name]), self.categories[name])

    def encode(self, rows: pd.DataFrame) -> NDArray[np.float64]:
        flags = [
            pd.Index(values).get_indexer(pd.Index(self.category(rows, name)))[:, None]
            == np.arange(len(values))
            for name, values in self.categories.items()
        ]
        return np.hstack([rows[self.numbers].to_numpy(float, na_value=np.nan), *flags])
