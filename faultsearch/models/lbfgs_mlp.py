"""Dense layers fitted on all rows at once with a ridge penalty, as MATLAB's `fitcnet` fits them."""

from collections.abc import Callable
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from faultsearch.models.lbfgs import minimise
from faultsearch.models.model import Array, Estimator, Input, Shape, Tailored, softmax
from faultsearch.models.onnx_builder import Graph
from faultsearch.optimizers.space import Choice, Float, Int, Params


class Activation(NamedTuple):
    operator: str
    of: Callable[[Array], Array]
    slope_at_output: Callable[[Array], Array]


LEAST_PENALTY = 1e-5
ACTIVATIONS = {
    "relu": Activation("Relu", lambda x: np.maximum(x, 0, out=x), lambda a: a > 0),
    "tanh": Activation("Tanh", np.tanh, lambda a: 1 - a * a),
    "sigmoid": Activation("Sigmoid", lambda x: 0.5 + 0.5 * np.tanh(0.5 * x), lambda a: a - a * a),
}


class LbfgsMlp(Estimator):
    """The loss is the mean cross-entropy, plus `penalty` / rows x half the squared weights."""

    space: ClassVar = {
        "layers": Int(1, 3),
        "units_1": Int(1, 300, log=True),
        "units_2": Int(1, 300, log=True, when={"layers": [2, 3]}),
        "units_3": Int(1, 300, log=True, when={"layers": [3]}),
        "activation": Choice(list(ACTIVATIONS)),
        "penalty": Float(LEAST_PENALTY, 1e5, log=True),
        "standardise": Choice([True, False]),
    }
    untuned: ClassVar = {
        **{"layers": 1, "units_1": 10, "units_2": 10, "units_3": 10, "activation": "relu"},
        **{"penalty": 0.0, "standardise": True, "iterations": 1000},
    }

    def __init__(self, params: Params, shape: Shape) -> None:
        super().__init__(params, shape)
        hidden = [params[f"units_{number + 1}"] for number in range(params["layers"])]
        self._sizes = list(pairwise([shape.steps * shape.channels, *hidden, shape.classes]))
        self._activation = ACTIVATIONS[params["activation"]]

    @classmethod
    def for_rungs(cls, kind: Input, batch_size: int) -> Tailored:
        """In place of no penalty, the least that the space holds."""
        return Tailored({}, {"penalty": cls.untuned["penalty"] or LEAST_PENALTY})

    def fit(self, x: Array, y: Array, class_weights: Array, seed: int) -> None:
        rows, rng = x.reshape(len(x), -1), np.random.default_rng(seed)
        centre, spread = np.zeros_like(rows[0]), np.ones_like(rows[0])
        if self.params["standardise"]:
            centre, spread = rows.mean(0), np.where(np.ptp(rows, axis=0) > 0, rows.std(0), 1)
        start = np.zeros(sum((m + 1) * n for m, n in self._sizes), np.float32)
        for weight, _ in self._layers(start):
            weight[:] = rng.uniform(-1, 1, weight.shape) * np.sqrt(6 / sum(weight.shape))
        objective = self.objective(
            np.ascontiguousarray(((rows - centre) / spread).T), y, class_weights
        )
        with np.errstate(over="ignore", invalid="ignore"):  # a step that is too long is halved
            found = minimise(objective, start, self.params["iterations"])
        weight, bias = self._layers(found)[0]
        weight /= spread
        bias -= weight @ centre[:, None]
        self.learned = {"weights": found}

    def objective(
        self, x: Array, y: Array, class_weights: Array
    ) -> Callable[[Array], tuple[float, Array]]:
        """`x` is (features, rows): with few units, sums over them are then sums of long vectors."""
        shares = (class_weights[y] / class_weights[y].sum()).astype(x.dtype)
        wanted = (y == np.arange(self.shape.classes)[:, None]) * shares
        penalty = self.params["penalty"] / len(y)

        def loss_and_gradient(flat: Array) -> tuple[float, Array]:
            layers, gradient = self._layers(flat), np.empty_like(flat)
            *inputs, logits = self._outputs(layers, x)
            logits -= logits.max(axis=0)
            odds = np.exp(logits)
            totals = odds.sum(axis=0)
            loss = float(np.log(totals) @ shares) - float(np.vdot(logits, wanted))
            slopes = odds * (shares / totals) - wanted
            for (weight, _), (d_weight, d_bias) in zip(
                layers[::-1], self._layers(gradient)[::-1], strict=True
            ):
                given = inputs.pop()
                loss += penalty / 2 * float(np.vdot(weight, weight))
                np.add(slopes @ given.T, penalty * weight, out=d_weight)
                slopes.sum(axis=1, keepdims=True, out=d_bias)
                if inputs:
                    slopes = (weight.T @ slopes) * self._activation.slope_at_output(given)
            return loss, gradient

        return loss_and_gradient

    def probabilities(self, x: Array) -> Array:
        return softmax(self.layer_outputs(x)[-1])

    def last_hidden(self, x: Array) -> Array:
        return self.layer_outputs(x)[-2].astype(np.float32)

    def layer_outputs(self, x: Array) -> list[Array]:
        layers = self._layers(self.learned["weights"])
        return [each.T for each in self._outputs(layers, x.reshape(len(x), -1).T)]

    def to_onnx(self) -> bytes:
        graph = Graph()
        x = graph.rows()
        for place, (weight, bias) in enumerate(self._layers(self.learned["weights"])):
            x = graph.op(self._activation.operator, x) if place else x
            x = graph.op("Add", graph.op("MatMul", x, weight.T), bias[:, 0])
        return graph.to_bytes(graph.op("Softmax", x, axis=1), self.shape.classes)

    def _layers(self, flat: Array) -> list[tuple[Array, Array]]:
        """Views of each layer's weights and biases."""
        layers, at = [], 0
        for inputs, outputs in self._sizes:
            middle, end = at + inputs * outputs, at + (inputs + 1) * outputs
            layers.append((flat[at:middle].reshape(outputs, inputs), flat[middle:end, None]))
            at = end
        return layers

    def _outputs(self, layers: list[tuple[Array, Array]], x: Array) -> list[Array]:
        outputs = [x]
        for left, (weight, bias) in zip(reversed(range(len(layers))), layers, strict=True):
            sums = weight @ outputs[-1]
            sums += bias
            outputs.append(self._activation.of(sums) if left else sums)
        return outputs
