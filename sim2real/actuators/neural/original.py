"""An actuator network's ONNX file as ONNX Runtime runs it: the oracle that every import must match."""

import copy
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from sim2real.errors import InputError

MAX_INPUT = 1 << 20  # numbers in one of the graph's inputs
SIZES = (0.03, 0.3, 1.0, 3.0) * 4  # of the random inputs of successive steps
TOLERANCE = 1e-3  # of the spread of the outputs, beside their rounding

_ACTIVATIONS = {
    "none": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "elu": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
    "tanh": np.tanh,
    "sigmoid": expit,
    "softsign": lambda x: x / (1 + np.abs(x)),
}


class Original:
    """Runs a graph on as small a batch as it takes. The first sample of that batch stands for a joint.

    Args:
        path: The names of the tensors from the graph's input to the effort.
        width: How many inputs a sample has.
    """

    def __init__(self, model: Any, path: Sequence[str], width: int) -> None:
        self._model, self._path, self._width = model, path, width

    def shape(self, name: str) -> tuple[int, ...]:
        """Of a tensor on the path."""
        return tuple(self._at_rest[name].shape)

    def sample_size(self, name: str) -> int:
        """How many of that tensor's numbers belong to one sample."""
        samples = self._at_rest[self._path[-1]].size
        batched = self._at_rest[self._path[0]].size == samples * self._width
        return int(self._at_rest[name].size // (samples if batched else 1))

    def check(self, layers: Sequence[Any], metadata: Mapping[str, Any]) -> None:
        """Refuse `layers` unless they give the graph's outputs over a sequence of steps that starts from zero state."""
        feed, rng = dict(self._zeros), np.random.default_rng(0)
        source, effort, states = self._path[0], self._path[-1], self._states(metadata)
        if not feed[source].size or feed[source].size % self._width:
            raise InputError(f"wrong shape: its input is {feed[source].shape}, and input_idx gives {self._width}.")
        memory = [np.zeros((2, layer.hidden)) for layer in layers]
        theirs, ours = [], []
        for size in SIZES:
            feed[source] = rng.normal(0, size, feed[source].shape).astype(feed[source].dtype)
            results = self._run(feed)
            theirs.append(float(results[effort].flat[0]))
            ours.append(_step(layers, feed[source].ravel()[: self._width].astype(float), memory))
            feed |= {state: results[after].reshape(feed[state].shape) for state, after in states.items()}
            if not states:
                memory = [np.zeros_like(values) for values in memory]
        rounding = 32 * np.finfo(feed[source].dtype).eps * np.abs(theirs).max()
        gap = np.abs(np.subtract(ours, theirs)).max()
        if not gap <= TOLERANCE * np.ptp(theirs) + rounding:
            raise InputError(
                f"as imported, its output would differ from ONNX Runtime's by {gap:.3g}. Export a plain sequence of "
                "layers for a batch of one, with its states as inputs and outputs in the same order."
            )

    def _states(self, metadata: Mapping[str, Any]) -> dict[str, str]:
        """The output that each state input takes next: as Newton's metadata names them, or else in their order."""
        ends = [end.name for end in self._model.graph.output if end.name != self._path[-1]]
        states = [name for name in self._zeros if name != self._path[0]]
        named = {str(metadata.get(f"{k}_in_name")): str(metadata.get(f"{k}_out_name")) for k in ("hidden", "cell")}
        if named.keys() == set(states) and set(named.values()) <= set(ends):
            return named
        return dict(zip(states[::-1], ends[::-1], strict=False)) if len(ends) >= len(states) else {}

    @cached_property
    def _zeros(self) -> dict[str, np.ndarray]:
        """A value for each input. A free axis has length 1, unless it is what holds a sample's inputs."""
        import onnx

        stored, zeros = {tensor.name for tensor in self._model.graph.initializer}, {}
        for end in (end for end in self._model.graph.input if end.name not in stored):
            lengths = [axis.dim_value for axis in end.type.tensor_type.shape.dim] or [0, 0]
            shape = [max(length, 1) for length in lengths]
            if end.name == self._path[0] and math.prod(shape) < self._width and lengths[-1] <= 0:
                shape[-1] = self._width // math.prod(shape)
            if math.prod(shape) > MAX_INPUT:
                raise InputError(f"its input '{end.name}' has over {MAX_INPUT} numbers. Export it for a batch of one.")
            zeros[end.name] = np.zeros(shape, onnx.helper.tensor_dtype_to_np_dtype(end.type.tensor_type.elem_type))
        return zeros

    @cached_property
    def _at_rest(self) -> dict[str, np.ndarray]:
        return self._zeros | self._run(self._zeros)

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        model = copy.deepcopy(self._model)
        for name in set(self._path[1:]) - {end.name for end in model.graph.output}:
            model.graph.output.add().name = name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])

    def _run(self, feed: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        try:
            names = [end.name for end in self._session.get_outputs()]
            return dict(zip(names, self._session.run(names, feed), strict=True))
        except Exception as error:  # ONNX Runtime's errors share no base class.
            cause = " ".join(str(error).split())[-200:].rstrip(".")
            raise InputError(f"ONNX Runtime cannot run it ({cause}). Export it again, in float32.") from None


def _step(layers: Sequence[Any], values: np.ndarray, memory: list[np.ndarray]) -> float:
    """The imported layers' output, without compiling a kernel. It advances each LSTM's hidden and cell states."""
    for layer, (hidden, cell) in zip(layers, memory, strict=True):
        values = np.array(layer.weight) @ np.concatenate([values, hidden]) + layer.bias
        if layer.hidden:
            entering, leaving, kept, candidate = values.reshape(4, -1)
            cell[:] = expit(kept) * cell + expit(entering) * np.tanh(candidate)
            values = hidden[:] = expit(leaving) * np.tanh(cell)
        else:
            values = _ACTIVATIONS[layer.activation](values)
    return float(values[0])
