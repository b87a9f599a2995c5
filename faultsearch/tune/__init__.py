"""The executor on Ray Tune. The only importer of Ray, which it imports when first used."""

from typing import TYPE_CHECKING, Any

from faultsearch.importing import imported

if TYPE_CHECKING:
    from faultsearch.tune.cluster import connect
    from faultsearch.tune.population_search import PopulationSearch
    from faultsearch.tune.private.keep_warm import KeepWarm

__all__ = ["KeepWarm", "PopulationSearch", "connect"]
_HOMES = {
    "KeepWarm": "private.keep_warm",
    "PopulationSearch": "population_search",
    "connect": "cluster",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return imported(f"{__name__}.{_HOMES[name]}:{name}")
