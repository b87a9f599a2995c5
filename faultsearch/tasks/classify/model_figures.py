"""Figures with a panel for each trained model."""

from collections.abc import Callable, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from faultsearch.arrays import Array
from faultsearch.results.figures.charts import PALETTE, Chart, Lines, Matrix, Series, colours
from faultsearch.results.figures.of_searches import which_winners
from faultsearch.tasks.classify.snapshot import ClassifySnapshot, Trained

MOST_IN_A_MATRIX, MOST_EMBEDDED, FEWEST_EMBEDDED_ROWS = 12, 6, 4
OTHERS = "(all others)"
STEPS_ALONG_A_CURVE = 150


def confusion(snapshot: ClassifySnapshot) -> Chart:
    names, panels = snapshot.manifest.dataset.classes, []
    kept, said = _weakest(snapshot, MOST_IN_A_MATRIX)
    for winner in snapshot.leaders:
        counts = np.array(winner.scored.confusion)
        if said:
            groups = np.eye(len(kept) + 1, dtype=int)[np.full(len(names), -1)]
            groups[kept] = np.eye(len(kept), len(kept) + 1)
            panels.append(
                Matrix(winner.name, [*(names[n] for n in kept), OTHERS], groups.T @ counts @ groups)
            )
        else:
            panels.append(Matrix(winner.name, names, counts))
    caption = (
        f"Test rows by true class, down, and by prediction, across.{said}{which_winners(snapshot)}"
    )
    return Chart("Confusion matrices", f"{caption} {snapshot.scope}", panels)


def roc(snapshot: ClassifySnapshot) -> Chart:
    def curve(hits: Array, alarms: Array) -> tuple[Array, Array]:
        return np.r_[0, alarms / alarms[-1]], np.r_[0, hits / hits[-1]]

    return _by_threshold(snapshot, "ROC curves", "False positive rate", "True positive rate", curve)


def precision_recall(snapshot: ClassifySnapshot) -> Chart:
    def curve(hits: Array, alarms: Array) -> tuple[Array, Array]:
        precision = hits / (hits + alarms)
        return np.r_[0, hits / hits[-1]], np.r_[precision[0], precision]

    return _by_threshold(snapshot, "Precision and recall", "Recall", "Precision", curve)


def _by_threshold(
    snapshot: ClassifySnapshot,
    title: str,
    x_label: str,
    y_label: str,
    curve: Callable[[Array, Array], tuple[Array, Array]],
) -> Chart:
    kept, said = _weakest(snapshot, len(PALETTE))
    names, panels = [snapshot.manifest.dataset.classes[number] for number in kept], []
    for winner in snapshot.leaders:
        rows = snapshot.read(winner.scored.predictions, ["label", *(f"p_{name}" for name in names)])
        lines = []
        for name in names:
            if 0 < (own := (rows["label"] == name).to_numpy()).sum() < len(own):
                found = curve(*_counts_above(rows[f"p_{name}"].to_numpy(), own))
                lines.append(Series(name, *_thinned(*found)))
        if lines:
            name = f"{winner.name}: AUROC {winner.scored.metrics['auroc']:.3f}"
            panels.append(Lines(name, x_label, y_label, lines))
    caption = f"Each class against the rest.{said}{which_winners(snapshot)} {snapshot.scope}"
    return Chart(title, caption, panels, colours(names))


def _counts_above(scores: Array, own: Array) -> tuple[Array, Array]:
    """From the highest score down: how many rows of the class, and of others, reach it."""
    ordered = np.sort(-scores)
    last = np.flatnonzero(np.diff(ordered, append=np.inf))
    hits = np.searchsorted(np.sort(-scores[own]), ordered[last], "right")
    return hits, last + 1 - hits


def _thinned(x: Array, y: Array) -> tuple[Array, Array]:
    """Keeps a point for each cell of a fine grid, and only the ends of a straight run."""
    cells = (x * STEPS_ALONG_A_CURVE).round() + 1j * (y * STEPS_ALONG_A_CURVE).round()
    kept = np.r_[True, cells[1:-1] != cells[:-2], True]
    x, y = x[kept], y[kept]
    straight = ((x[2:] == x[:-2]) & (x[1:-1] == x[2:])) | ((y[2:] == y[:-2]) & (y[1:-1] == y[2:]))
    corners = np.r_[True, ~straight, True]
    return x[corners], y[corners]


def tsne(snapshot: ClassifySnapshot) -> Chart:
    kept, said = _weakest(snapshot, len(PALETTE))
    names = [snapshot.manifest.dataset.classes[number] for number in kept]
    firsts: dict[str, Trained] = {}
    for winner in snapshot.winners:
        if winner.scored.embedding:
            firsts.setdefault(winner.search.model, winner)
    panels = []
    for winner in list(firsts.values())[:MOST_EMBEDDED]:
        rows = snapshot.read(winner.scored.embedding or "", ["label", "embedding"])
        rows = rows[rows["label"].isin(names)]
        if len(rows) >= FEWEST_EMBEDDED_ROWS:
            places = _embedded(list(rows["embedding"]))
            dots = [Series(name, *places[rows["label"] == name].T) for name in names]
            panels.append(Lines(winner.name, "", "", [d for d in dots if len(d.x)], dots=True))
    caption = (
        f"What each model's best network feeds its last layer, for a sample of test rows.{said}"
    )
    return Chart("t-SNE", f"{caption} {snapshot.scope}", panels, colours(names))


def _embedded(vectors: Sequence[Array]) -> Array:
    from sklearn.manifold import TSNE  # slow to import

    x = np.stack(vectors)
    # A start from the principal components needs two of them.
    start = "pca" if (np.ptp(x, axis=0) > 0).sum() > 1 else "random"
    x = np.pad(x, ((0, 0), (0, 1 if x.shape[1] == 1 else 0)))
    perplexity = min(30, (len(x) - 1) / 3)
    method = TSNE(perplexity=perplexity, init=start, max_iter=500, random_state=0)
    with threadpool_limits(1):  # beside a search, its threads mostly wait for each other
        return method.fit_transform(x)


def _weakest(snapshot: ClassifySnapshot, most: int) -> tuple[Array, str]:
    """The numbers of the classes to show, and a sentence if that is not all of them."""
    count = len(snapshot.manifest.dataset.classes)
    if count <= most or not snapshot.winners:
        return np.arange(count), ""
    counts = snapshot.counts[snapshot.winners[0].search]
    kept = np.sort(np.lexsort((counts.by_class()["f1"], counts.support == 0))[:most])
    return kept, f" Of {count:,} classes, the {most} with the first model's lowest F1."
