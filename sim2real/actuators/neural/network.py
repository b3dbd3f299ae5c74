"""A neural drive's network as plain numbers, and the reader of the ONNX files that Newton's neural drives use."""

import difflib
import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic

from sim2real.errors import InputError
from sim2real.files import MEGABYTE, parse_json, read_bytes, user_path
from sim2real.settings import Settings

FILE_LIMIT = 16 * MEGABYTE
MAX_WEIGHTS = 100_000  # They are stored in every config and policy, and used at every joint in every physics step.
MAX_HISTORY = 256  # [physics steps]

Activation = Literal["none", "relu", "elu", "tanh", "sigmoid", "softsign", "lstm"]


class Layer(Settings):
    """activation(weight x + bias). An LSTM's x ends with its hidden state, and its rows are the gates i, o, f, c."""

    weight: tuple[tuple[float, ...], ...]  # (outputs, inputs)
    bias: tuple[float, ...]
    activation: Activation = "none"

    @property
    def hidden(self) -> int:
        """The size of an LSTM's state; otherwise 0."""
        return len(self.bias) // 4 if self.activation == "lstm" else 0

    @property
    def outputs(self) -> int:
        return self.hidden or len(self.bias)


class Network(Settings):
    """One joint's effort from its position errors and speeds of `input_idx` physics steps ago."""

    layers: Annotated[tuple[Layer, ...], pydantic.Field(min_length=1, max_length=64)]
    input_order: Literal["pos_vel", "vel_pos"] = "pos_vel"  # all errors and then all speeds, or the reverse
    input_idx: Annotated[
        tuple[Annotated[int, pydantic.Field(ge=0, le=MAX_HISTORY)], ...], pydantic.Field(min_length=1)
    ] = (0,)
    pos_scale: float = 1.0  # multiplies the errors [1/rad]
    vel_scale: float = 1.0  # multiplies the speeds [s/rad]
    effort_scale: float = 1.0  # multiplies the output [N m]

    @pydantic.model_validator(mode="after")
    def _fits_together(self) -> Self:
        if 0 in (self.pos_scale, self.vel_scale, self.effort_scale):
            raise ValueError("pos_scale, vel_scale and effort_scale must not be 0")
        _check_size(sum(len(row) for layer in self.layers for row in layer.weight))
        width, source = 2 * len(self.input_idx), f"input_idx {list(self.input_idx)}"
        for index, layer in enumerate(self.layers):
            rows, columns = len(layer.weight), {len(row) - layer.hidden for row in layer.weight}
            if rows != len(layer.bias) or len(columns) != 1 or (layer.activation == "lstm" and rows % 4):
                raise ValueError(f"wrong shape: layer {index} needs equal rows, a bias for each, and 4 per LSTM unit")
            if columns != {width}:
                raise ValueError(
                    f"wrong shape: layer {index} takes {columns.pop()} inputs, and {source} gives {width}. "
                    "Export the network again with matching sizes"
                )
            width, source = layer.outputs, f"layer {index}"
        if width != 1:
            raise ValueError(f"wrong shape: the network has {width} outputs. It must give one joint's effort")
        return self

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read an MLP or LSTM, with its settings in the file's metadata."""
        import onnx

        path = user_path(path)
        content = read_bytes(path, FILE_LIMIT)
        try:
            model = onnx.load_model_from_string(content)
        except Exception:  # Protobuf's errors share no base class.
            model = onnx.ModelProto()
        if not model.graph.output:
            raise InputError(f"{path} is not a whole ONNX file. Export the network to ONNX again.")
        metadata = _metadata({entry.key: entry.value for entry in model.metadata_props}, path)
        try:
            layers = _Reader(model.graph).layers(metadata.get("output_name", model.graph.output[0].name))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (ValueError, TypeError, LookupError, RuntimeError) as error:
            raise InputError(f"{path} has a tensor of the wrong shape or type ({error}). Export it again.") from None

        values = {"effort_scale": metadata.get("torque_scale", 1.0), **metadata, "layers": layers}
        network = cls.parse({key: value for key, value in values.items() if key in cls.model_fields}, str(path))
        states = [layer.hidden for layer in network.layers if layer.hidden]
        for key, found in (("num_layers", [len(states)]), ("hidden_size", states)):
            if states and any(metadata.get(key, size) != size for size in found):
                raise InputError(f"{path}: wrong shape: its metadata has {key} {metadata[key]}, and its graph {found}.")
        return network


def _metadata(entries: dict[str, str], path: Path) -> dict[str, Any]:
    """One JSON object in the entry `metadata`, or else an entry for each key. Other tools' keys may stand beside."""
    values: dict[str, Any] = dict(entries)
    if "metadata" in entries:
        values = parse_json(entries["metadata"], f"The metadata of {path}")
    else:
        for key, text in entries.items():
            with suppress(ValueError, RecursionError):
                values[key] = json.loads(text)
    known = [*(Network.model_fields.keys() - {"layers"}), "torque_scale", "output_name", "num_layers", "hidden_size"]
    for key in values:
        if key not in known and (meant := difflib.get_close_matches(key.lower(), known, 1, cutoff=0.9)):
            raise InputError(f"{path}: the metadata key '{key}' would do nothing. Name it '{meant[0]}', or drop it.")
    return values


def _check_size(weights: int) -> None:
    if weights > MAX_WEIGHTS:
        raise InputError(f"the network has over {MAX_WEIGHTS} weights. Use a smaller one.")


_ACTIVATIONS = {"Relu": "relu", "Elu": "elu", "Tanh": "tanh", "Sigmoid": "sigmoid", "Softsign": "softsign"}
_RESHAPES = ("Identity", "Squeeze", "Unsqueeze", "Reshape", "Flatten", "Transpose")
_ELEMENTWISE = ("Add", "Sub", "Mul", "Div")
_LSTM_DEFAULTS = {"direction": b"forward", "input_forget": 0, "activations": [b"Sigmoid", b"Tanh", b"Tanh"], "clip": 0}


class _Reader:
    """Follows the one path from an ONNX graph's input to its output. Anything that it cannot keep is an error."""

    def __init__(self, graph: Any) -> None:
        import onnx

        self._onnx = onnx
        self._makers = {name: node for node in graph.node for name in node.output}
        self._stored = {tensor.name: tensor for tensor in graph.initializer}
        self._known: dict[str, np.ndarray] = {}
        self._varying = {end.name for end in graph.input} - self._stored.keys()
        for node in graph.node:
            if node.op_type != "Shape" and not self._varying.isdisjoint(node.input):
                self._varying.update(node.output)

    def layers(self, output: str) -> list[dict[str, Any]]:
        layers: list[tuple[np.ndarray, np.ndarray, str]] = []
        scale, shift = np.ones(1), np.zeros(1)  # what is still to be applied to the last layer's output
        for node in self._path(output):
            kind, options = node.op_type, self._options(node)
            plain = bool(layers) and layers[-1][2] == "none"
            if kind in ("Gemm", "MatMul", "LSTM"):
                weight, bias, hidden = self._lstm(node, options) if kind == "LSTM" else self._dense(node, options)
                fed = weight[:, : weight.shape[1] - hidden]
                bias = bias + (fed * shift).sum(axis=1)
                fed *= scale
                layers.append((weight, bias, "lstm" if hidden else "none"))
                scale, shift = np.ones(1), np.zeros(1)
            elif kind in _ELEMENTWISE and (node.input[0] in self._varying or kind in ("Add", "Mul")):
                value = self._constant(node.input[node.input[0] in self._varying]).astype(float).ravel()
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

    def _path(self, name: str) -> list[Any]:
        path: list[Any] = []
        while name in self._makers and len(path) <= len(self._makers):
            path.insert(0, node := self._as_softsign(self._makers[name]))
            fed = [source for source in node.input[: 1 if node.op_type == "LSTM" else None] if source in self._varying]
            if len(fed) != 1 or (node.op_type == "LSTM" and name not in node.output[:2]):
                raise InputError(f"the network branches at {node.op_type}. Use a plain sequence of layers.")
            name = fed[0]
        if name not in self._varying or name in self._makers:
            raise InputError("the output does not follow from an input. Export the network again.")
        return path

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
                    raise InputError("its weights are in another file. Export it with external_data=False.")
                value = self._onnx.numpy_helper.to_array(tensor)
            elif node.op_type in (*_RESHAPES, "Slice", "Concat"):
                operands = [self._constant(source) for source in node.input]
                _check_size(sum(operand.size for operand in operands))
                context = {"log": lambda *_: None, "opsets": {"": 18}, "new_ops": {}, "existing_functions": {}}
                (value,) = load_op("", node.op_type, 18)(node, context).run(*operands)
            else:
                raise InputError(f"a weight comes from {node.op_type}. Export it with constants folded.")
            _check_size(value.size)
            self._known[name] = value
        return self._known[name]


def _short(values: np.ndarray) -> list[Any]:
    """As lists of the shortest decimals that are the same in float32."""
    return list(values.astype(np.float32).astype(str).astype(float).tolist())
