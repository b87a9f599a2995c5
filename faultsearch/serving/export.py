"""Writes a model as ONNX, with an example that needs neither Ray nor torch, and measures it."""

import io
import logging
import tempfile
import zipfile
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
import pandas as pd

from faultsearch.errors import InputError, listing
from faultsearch.serving.bundle import Bundle
from faultsearch.serving.costs import cost_of_graph
from faultsearch.serving.onnx_graph import whole_graph
from faultsearch.serving.onnx_inputs import onnx_inputs
from faultsearch.serving.runtime import open_session, run_session
from faultsearch.serving.samples import Samples, model_input
from faultsearch.storage import LocalFolder

log = logging.getLogger(__name__)
MOST_INT8_DIFFERENCE = 0.5
PACKAGE = Path(__file__).parent.parent
MANIFEST_FILE, INT8_FILE = "model.json", "model.int8.onnx"
# Only a model that is mostly products of weights gains by whole numbers.
PRODUCTS, LOOKUPS = {"Gemm", "MatMul", "Conv"}, {"TopK", "TreeEnsembleRegressor"}
NOT_FOR_SERVING = {
    "driver",
    "remote",
    "results",
    "search",
    "tasks",
    "training",
    "tune",
    "api",
    "cli",
}
LIBRARIES = (
    *("charset-normalizer", "filelock", "numpy", "onnxruntime", "pandas", "platformdirs"),
    *("pyarrow", "pydantic", "ruamel.yaml", "safetensors", "scipy", "soxr"),
    *("h5py", "nptdms", "python-calamine", "pyuff", "soundfile"),
)


def export(
    bundle: Bundle, tested: Bundle, folder: LocalFolder, test: Iterable[Samples]
) -> pd.DataFrame:
    """A row for each ONNX file: its size, its time for one row, and its accuracy on `test`.

    If `bundle` has learned from those rows, the accuracy is that of the same file of `tested`.
    """
    graphs = _graphs(bundle)
    files = graphs | {
        MANIFEST_FILE: bundle.manifest.to_bytes(),
        "example.py": (PACKAGE / "bundled/example.py").read_bytes(),
        "faultsearch.zip": _serving_code(),
        "requirements.txt": "".join(f"{n}=={version(n)}\n" for n in LIBRARIES).encode(),
    }
    is_an_export = b'"kind": "model"' in (folder.read(MANIFEST_FILE) or b"")
    if not is_an_export and (taken := sorted({*files, INT8_FILE} & set(folder.names()))):
        raise InputError(f"{folder} already has {listing(taken)}. Give another --out.")
    table = pd.DataFrame(map(cost_of_graph, graphs.values()), pd.Index(graphs, name="file"))
    table = table.join(_measure(tested, graphs if tested is bundle else _graphs(tested), test))
    if INT8_FILE in files and table["largest_difference"][INT8_FILE] > MOST_INT8_DIFFERENCE:
        log.warning("In whole numbers this model answers otherwise, so there is no %s.", INT8_FILE)
        table = table.drop(INT8_FILE)
        del files[INT8_FILE]
    (folder.path / INT8_FILE).unlink(missing_ok=True)  # it would be an earlier model's
    for name, content in files.items():
        folder.write(name, content)
    return table.reset_index()


def _graphs(bundle: Bundle) -> dict[str, bytes]:
    members = [each.model.to_onnx() for each in bundle.members]
    graphs = {"model.onnx": whole_graph(bundle, members)}
    operators = {node.op_type for node in onnx.load_from_string(members[0]).graph.node}
    if operators & PRODUCTS and not operators & LOOKUPS:
        graphs[INT8_FILE] = whole_graph(bundle, [_in_int8(each) for each in members])
    return graphs


def _in_int8(model: bytes) -> bytes:
    from onnxruntime.quantization import quant_pre_process, quantize_dynamic

    with tempfile.TemporaryDirectory() as scratch:
        full, small = Path(scratch, "full.onnx"), Path(scratch, "small.onnx")
        full.write_bytes(model)
        logging.disable(logging.WARNING)  # it gives advice on the root logger
        try:
            quant_pre_process(full, full, skip_symbolic_shape=True)  # folds products of weights
            # A spectrum spans more decades than a byte does, and its logarithm shows the rounding.
            exact = [n.name for n in onnx.load(full).graph.node if "/spectrogram/" in n.name]
            # Seven bits: on CPUs without VNNI, sums of eight-bit products saturate.
            quantize_dynamic(
                full, small, per_channel=True, reduce_range=True, nodes_to_exclude=exact
            )
        finally:
            logging.disable(logging.NOTSET)
        return small.read_bytes()


def _serving_code() -> bytes:
    """The readers and the features as they are now, which later releases may change."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(PACKAGE.rglob("*.py")):
            if path.relative_to(PACKAGE).parts[0] not in NOT_FOR_SERVING:
                archive.write(path, path.relative_to(PACKAGE.parent))
    return buffer.getvalue()


def _measure(bundle: Bundle, graphs: dict[str, bytes], test: Iterable[Samples]) -> pd.DataFrame:
    facts = bundle.manifest
    sessions = {name: open_session(graph) for name, graph in graphs.items()}
    hits, gaps, count = dict.fromkeys(graphs, 0), dict.fromkeys(graphs, 0.0), 0
    for samples in test:
        rows = model_input(facts, samples)
        inputs, expected = onnx_inputs(facts, rows), bundle.probabilities(rows)
        count += len(expected)
        for name, session in sessions.items():
            found = run_session(session, inputs)
            hits[name] += np.sum(np.array(facts.classes)[found.argmax(axis=1)] == samples.labels)
            gaps[name] = max(gaps[name], np.abs(found - expected).max())
    return pd.DataFrame({"accuracy": pd.Series(hits) / count, "largest_difference": gaps})
