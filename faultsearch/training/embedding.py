"""Keeps what a network makes of some test rows, for the t-SNE figure."""

import logging

import numpy as np
import pandas as pd
import pyarrow as pa
from torch import Tensor, nn

from faultsearch.models import load_model
from faultsearch.models.lbfgs_mlp import LbfgsMlp
from faultsearch.models.model import Array, rows_at_once
from faultsearch.models.network import Network
from faultsearch.serving.bundle import Bundle
from faultsearch.storage import Folder, parquet_bytes

log = logging.getLogger(__name__)
MOST_ROWS = 1000


def save_embedding(
    bundle: Bundle, about: pd.DataFrame, x: Array, run: Folder, file: str
) -> str | None:
    """Gives the file's name, or None for a model that is no network or has no linear layer."""
    facts, member = bundle.manifest, bundle.members[0]
    if not issubclass(model := load_model(facts.model), Network | LbfgsMlp):
        return None
    # Classes take turns, so that a rare one is not missed.
    shuffled = about["label"].reset_index(drop=True).sample(frac=1, random_state=0)
    turns = shuffled.groupby(shuffled).cumcount().sort_values(kind="stable")
    rows = np.sort(turns.index[:MOST_ROWS])
    try:
        network = model(facts.params, facts.shape).with_weights(member.weights)
        vectors = last_linear_input(network, member.scaler.apply(x[rows], facts.shape.steps))
    except Exception as error:  # a user's own network may do anything
        log.info("%s has no embedding: %r", facts.model, error)
        return None
    table = about.iloc[rows][["row", "label"]].assign(embedding=list(vectors))
    run.write(file, parquet_bytes(pa.Table.from_pandas(table, preserve_index=False)))
    return file


def last_linear_input(network: Network | LbfgsMlp, x: Array) -> Array:
    """The last to be called, which need not be the last to be defined."""
    if isinstance(network, LbfgsMlp):
        return network.layer_outputs(x)[-2].astype(np.float32)
    seen: dict[str, Tensor] = {}
    for layer in network.modules():
        if isinstance(layer, nn.Linear):
            layer.register_forward_pre_hook(lambda _, inputs: seen.update(last=inputs[0]))
    parts = []
    for part in np.split(x, range(step := rows_at_once(x.shape), len(x), step)):
        network.probabilities(part)
        parts.append(seen["last"].reshape(len(part), -1).float().numpy())
    return np.concatenate(parts)
