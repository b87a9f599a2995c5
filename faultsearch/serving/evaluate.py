"""Scores a model on labelled data, as it is and with noise added."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from faultsearch.data.checks import window_checks
from faultsearch.data.columns import spelled_as
from faultsearch.errors import InputError, listing
from faultsearch.models.model import Array
from faultsearch.serving.bundle import Bundle
from faultsearch.serving.metrics import classification_metrics
from faultsearch.serving.rejection import row_reasons
from faultsearch.serving.samples import Rows, Samples, model_input

MOST_DECIBELS = 200


def evaluate(bundle: Bundle, data: Iterable[Samples], snr: Sequence[float] = ()) -> pd.DataFrame:
    """A row without noise, and one for each signal-to-noise ratio in decibels.

    As in `predict`, an answer may be unknown. It is then neither right, nor a miss, nor an alarm.
    """
    if not all(abs(each) <= MOST_DECIBELS for each in snr):
        raise InputError(f"--snr is in decibels, from -{MOST_DECIBELS} to {MOST_DECIBELS}.")
    facts, levels = bundle.manifest, [np.inf, *snr]
    labels: list[Array] = []
    found: list[list[tuple[Array, Array]]] = [[] for _ in levels]
    for part, samples in enumerate(data):
        assert samples.labels is not None
        names = spelled_as(pd.Series(samples.labels, dtype="str"), facts.classes)
        if unknown := sorted(set(names) - set(facts.classes)):
            raise InputError(
                f"{samples.file or 'The data'} has the labels {listing(unknown)}, and the model "
                f"knows only {listing(facts.classes)}."
            )
        labels.append(pd.Index(facts.classes).get_indexer(pd.Index(names)))
        for level, parts in zip(levels, found, strict=True):
            # Each level has the same noise at another size, whichever others are asked for.
            noisy = _noisy(samples, level, np.random.default_rng(part))
            probabilities = bundle.probabilities(model_input(facts, noisy))
            parts.append((probabilities, row_reasons(facts, noisy, probabilities) != ""))
    y = np.concatenate(labels)
    rows = []
    for parts in found:
        probabilities, is_unknown = map(np.concatenate, zip(*parts, strict=True))
        forced = np.mean(probabilities.argmax(axis=1) == y)
        scores = classification_metrics(y, probabilities, facts.healthy_class, is_unknown)
        rows.append(scores | {"unknown": is_unknown.mean(), "forced_accuracy": forced})
    table = pd.DataFrame(rows, dtype=float).assign(rows=len(y))
    table.insert(0, "snr_db", [np.nan, *map(float, snr)])
    return table


def _noisy(samples: Samples, decibels: float, rng: np.random.Generator) -> Samples:
    values = with_noise(samples.values, decibels, rng)
    if own := samples.recorded:
        own = own._replace(windows=np.asarray(with_noise(own.windows, decibels, rng)))
    if (checks := samples.checks) is not None and decibels != np.inf:
        clipped = checks.filter(regex="^clipped_").to_numpy()[: len(values)]
        checks = pd.DataFrame(window_checks(np.asarray(values), clipped))
    return samples._replace(values=values, recorded=own, checks=checks)


def with_noise(values: Rows, decibels: float, rng: np.random.Generator) -> Rows:
    """White Gaussian noise, against the variance of each window's channel or of each column."""
    if decibels == np.inf:
        return values
    share = 10 ** (-decibels / 20)
    if isinstance(values, pd.DataFrame):
        numbers = values.select_dtypes("number")
        noise = rng.standard_normal(numbers.shape) * share * numbers.std(ddof=0).to_numpy()
        return pd.concat([numbers + noise, values.drop(columns=numbers.columns)], axis=1)
    deviations = values.std(axis=-1, keepdims=True)
    return values + rng.standard_normal(values.shape, np.float32) * (share * deviations)
