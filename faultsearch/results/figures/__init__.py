"""A run's figures. A new one is a function from a `Snapshot` to a `Chart`, and a line here."""

from collections.abc import Callable

from faultsearch.results.analysis.snapshot import Snapshot
from faultsearch.results.figures import of_models, of_searches
from faultsearch.results.figures.charts import Chart

FIGURES: dict[str, Callable[[Snapshot], Chart]] = {
    figure.__name__: figure
    for figure in (
        of_searches.scores,
        of_searches.weighted_scores,
        of_searches.convergence,
        of_searches.convergence_by_time,
        of_searches.diversity,
        of_searches.parameter_importance,
        of_searches.hyperparameters,
        of_searches.features,
        of_searches.costs,
        of_models.learning_curves,
        of_models.confusion,
        of_models.roc,
        of_models.precision_recall,
        of_models.tsne,
    )
}
