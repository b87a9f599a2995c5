"""The sets of a dataset's columns that `auto` chooses among."""

from faultsearch.data.columns import Columns
from faultsearch.data.dataset import DatasetManifest
from faultsearch.serving import pairs


def views_of(dataset: DatasetManifest, columns: Columns) -> tuple[dict[str, list[int]], int]:
    """Each set's places in a model's input, the default first; and how many columns are paired."""
    views, count = {"all": list(range(columns.width))}, len(columns.numbers)
    if not dataset.windows and 2 <= count <= pairs.MOST_NUMBERS and dataset.rows <= pairs.MOST_ROWS:
        return views | {"pairs": list(range(columns.width + count * (count - 1)))}, count
    return views, 0
