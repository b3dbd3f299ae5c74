"""An ONNX policy, with the interface that its file declares."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from sim2real.errors import InputError
from sim2real.files import MEGABYTE, read_bytes, user_path
from sim2real.interface.metadata import METADATA_KEY, read_metadata
from sim2real.interface.mjlab import Scaling, read_mjlab_metadata, read_mjlab_scaling
from sim2real.shipped import asset

SIZE_LIMIT = 256 * MEGABYTE
MEMORY_LIMIT = 1 << 20  # values in each of an LSTM's two states, as on an onboard daemon
LSTM_INPUTS = ("obs", "h_in", "c_in")
LSTM_OUTPUTS = ("actions", "h_out", "c_out")


def find_policy(source: str | Path) -> Path:
    """The ONNX file that `source` means: itself, a run folder's, or the one shipped for a task of that name."""
    path = user_path(source)
    policies = asset("policies")
    shipped = {file.parent.name: file for file in policies.glob("*/policy.onnx")}
    for candidate in (path, path / "policy.onnx", shipped.get(str(source).lower())):
        if candidate is not None and candidate.is_file():
            return candidate
    if path.is_dir():
        raise InputError(f"{path} has no policy.onnx. If it is an unfinished run, resume it or `sim2real export` it.")
    raise InputError(
        f"There is no policy '{source}'. Give an ONNX file, a run folder, or one of: {', '.join(sorted(shipped))}."
    )


class Policy:
    """Maps observations, (batch, inputs), to actions, (batch, joints). It keeps nothing between calls.

    The file is ours or has mjlab's metadata. It is feed-forward, with one input and one output, or an LSTM with the
    ends `LSTM_INPUTS` and `LSTM_OUTPUTS`. A file that was exported for a batch of 1 takes any batch here.

    Attributes:
        content: The file's bytes.
        input_name: What the file calls its observation.
        interface: How observations are laid out and actions become targets.
        training: What the file says it was trained on, as plain data; see `interface.record`. Another trainer's has
            only `task`.
        scaling: What a call does to the observation before the graph, if another trainer's metadata asks for it.
        recurrent: Whether it has a memory; see `new_memory`.
    """

    def __init__(self, content: bytes, name: str) -> None:
        self.content, self.name = content, name
        self._session = _open(content, name)
        inputs, outputs = _shapes(self._session.get_inputs(), name), _shapes(self._session.get_outputs(), name)
        self.recurrent = set(inputs) == set(LSTM_INPUTS) and set(outputs) == set(LSTM_OUTPUTS)
        if not self.recurrent and (len(inputs), len(outputs)) != (1, 1):
            raise InputError(
                f"{name} maps {list(inputs)} to {list(outputs)}. Export a policy with one input and one output, "
                f"or an LSTM that maps {list(LSTM_INPUTS)} to {list(LSTM_OUTPUTS)}."
            )
        self._inputs = list(LSTM_INPUTS if self.recurrent else inputs)
        self._outputs = list(LSTM_OUTPUTS if self.recurrent else outputs)
        self.input_name = self._inputs[0]
        obs_shape = inputs[self.input_name]
        if len(obs_shape) != 2 or obs_shape[0] not in (1, None) or obs_shape[1] is None:
            raise InputError(f"The input of {name} has the shape {obs_shape}. Export it as [1, inputs].")
        self._memory_shape = _memory_shape(inputs, name) if self.recurrent else (0, 0)

        metadata = self._session.get_modelmeta().custom_metadata_map
        self.scaling: Scaling | None = None
        if METADATA_KEY in metadata:
            self.interface, self.training = read_metadata(metadata, name)
        else:
            self.interface, self.training = read_mjlab_metadata(metadata, obs_shape[1], name), {"task": "velocity"}
            self.scaling = read_mjlab_scaling(metadata, self.interface.layout, name)
        if not self._takes_batch(1):
            raise InputError(
                f"{name} does not map {self.interface.layout.size} inputs to the actions of the "
                f"{len(self.interface.joints)} joints that its metadata names. Export it again."
            )
        self._batched = self._takes_batch(2)  # Some files declare a symbolic batch and have 1 built in.

    @classmethod
    def load(cls, source: str | Path) -> "Policy":
        """From an ONNX file, a run folder, or a task's name."""
        path = find_policy(source)
        return cls(read_bytes(path, SIZE_LIMIT), str(path))

    def new_memory(self, count: int) -> np.ndarray:
        """The memory of `count` robots at the start: zeros, (count, 2, layers, width). Empty if not `recurrent`."""
        return np.zeros((count, 2, *self._memory_shape), np.float32)

    def __call__(self, obs: np.ndarray, memory: np.ndarray | None = None) -> np.ndarray:
        """The actions. `memory` is advanced in place; without it, a recurrent policy acts as in its first tick."""
        obs = np.ascontiguousarray(self.scaling(obs) if self.scaling else obs, np.float32)
        memory = self.new_memory(len(obs)) if memory is None else memory
        if self._batched or len(obs) == 1:
            return self._run(obs, memory)
        return np.concatenate([self._run(obs[k : k + 1], memory[k : k + 1]) for k in range(len(obs))])

    def _run(self, obs: np.ndarray, memory: np.ndarray) -> np.ndarray:
        states = np.ascontiguousarray(memory.transpose(1, 2, 0, 3)) if self.recurrent else ()
        actions, *after = self._session.run(self._outputs, dict(zip(self._inputs, (obs, *states), strict=True)))
        if self.recurrent:
            memory[:] = np.stack(after).reshape(np.shape(states)).transpose(2, 0, 1, 3)
        return np.asarray(actions)

    def _takes_batch(self, count: int) -> bool:
        try:
            actions = self._run(np.zeros((count, self.interface.layout.size), np.float32), self.new_memory(count))
        except Exception:  # ONNX Runtime's errors share no base class.
            return False
        return actions.shape == (count, len(self.interface.joints))


def _open(content: bytes, name: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception:  # ONNX Runtime's errors share no base class.
        raise InputError(f"{name} is not a whole ONNX file with its weights inside. Export or copy it again.") from None


def _shapes(ends: Sequence[onnxruntime.NodeArg], name: str) -> dict[str, list[int | None]]:
    """By name, with None for a symbolic size."""
    for end in ends:
        if end.type != "tensor(float)":
            raise InputError(f"{end.name!r} in {name} is a {end.type}. Export the policy in float32.")
    return {end.name: [size if isinstance(size, int) else None for size in end.shape] for end in ends}


def _memory_shape(inputs: Mapping[str, list[int | None]], name: str) -> tuple[int, int]:
    hidden, cell = inputs["h_in"], inputs["c_in"]
    if len(hidden) == len(cell) == 3 and hidden[::2] == cell[::2]:
        layers, _, width = hidden
        if layers and width and layers * width <= MEMORY_LIMIT:
            return layers, width
    raise InputError(
        f"The states of {name} have the shapes {hidden} and {cell}. "
        f"Export both as [layers, 1, width], with fixed sizes and at most {MEMORY_LIMIT} values."
    )
