"""The sets of a dataset's columns that `auto` chooses among."""

from typing import NamedTuple

from faultsearch.data.columns import Columns
from faultsearch.data.dataset import DatasetManifest
from faultsearch.serving import pairs

# Of recordings, by how well they carry over to another machine. General features mostly tell one
# bearing from another, and a model that has them leans on them.
PREFERRED = (
    "bearing",
    "bearing+shaft",
    "impacts+shaft",
    "impacts",
    "all",
    "bearing_halves",
    "general",
)


class Views(NamedTuple):
    """Each set's places in a model's input, the default first; and how many columns are paired."""

    places: dict[str, list[int]]
    paired: int = 0


def views_of(dataset: DatasetManifest, columns: Columns) -> Views:
    everything, count = list(range(columns.width)), len(columns.numbers)
    if dataset.windows:
        return Views(_of_recordings(columns))
    if 2 <= count <= pairs.MOST_NUMBERS and dataset.rows <= pairs.MOST_ROWS:
        with_pairs = list(range(columns.width + count * (count - 1)))
        return Views({"all": everything, "pairs": with_pairs}, count)
    return Views({"all": everything})


def _of_recordings(columns: Columns) -> dict[str, list[int]]:
    from faultsearch.features import sets_of_columns  # imports SciPy

    sets = list(sets_of_columns(columns.numbers).values())
    views: dict[str, list[int]] = {}
    for name in PREFERRED:
        wanted = set(sets) - {"bearing_halves"} if name == "all" else set(name.split("+"))
        places = [place for place, own in enumerate(sets) if own in wanted]
        if places and wanted <= set(sets) and places not in views.values():
            views[name] = places
    return views
