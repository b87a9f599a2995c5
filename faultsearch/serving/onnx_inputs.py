"""What an exported graph is fed."""

import numpy as np
import pandas as pd

from faultsearch.models.model import Array
from faultsearch.serving.bundle import BundleManifest
from faultsearch.serving.samples import Rows


def onnx_inputs(manifest: BundleManifest, rows: Rows) -> dict[str, Array]:
    if not isinstance(rows, pd.DataFrame):
        return {"signal": np.ascontiguousarray(rows, np.float32)}
    columns, inputs = manifest.columns, {}
    if columns.numbers:
        inputs["numbers"] = np.ascontiguousarray(rows[columns.numbers], np.float64)
    if columns.categories:
        texts = [columns.category(rows, name).to_numpy(object) for name in columns.categories]
        inputs["text"] = np.column_stack(texts)
    return inputs
