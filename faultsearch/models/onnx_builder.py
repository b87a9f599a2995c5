"""Writes an ONNX graph as expressions. `onnx` is imported only by those who build one."""

from typing import TYPE_CHECKING, Any

import numpy as np

from faultsearch.models.model import ONNX_IR, ONNX_OPSETS, Array

if TYPE_CHECKING:
    import onnx


class Graph:
    def __init__(self) -> None:
        import onnx

        self._onnx = onnx
        self._graph = onnx.GraphProto(name="faultsearch")
        self._opsets = dict(ONNX_OPSETS)

    def input(self, name: str, kind: type, *sizes: int | str) -> str:
        self._graph.input.append(self._value(name, kind, *sizes))
        return name

    def model_input(self) -> str:
        return self.input("x", np.float32, "steps", "channels")

    def rows(self) -> str:
        return self.op("Flatten", self.model_input())

    def op(self, kind: str, *operands: Any, **attributes: Any) -> str:
        """An operand is the name of a result, or else a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        result = f"{kind}_{len(self._graph.node)}"
        lists = {k: attributes.pop(k) for k, v in list(attributes.items()) if np.ndim(v)}
        self._graph.node.append(self._onnx.helper.make_node(kind, names, [result], **attributes))
        for name, values in lists.items():
            self._add_list(name, np.asarray(values))
        return result

    def cast(self, x: str, kind: type) -> str:
        return self.op("Cast", x, to=self._type(kind))

    def shares(self, odds: str) -> str:
        """Each row over its sum."""
        return self.op("Div", odds, self.op("ReduceSum", odds, [1]))

    def largest(self, x: str, count: int) -> tuple[str, str]:
        """The largest values of each row, and their places."""
        values = self.op("TopK", x, [count])
        self._graph.node[-1].output.append(places := f"{values}_places")
        return values, places

    def inline(self, model: bytes, x: str) -> str:
        parsed = self._onnx.load_from_string(model)
        self._opsets = {each.domain: each.version for each in parsed.opset_import} | self._opsets
        prefix = f"member_{len(self._graph.node)}/"
        inner = self._onnx.compose.add_prefix_graph(parsed.graph, prefix, inplace=True)
        self._graph.node.append(self._onnx.helper.make_node("Identity", [x], [inner.input[0].name]))
        self._graph.node.extend(inner.node)
        self._graph.initializer.extend(inner.initializer)
        return str(inner.output[0].name)

    def output(self, result: str, name: str, kind: type, *sizes: int) -> None:
        self._graph.node.append(self._onnx.helper.make_node("Identity", [result], [name]))
        self._graph.output.insert(0, self._value(name, kind, *sizes))

    def to_bytes(self, probabilities: str, classes: int, **properties: str) -> bytes:
        """The probabilities are the first output."""
        helper = self._onnx.helper
        self.output(probabilities, "probabilities", np.float32, classes)
        opsets = [helper.make_opsetid(*each) for each in self._opsets.items()]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=ONNX_IR)
        helper.set_model_props(model, properties)
        return bytes(model.SerializeToString())

    def _add_list(self, name: str, values: Array) -> None:
        """onnx's own helper looks at the type of each value, and a forest has millions."""
        field = {"i": "ints", "f": "floats"}.get(values.dtype.kind, "strings")
        listed = (np.char.encode(values) if values.dtype.kind == "U" else values).tolist()
        self._graph.node[-1].attribute.add(name=name, type=field.upper(), **{field: listed})

    def _type(self, kind: type) -> int:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind))

    def _value(self, name: str, kind: type, *sizes: int | str) -> "onnx.ValueInfoProto":
        return self._onnx.helper.make_tensor_value_info(name, self._type(kind), ["rows", *sizes])

    def _constant(self, value: Any) -> str:
        name = f"c{len(self._graph.initializer)}"
        self._graph.initializer.append(self._onnx.numpy_helper.from_array(np.asarray(value), name))
        return name
