"""A whole bundle as one ONNX graph: categories, missing values, scaling, members and tilt."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from faultsearch.models.model import ONNX_IR, ONNX_OPSETS
from faultsearch.serving.bundle import Bundle, BundleManifest
from faultsearch.serving.preprocessing import SIGNAL_STEPS, Scaler


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, kind: int, *sizes: int) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["rows", *sizes]))
        return name

    def op(self, kind: str, *operands: Any, **attributes: Any) -> str:
        """An operand is the name of a result, or else a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        result = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def inline(self, model: onnx.ModelProto, x: str) -> str:
        inner = onnx.compose.add_prefix_graph(model.graph, f"member_{len(self.nodes)}/")
        self.nodes += [helper.make_node("Identity", [x], [inner.input[0].name]), *inner.node]
        self.constants += inner.initializer
        return str(inner.output[0].name)

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return str(self.constants[-1].name)


def whole_graph(bundle: Bundle, members: Sequence[onnx.ModelProto]) -> bytes:
    facts, graph = bundle.manifest, _Graph()
    values = _values(graph, facts)
    votes = [
        graph.inline(model, _scaled(graph, values, member.scaler, facts))
        for member, model in zip(bundle.members, members, strict=True)
    ]
    odds = graph.op("Mul", graph.op("Sum", *votes), np.array(facts.tilt, np.float32))
    shares = graph.op("Div", odds, graph.op("ReduceSum", odds, [1]))
    graph.nodes.append(helper.make_node("Identity", [shares], ["probabilities"]))
    sizes: list[str | int] = ["rows", len(facts.classes)]
    output = helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, sizes)
    opsets = {each.domain: each.version for model in members for each in model.opset_import}
    model = helper.make_model(
        helper.make_graph(graph.nodes, "faultsearch", graph.inputs, [output], graph.constants),
        opset_imports=[helper.make_opsetid(*each) for each in (opsets | ONNX_OPSETS).items()],
        ir_version=ONNX_IR,
    )
    helper.set_model_props(model, {"faultsearch": facts.model_dump_json()})
    return bytes(model.SerializeToString())


def _values(graph: _Graph, facts: BundleManifest) -> str:
    """As `Columns.encode` gives them, or a signal with its channels last."""
    if facts.input == "signal" and facts.windows:
        sizes = facts.windows.channels, facts.windows.samples
        signal = graph.input("signal", TensorProto.FLOAT, *sizes)
        return graph.op(
            "Cast", graph.op("Transpose", signal, perm=[0, 2, 1]), to=TensorProto.DOUBLE
        )
    numbers, categories = facts.columns.numbers, facts.columns.categories
    parts = [graph.input("numbers", TensorProto.DOUBLE, len(numbers))] if numbers else []
    if categories:
        graph.input("text", TensorProto.STRING, len(categories))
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
        parts.append(graph.op("Cast", flags, to=TensorProto.DOUBLE))
    return graph.op("Concat", *parts, axis=1)


def _scaled(graph: _Graph, x: str, scaler: Scaler, facts: BundleManifest) -> str:
    """`Scaler.apply`, in double precision too, since a forest's answer jumps at a threshold."""
    op = graph.op
    x = op("Where", op("IsNaN", x), scaler.typical.astype(float), x)
    x = op("Div", op("Sub", x, scaler.centre.astype(float)), scaler.spread.astype(float))
    if scaler.method == "robust":  # ONNX Runtime has asinh in single precision only
        size = op("Log", op("Add", op("Abs", x), op("Sqrt", op("Add", op("Mul", x, x), 1.0))))
        x = op("Mul", op("Sign", x), size)
    x = op("Cast", x, to=TensorProto.FLOAT)
    if facts.input == "signal" and facts.windows:
        x = op("Pad", x, [0, -facts.windows.samples % SIGNAL_STEPS, 0, 0, 0, 0])
    return op("Reshape", x, [-1, facts.shape.steps, facts.shape.channels])
