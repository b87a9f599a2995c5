"""A file per model: what it computes, the input that it takes, its space and its untuned values."""

from faultsearch.models.model import Estimator, Model, Shape
from faultsearch.registry import load_class

__all__ = ["Estimator", "Model", "Shape", "load_model"]

MODELS = {
    "mlp": "faultsearch.models.mlp:Mlp",
    "lstm": "faultsearch.models.lstm:Lstm",
    "gru-tcn": "faultsearch.models.gru_tcn:GruTcn",
    "cnn-bilstm": "faultsearch.models.cnn_bilstm:CnnBilstm",
    "transformer-lstm": "faultsearch.models.transformer_lstm:TransformerLstm",
    "forest": "faultsearch.models.forest:Forest",
}
BASELINE = "forest"


def load_model(name: str) -> type[Model]:
    return load_class(name, MODELS, Model)  # type: ignore[type-abstract]
