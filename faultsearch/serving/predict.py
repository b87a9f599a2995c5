"""A model's answers for new data, a part at a time."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from faultsearch.data.labels import typed_classes
from faultsearch.data.options import Data, DataOptions
from faultsearch.errors import InputError
from faultsearch.models.model import Array
from faultsearch.serving.bundle import BundleManifest
from faultsearch.serving.rejection import UNKNOWN, recording_reason, row_reasons
from faultsearch.serving.samples import Rows, model_input, read_samples

PER = ("recording", "window")


def answers(classes: list[str], probabilities: Array) -> pd.DataFrame:
    table = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in classes])
    table.insert(0, "label", pd.Index(classes, dtype="str").take(probabilities.argmax(axis=1)))
    return table


def predict(
    manifest: BundleManifest,
    outputs: Callable[[Rows], Sequence[Array]],
    data: Data,
    options: DataOptions,
    per: str = "recording",
) -> Iterator[pd.DataFrame]:
    """A recording's probabilities are the mean of its windows'. It is unfamiliar if most are."""
    if per not in PER:
        raise InputError(f"--per is 'recording' or 'window', not '{per}'.")
    for samples in read_samples(manifest, data, options):
        found = outputs(model_input(manifest, samples))
        if samples.file and per == "recording":
            reasons = np.array([recording_reason(manifest, samples, found[0])], object)
            found = [np.mean(each, axis=0, keepdims=True) for each in found]
        else:
            reasons = row_reasons(manifest, samples, found[0])
        table = answers(manifest.classes, found[0])
        if isinstance(data, pd.DataFrame):
            typed = pd.Index(typed_classes(manifest.classes, manifest.label_type))
            table["label"] = typed.take(found[0].argmax(axis=1))
        if (is_unknown := reasons != "").any():
            labels = table["label"].astype(object).mask(is_unknown, UNKNOWN)
            table["label"] = labels.infer_objects()
        if samples.file:
            table.insert(0, "file", samples.file)
            if per == "window":
                table["start_seconds"] = samples.starts
        if found[1:]:
            table["unfamiliar"] = found[1] > 0.5
        yield table.assign(reason=pd.array(reasons, "str"))
