"""A bundle as one ONNX graph: categories, missing values, scaling, members and calibration."""

from collections.abc import Sequence

import numpy as np

from faultsearch.models.onnx_builder import Graph
from faultsearch.models.pairs import pairs_of
from faultsearch.serving.bundle import Bundle, BundleManifest
from faultsearch.serving.preprocessing import Scaler


def whole_graph(bundle: Bundle, members: Sequence[bytes]) -> bytes:
    facts, graph = bundle.manifest, Graph()
    values = _values(graph, facts)
    scaled = [_scaled(graph, values, member.scaler, facts) for member in bundle.members]
    each = [graph.inline(model, x) for model, x in zip(members, scaled, strict=True)]
    if bundle.novelty:
        scores = graph.inline(bundle.novelty.to_onnx(), scaled[0])
        most = graph.op("ReduceMax", scores, axes=[1], keepdims=0)
        graph.output(graph.op("Greater", most, np.float32(1)), "unfamiliar", bool)
    mean = graph.op("Mean", *each)
    calibrated = facts.calibration.in_onnx(graph, mean) if facts.calibration else mean
    odds = graph.op("Mul", calibrated, np.array(facts.prior_adjustment, np.float32))
    about = facts.model_dump_json(exclude={"ranges"})  # the graph does not use them
    return graph.to_bytes(graph.shares(odds), len(facts.classes), faultsearch=about)


def _values(graph: Graph, facts: BundleManifest) -> str:
    """As `Columns.encode` gives them, or a signal with its channels last."""
    if facts.input == "signal" and facts.windows:
        sizes = facts.windows.channels, facts.windows.samples
        signal = graph.input("signal", np.float32, *sizes)
        return graph.cast(graph.op("Transpose", signal, perm=[0, 2, 1]), np.float64)
    numbers, categories = facts.columns.numbers, facts.columns.categories
    parts = [graph.input("numbers", np.float64, len(numbers))] if numbers else []
    if categories:
        graph.input("text", object, len(categories))
    for column, values in enumerate(categories.values()):
        spellings = {
            spell(value): code
            for spell in (str.upper, str.title, str.capitalize, str)
            for code, value in enumerate(values)
        }
        codes = graph.op(
            "LabelEncoder",
            graph.op("Gather", "text", [column], axis=1),
            domain="ai.onnx.ml",
            keys_strings=list(spellings),
            values_int64s=list(spellings.values()),
            default_int64=-1,
        )
        flags = graph.op("Equal", codes, np.arange(len(values)))
        parts.append(graph.cast(flags, np.float64))
    return graph.op("Concat", *parts, axis=1)


def _scaled(graph: Graph, x: str, scaler: Scaler, facts: BundleManifest) -> str:
    """`Scaler.apply`, in double precision too, since a forest's answer jumps at a threshold."""
    op = graph.op
    if scaler.paired:
        a, b = (op("Gather", x, places, axis=1) for places in pairs_of(scaler.paired))
        x = op("Concat", x, op("Sub", a, b), op("Mul", a, b), axis=1)
    x = op("Where", op("IsNaN", x), scaler.typical.astype(float), x)
    x = op("Div", op("Sub", x, scaler.centre.astype(float)), scaler.spread.astype(float))
    if scaler.method == "robust":  # ONNX Runtime has asinh in single precision only
        size = op("Log", op("Add", op("Abs", x), op("Sqrt", op("Add", op("Mul", x, x), 1.0))))
        x = op("Mul", op("Sign", x), size)
    x = graph.cast(x, np.float32)
    if facts.input == "signal" and facts.windows:
        x = op("Pad", x, [0, -facts.windows.samples % facts.shape.steps, 0, 0, 0, 0])
    return op("Reshape", x, [-1, facts.shape.steps, facts.shape.channels])
