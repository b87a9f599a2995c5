"""A file per model: what it computes, the input that it takes, its space and its untuned values."""

from importlib.util import find_spec

from faultsearch.errors import UnavailableError
from faultsearch.models.model import Estimator, Model, Shape
from faultsearch.registry import load_class

__all__ = ["Estimator", "Model", "Shape", "load_model"]

MODELS = {
    "auto": "faultsearch.models.auto:Auto",
    "mlp": "faultsearch.models.mlp:Mlp",
    "lstm": "faultsearch.models.lstm:Lstm",
    "gru-tcn": "faultsearch.models.gru_tcn:GruTcn",
    "cnn-bilstm": "faultsearch.models.cnn_bilstm:CnnBilstm",
    "transformer-lstm": "faultsearch.models.transformer_lstm:TransformerLstm",
    "dual-cnn-lstm": "faultsearch.models.dual_cnn_lstm:DualCnnLstm",
    "wdcnn": "faultsearch.models.wdcnn:Wdcnn",
    "stft-cnn": "faultsearch.models.stft_cnn:StftCnn",
    "res-cnn-bilstm": "faultsearch.models.res_cnn_bilstm:ResCnnBilstm",
    "cae-fox": "faultsearch.models.cae_fox:CaeFox",
    "resnet-svm": "faultsearch.models.resnet_svm:ResnetSvm",
    "lbfgs-mlp": "faultsearch.models.lbfgs_mlp:LbfgsMlp",
    "knn": "faultsearch.models.knn:Knn",
    "tree": "faultsearch.models.tree:Tree",
    "linear": "faultsearch.models.linear:Linear",
    "boosting": "faultsearch.models.boosting:Boosting",
    "extra-trees": "faultsearch.models.extra_trees:ExtraTrees",
    "forest": "faultsearch.models.forest:Forest",
}
DEFAULT_MODEL, BASELINE = "auto", "forest"


def load_model(name: str) -> type[Model]:
    model = load_class(name, MODELS, Model)  # type: ignore[type-abstract]
    if model.extra and not find_spec(model.extra[1]):
        raise UnavailableError(
            f"'{name}' needs {model.extra[1]}. Install faultsearch with its extra "
            f"'{model.extra[0]}', as in: pip install '.[{model.extra[0]}]'"
        )
    return model
