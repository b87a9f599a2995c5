"""The subsets of a dataset's columns that `auto` chooses among."""

from faultsearch.models import pairs
from faultsearch.models.model import DataFacts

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


def feature_subsets(data: DataFacts) -> tuple[dict[str, list[int]], int]:
    """Each subset's places in the input, the default first; and how many columns are paired."""
    everything, count = list(range(data.width)), len(data.numbers)
    if not data.is_table:
        return _of_recordings(data.numbers), 0
    if 2 <= count <= pairs.MOST_NUMBERS and data.rows <= pairs.MOST_ROWS:
        with_pairs = list(range(data.width + pairs.added_columns(count)))
        return {"all": everything, "pairs": with_pairs}, count
    return {"all": everything}, 0


def _of_recordings(names: list[str]) -> dict[str, list[int]]:
    from faultsearch.features import sets_of_columns  # imports SciPy

    sets = list(sets_of_columns(names).values())
    subsets: dict[str, list[int]] = {}
    for name in PREFERRED:
        wanted = set(sets) - {"bearing_halves"} if name == "all" else set(name.split("+"))
        places = [place for place, own in enumerate(sets) if own in wanted]
        if places and wanted <= set(sets) and places not in subsets.values():
            subsets[name] = places
    return subsets
