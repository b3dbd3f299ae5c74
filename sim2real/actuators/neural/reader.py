"""Reads the layers of an MLP or LSTM out of an ONNX graph, with its constants folded into them."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from sim2real.actuators.neural.original import Original
from sim2real.errors import InputError

MAX_WEIGHTS = 100_000  # They are stored in every config and policy, and used at every joint in every physics step.

_ACTIVATIONS = {"Relu": "relu", "Elu": "elu", "Tanh": "tanh", "Sigmoid": "sigmoid", "Softsign": "softsign"}
_RESHAPES = ("Identity", "Squeeze", "Unsqueeze", "Reshape", "Flatten", "Transpose")
_ELEMENTWISE = ("Add", "Sub", "Mul", "Div")
_EXTERNAL = "its weights are in another file. Export it with external_data=False."
_LSTM_DEFAULTS = {"direction": b"forward", "input_forget": 0, "activations": [b"Sigmoid", b"Tanh", b"Tanh"], "clip": 0}


def check_size(weights: int) -> None:
    if weights > MAX_WEIGHTS:
        raise InputError(f"the network has over {MAX_WEIGHTS} weights. Use a smaller one.")


class Reader:
    """Follows the one path from an ONNX graph's input to its output. Anything that it cannot keep is an error."""

    def __init__(self, model: Any, output: str, width: int) -> None:
        import onnx

        self._onnx, graph = onnx, model.graph
        if any(tensor.external_data for tensor in graph.initializer):
            raise InputError(_EXTERNAL)
        self._makers = {name: node for node in graph.node for name in node.output}
        self._stored = {tensor.name: tensor for tensor in graph.initializer}
        self._known: dict[str, np.ndarray] = {}
        self._varying = {end.name for end in graph.input} - self._stored.keys()
        for node in graph.node:
            if node.op_type != "Shape" and not self._varying.isdisjoint(node.input):
                self._varying.update(node.output)
        self._nodes, self._tensors = self._path(output)
        self.original = Original(model, self._tensors, width)

    def layers(self) -> list[dict[str, Any]]:
        layers: list[tuple[np.ndarray, np.ndarray, str]] = []
        scale, shift = np.ones(1), np.zeros(1)  # what is still to be applied to the last layer's output
        order = None  # which of its values lies at each place, if a Transpose has moved them
        for node, (source, result) in zip(self._nodes, pairwise(self._tensors), strict=True):
            kind, options = node.op_type, self._options(node)
            plain = bool(layers) and layers[-1][2] == "none"
            if kind in ("Gemm", "MatMul", "LSTM"):
                weight, bias, hidden = self._lstm(node, options) if kind == "LSTM" else self._dense(node, options)
                fed = weight[:, : weight.shape[1] - hidden]
                fed[:] = _put_back(fed, order)
                bias = bias + (fed * shift).sum(axis=1)
                fed *= scale
                layers.append((weight, bias, "lstm" if hidden else "none"))
                scale, shift, order = np.ones(1), np.zeros(1), None
            elif kind == "Transpose":
                shape = self.original.shape(source)
                moved = np.arange(math.prod(shape)).reshape(shape).transpose(options.get("perm")).ravel()
                moved = moved[moved < self.original.sample_size(source)]
                order = moved if order is None else order[moved]
            elif kind in _ELEMENTWISE and (node.input[0] in self._varying or kind in ("Add", "Mul")):
                value = self._constant(node.input[node.input[0] in self._varying]).astype(float)
                if value.size > 1:
                    value = np.broadcast_to(value, self.original.shape(result)).ravel()
                    value = _put_back(value[: self.original.sample_size(result)], order)
                value = value.ravel()
                times = value if kind == "Mul" else 1 / value if kind == "Div" else np.ones(1)
                plus = value if kind == "Add" else -value if kind == "Sub" else np.zeros(1)
                if plain:
                    layers[-1] = (layers[-1][0] * times[:, None], layers[-1][1] * times + plus, "none")
                else:
                    scale, shift = scale * times, shift * times + plus
            elif kind in _ACTIVATIONS and plain and options.get("alpha", 1.0) == 1.0:
                layers[-1] = (*layers[-1][:2], _ACTIVATIONS[kind])
            elif kind not in _RESHAPES and not self._picks_a_step(node):
                raise InputError(
                    f"the operation {kind} is not supported there. Use linear layers and LSTMs, with "
                    f"{', '.join(_ACTIVATIONS)} at their default settings."
                )
        if (scale != 1).any() or shift.any():
            layers.append((scale.reshape(1, -1), shift, "none"))
        return [{"weight": _short(weight), "bias": _short(bias), "activation": name} for weight, bias, name in layers]

    def _path(self, name: str) -> tuple[list[Any], list[str]]:
        """The nodes from the input to the tensor `name`, and the tensors before, between and after them."""
        path: list[Any] = []
        tensors = [name]
        while name in self._makers and len(path) <= len(self._makers):
            path.insert(0, node := self._as_softsign(self._makers[name]))
            fed = [source for source in node.input[: 1 if node.op_type == "LSTM" else None] if source in self._varying]
            if len(fed) != 1 or (node.op_type == "LSTM" and name not in node.output[:2]):
                raise InputError(f"the network branches at {node.op_type}. Use a plain sequence of layers.")
            tensors.insert(0, name := fed[0])
        if name not in self._varying or name in self._makers:
            raise InputError("the output does not follow from an input. Export the network again.")
        return path, tensors

    def _as_softsign(self, node: Any) -> Any:
        """One node for x / (abs(x) + 1), which is how torch writes it; any other node as it is."""
        below = self._makers.get(node.input[1]) if node.op_type == "Div" else None
        if below is not None and below.op_type == "Add":
            size = self._makers.get(below.input[0])
            of_x = size is not None and size.op_type == "Abs" and size.input[0] == node.input[0]
            if of_x and (self._constant(below.input[1]) == 1).all():
                return self._onnx.helper.make_node("Softsign", node.input[:1], node.output)
        return node

    def _picks_a_step(self, node: Any) -> bool:
        """Whether the node is x[-1] or x[:, -1] on the way from an LSTM, whose sequences have one step."""
        source = self._makers.get(node.input[0])
        while source is not None and source.op_type in _RESHAPES:
            source = self._makers.get(source.input[0])
        picks = node.op_type == "Gather" and self._options(node).get("axis", 0) in (0, 1)
        return picks and source is not None and source.op_type == "LSTM" and not self._constant(node.input[1]).shape

    def _dense(self, node: Any, options: dict[str, Any]) -> tuple[np.ndarray, np.ndarray, int]:
        if options.get("transA"):
            raise InputError("Gemm with transA is not supported. Put the batch on the first axis.")
        if node.op_type == "MatMul" and node.input[1] in self._varying:  # The inputs are a column.
            weight = np.atleast_2d(self._constant(node.input[0]).astype(float))
            return weight, np.zeros(len(weight)), 0
        weight = self._constant(node.input[1]).astype(float) * options.get("alpha", 1.0)
        weight = weight if options.get("transB") else weight.T
        bias = self._constant(node.input[2]).ravel() if any(node.input[2:]) else 0.0
        return weight, np.zeros(len(weight)) + bias * options.get("beta", 1.0), 0

    def _lstm(self, node: Any, options: dict[str, Any]) -> tuple[np.ndarray, np.ndarray, int]:
        _, fed, recurrent, biases, _, hidden, cell, peepholes = [*node.input, *[""] * 8][:8]
        if peepholes or any(options.get(key, usual) != usual for key, usual in _LSTM_DEFAULTS.items()):
            raise InputError("only a plain one-way LSTM is supported. Export it without its other options.")
        if not {hidden, cell} <= self._varying:
            raise InputError("the LSTM keeps no state. Export it with its hidden and cell states as inputs.")
        weight = np.hstack([self._constant(fed)[0], self._constant(recurrent)[0]]).astype(float)
        bias = self._constant(biases).reshape(2, -1).sum(axis=0) if biases else np.zeros(len(weight))
        return weight, bias, len(weight) // 4

    def _options(self, node: Any) -> dict[str, Any]:
        return {option.name: self._onnx.helper.get_attribute_value(option) for option in node.attribute}

    def _constant(self, name: str) -> np.ndarray:
        """A stored tensor, or one that the graph rearranges from stored ones."""
        from onnx.reference.ops import load_op

        if name not in self._known:
            node: Any = self._makers.get(name)
            if node is None or node.op_type == "Constant":
                tensor = self._stored[name] if node is None else self._options(node)["value"]
                if tensor.external_data:
                    raise InputError(_EXTERNAL)
                value = self._onnx.numpy_helper.to_array(tensor)
            elif node.op_type in (*_RESHAPES, "Slice", "Concat"):
                operands = [self._constant(source) for source in node.input]
                check_size(sum(operand.size for operand in operands))
                context = {"log": lambda *_: None, "opsets": {"": 18}, "new_ops": {}, "existing_functions": {}}
                (value,) = load_op("", node.op_type, 18)(node, context).run(*operands)
            else:
                raise InputError(f"a weight comes from {node.op_type}. Export it with constants folded.")
            check_size(value.size)
            self._known[name] = value
        return self._known[name]


def _put_back(values: np.ndarray, order: np.ndarray | None) -> np.ndarray:
    """From values for each place, on the last axis, those for the inputs that `order` has put there."""
    if order is None:
        return values
    if values.shape[-1] != len(order):
        raise ValueError(f"{values.shape[-1]} values meet {len(order)} after a Transpose")
    return values[..., np.argsort(order)]


def _short(values: np.ndarray) -> list[Any]:
    """As lists of the shortest decimals that are the same in float32."""
    return list(values.astype(np.float32).astype(str).astype(float).tolist())
