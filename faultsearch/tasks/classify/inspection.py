"""A look at a dataset before any search: its classes, its features and the leakage audit."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from faultsearch.arrays import Array
from faultsearch.data.audit import audit
from faultsearch.data.dataset import Dataset
from faultsearch.data.splitter import Splitter
from faultsearch.formats import printable, render
from faultsearch.specs.split import SplitSpec
from faultsearch.tasks.classify.tables import audit_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BARS = " ▁▂▃▄▅▆▇█"
BINS, BAR_WIDTH = 16, 24
FEATURES_PLOTTED, CLASSES_PLOTTED = 6, 12


@dataclass(frozen=True, repr=False)
class Inspection:
    """The statistics and the plots are of training rows, so looking spoils no test score."""

    summary: str
    classes: pd.DataFrame
    statistics: pd.DataFrame
    by_class: pd.DataFrame
    audit: pd.DataFrame
    _rows: pd.DataFrame
    _labels: "pd.Series[str]"
    _windows: dict[str, Array]
    _rate: float

    @classmethod
    def of(cls, dataset: Dataset, spec: SplitSpec) -> "Inspection":
        facts, splitter = dataset.manifest, Splitter.of(dataset)
        index, split = splitter.index, splitter.split(spec)
        columns, findings = audit(dataset, splitter, split)
        rows, labels = (
            dataset.features()[columns.names].iloc[split.seen],
            index["label"].iloc[split.seen],
        )
        classes = (
            index.assign(tested=index.index.isin(split.test))
            .groupby("label")
            .agg(
                rows=("label", "size"),
                recordings=("recording", "nunique"),
                units=("unit", "nunique"),
                test_rows=("tested", "sum"),
            )
        )
        level = splitter.describe(splitter.test_levels(split), facts.unit_name)
        summary = f"{facts.name}{' (simulated)' * facts.simulated}: {facts.rows} rows"
        windows: dict[str, Array] = {}
        if cut := facts.windows:
            summary += f", each a window of {cut.samples} samples at {cut.rate:g} Hz"
            firsts = labels.drop_duplicates().head(CLASSES_PLOTTED).index.to_numpy()
            for own, signals in dataset.windows(firsts):
                windows |= zip(labels[own], signals, strict=True)
        return cls(
            f"{summary}; {len(columns.names)} features. Scores would be {level}.",
            classes.loc[:, classes.any()].reset_index(),
            pd.DataFrame([_describe(name, rows[name], labels) for name in columns.names]),
            _by_class(rows, labels),
            audit_table(findings),
            *(rows, labels, windows, cut.rate if cut else 0),
        )

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        counts = self.classes["rows"]
        bars = ["█" * max(1, round(BAR_WIDTH * count / counts.max())) for count in counts]
        yield printable(self.summary) + "\n"
        yield render(self.classes.assign(plot=bars))
        yield render(self.statistics)
        telling = self.by_class[self.by_class["feature"].isin(self._telling_features())]
        if len(telling) and len(self.classes) <= CLASSES_PLOTTED:
            yield "By class, for the features that part them best\n" + render(telling)
        yield "Leakage audit" + ": nothing found." * self.audit.empty
        for check, found, action in self.audit.itertuples(index=False):
            line = printable(f"{check}: {found} {action}")
            yield textwrap.fill(line, 100, initial_indent="- ", subsequent_indent="  ")

    def _telling_features(self) -> list[str]:
        ranked = self.statistics.dropna(subset="separation").sort_values("separation")
        return list(ranked["feature"][::-1][:FEATURES_PLOTTED])

    def plot(self) -> "Figure":
        """The classes' sizes, the features that part them best, and a window of each class."""
        import matplotlib
        from matplotlib.figure import Figure

        shown = self.classes.nlargest(CLASSES_PLOTTED, "rows").sort_index()
        names = list(shown["label"])
        features = self._telling_features()
        panels = 1 + len(features) + 3 * bool(self._windows)
        with matplotlib.rc_context({"text.parse_math": False}):
            figure = Figure((13, 3.4 * -(-panels // 3)), layout="constrained")
            axes = (figure.add_subplot(-(-panels // 3), 3, n + 1) for n in range(panels))
            (first := next(axes)).barh(names, shown["rows"])
            first.set_title("Rows")
            for feature in features:
                groups = [self._rows[feature][self._labels == name].dropna() for name in names]
                box = next(axes)
                box.boxplot(groups, orientation="horizontal", tick_labels=names, showfliers=False)
                box.set_title(feature)
            if self._windows:
                wave, spectrum, images = axes
                for place, window in enumerate(self._windows.values()):
                    x = window[0] - window[0].mean()
                    seconds = np.arange(len(x)) / self._rate
                    wave.plot(seconds, place + x / (2 * np.abs(x).max() or 1), linewidth=0.4)
                    spectrum.psd(x, Fs=self._rate, NFFT=min(512, len(x)), linewidth=0.8)
                    place_in_image = (0, seconds[-1], place - 0.47, place + 0.47)
                    image = _log_mel(x, self._rate)
                    images.imshow(image, origin="lower", aspect="auto", extent=place_in_image)
                for each in (wave, images):
                    each.set_yticks(range(len(self._windows)), list(self._windows))
                images.set(title="Its log-Mel image", ylim=(-0.5, len(self._windows) - 0.5))
                wave.set(title="A window, scaled to its peak", xlabel="Seconds")
                spectrum.set(title="Its spectrum, in the same colours", xlabel="Hertz", ylabel="dB")
            figure.draw_without_rendering()  # labels are made now, while they are not formulas
        return figure


def _log_mel(x: Array, rate: float) -> Array:
    from scipy.signal import spectrogram  # slow to import

    from faultsearch.features.filterbanks import mel_filters

    length = min(256, len(x) // 2)
    filters = mel_filters(length // 4, length, rate)
    power = filters[filters.any(axis=1)] @ spectrogram(x, nperseg=length)[2]
    return np.log(power + 1e-12 * power.max() + 1e-300)


def _by_class(rows: pd.DataFrame, labels: "pd.Series[str]") -> pd.DataFrame:
    """A row for each numeric feature and class."""
    groups = rows.select_dtypes("number").astype(float).groupby(labels.to_numpy())
    quartiles = {"q1": 0.25, "median": 0.5, "q3": 0.75}
    found = {"mean": groups.mean(), "std": groups.std()}
    found |= {name: groups.quantile(share) for name, share in quartiles.items()}
    index = pd.MultiIndex.from_product(found["mean"].T.axes, names=["feature", "label"])
    columns = {name: each.to_numpy().ravel("F") for name, each in found.items()}
    return pd.DataFrame(columns, index).reset_index()


def _describe(name: str, values: "pd.Series[float]", labels: "pd.Series[str]") -> dict[str, object]:
    """`separation` is the share of the variance of the ranks that lies between the classes."""
    if not pd.api.types.is_numeric_dtype(values):
        counts = values.value_counts().to_numpy()[:BINS]
        about: dict[str, object] = dict.fromkeys(
            ["mean", "std", "min", "max", "separation"], np.nan
        )
        missing = (values == "").sum()
    else:
        ranks, missing = values.rank(), values.isna().sum()
        between = ranks.groupby(labels).transform("mean")[ranks.notna()].var()
        about = dict(values.agg(["mean", "std", "min", "max"]))
        about["separation"] = round(between / ranks.var(), 3) if ranks.var() > 0 else 0.0
        counts = np.histogram((values - values.min()).dropna(), BINS)[0]
    heights = np.ceil((len(BARS) - 1) * counts / max(counts.max(), 1)).astype(int)
    histogram = "".join(BARS[height] for height in heights)
    return {
        "feature": name,
        "missing": missing,
        "distinct": values.nunique(),
        **about,
        "histogram": histogram,
    }
