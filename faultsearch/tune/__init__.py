"""The only importer of Ray."""

from faultsearch.tune.cluster import connect
from faultsearch.tune.population_search import PopulationSearch

__all__ = ["PopulationSearch", "connect"]
