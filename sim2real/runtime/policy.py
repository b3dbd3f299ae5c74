"""An ONNX policy, with the interface that its file declares."""

import copy
import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnxruntime

from sim2real.errors import InputError
from sim2real.files import MEGABYTE, read_bytes, read_json, user_path
from sim2real.hub import download, is_on_hub
from sim2real.interface.adapter import Adapter
from sim2real.interface.body import Body, read_body
from sim2real.interface.described import from_manifest
from sim2real.interface.limits import Limits
from sim2real.interface.metadata import METADATA_KEY, PolicyInterface, read_limits, read_metadata
from sim2real.interface.mjlab import INPUT_LIMIT, Declared, read_mjlab_metadata
from sim2real.interface.setup import Host, set_up
from sim2real.runtime.bodies import shipped_body
from sim2real.runtime.weights import with_weights_inside
from sim2real.shipped import asset

SIZE_LIMIT = 256 * MEGABYTE
MEMORY_LIMIT = 1 << 20  # values in each of an LSTM's two states, as on an onboard daemon
LSTM_INPUTS = ("obs", "h_in", "c_in")
LSTM_OUTPUTS = ("actions", "h_out", "c_out")


def find_policy(source: str | Path) -> Path:
    """The ONNX file that `source` means: itself, a run folder's, a shipped one by its name, or one on the Hub."""
    if is_on_hub(source):
        return download(str(source))
    path = user_path(source)
    policies = asset("policies")
    shipped = {file.parent.name: file for file in policies.glob("*/policy.onnx")}
    for candidate in (path, path / "policy.onnx", shipped.get(str(source).lower())):
        if candidate is not None and candidate.is_file():
            return candidate
    if path.is_dir():
        raise InputError(f"{path} has no policy.onnx. If it is an unfinished run, resume it or `sim2real export` it.")
    raise InputError(
        f"There is no policy '{source}'. Give an ONNX file, a run folder, hf://USER/REPOSITORY, "
        f"or one of: {', '.join(sorted(shipped))}."
    )


class _NotWhole(InputError):
    """ONNX Runtime cannot open the content by itself."""


class Policy:
    """Maps observations, (batch, inputs), to actions, (batch, joints). It keeps nothing between calls.

    The file is ours or has mjlab's metadata. It is feed-forward, with one input and one output, or an LSTM with the
    ends `LSTM_INPUTS` and `LSTM_OUTPUTS`. A file that was exported for a batch of 1 takes any batch here.

    Attributes:
        content: The file's bytes.
        metadata: The file's. For another trainer's, with what its daemon's `manifest` adds.
        input_name: What the file calls its observation.
        training: What the file says it was trained on, as plain data; see `interface.record`. Another trainer's has
            only `task`.
        body: Its robot's build, if the file holds that or the robot is a shipped one.
        recurrent: Whether it is an LSTM; see `new_memory`.
        num_inputs, num_actions: The network's own sizes, which are those of `interface` if it is ours.
        foreign: What the file says of itself, if it is another trainer's.
        host: What a robot has told of such a policy; see `evaluate.foreign.on_robot`.
        notes: How that was settled, in sentences.
    """

    def __init__(self, content: bytes, name: str, manifest: Mapping[str, Any] | None = None) -> None:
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
        metadata = self._session.get_modelmeta().custom_metadata_map
        ours, obs_shape = METADATA_KEY in metadata, inputs[self.input_name]
        self._shape = tuple(size or 0 for size in obs_shape[1:])
        if len(obs_shape) not in ((2,) if ours else (2, 3)) or obs_shape[0] not in (1, None) or not all(self._shape):
            raise InputError(f"The input of {name} has the shape {obs_shape}. Export it as [1, inputs].")
        self.num_inputs = math.prod(self._shape)
        if self.num_inputs > INPUT_LIMIT:
            raise InputError(f"{name} is over the limit of {INPUT_LIMIT} inputs. Check that it is the right file.")
        self._memory_shape = _memory_shape(inputs, name) if self.recurrent else (0, 0)
        self.num_actions = self._actions_for(1)
        self._batched = self._actions_for(2) > 0  # Some files declare a symbolic batch and have 1 built in.

        self.foreign: Declared | None = None
        self.host: Host | None = None
        self.notes: tuple[str, ...] = ()
        self.training: dict[str, Any] = {"task": "velocity"}
        self.metadata: Mapping[str, str] = metadata
        self.body = read_body(metadata, name)
        if ours:
            self.interface, self.training = read_metadata(metadata, name)
            if (self.interface.layout.size, len(self.interface.joints)) != (self.num_inputs, self.num_actions):
                raise InputError(
                    f"{name} does not map {self.interface.layout.size} inputs to the actions of the "
                    f"{len(self.interface.joints)} joints that its metadata names. Export it again."
                )
            if "robot" in self.training and (shipped := shipped_body(self.training, self.interface.joints)):
                self._complete(shipped.ranges, shipped.body)
        elif not self.num_actions:
            raise InputError(f"{name} does not map an observation to a row of actions. Export it again.")
        else:
            self.metadata = metadata = from_manifest(manifest or {}) | metadata
            self.foreign = read_mjlab_metadata(metadata, self._shape, self.num_actions, name)
            self.training = {"task": self.foreign.task}
            self._limits = read_limits(metadata, name)
            if len(self.foreign.home) <= self.num_actions:  # No robot could mend what is wrong with it.
                self.adapter = Adapter(self.foreign, set_up(self.foreign, Host()))

    @classmethod
    def load(cls, source: str | Path) -> "Policy":
        """From an ONNX file, a run folder, or a task's name. Weights in a file beside it become part of `content`."""
        path = find_policy(source)
        content = read_bytes(path, SIZE_LIMIT)
        manifest = None
        if path.name == "policy.onnx":
            with suppress(InputError):
                manifest = read_json(path.with_name("manifest.json"))
        try:
            return cls(content, str(path), manifest)
        except _NotWhole:
            return cls(with_weights_inside(content, path, SIZE_LIMIT), str(path), manifest)

    @property
    def title(self) -> str:
        """What it is called on a robot: its task's name, or a trick's own."""
        return re.sub(r"[^\w.-]+", "_", str(self.training.get("title") or self.training.get("task")), flags=re.ASCII)[
            :40
        ]

    @cached_property
    def adapter(self) -> Adapter | None:
        """What stands between `interface` and another trainer's network. It asks for joints that cannot be told."""
        return Adapter(self.foreign, set_up(self.foreign, Host())) if self.foreign else None

    @cached_property
    def interface(self) -> PolicyInterface:
        """How observations are laid out and actions become targets."""
        assert self.adapter
        return replace(self.adapter.interface, limits=self._limits)

    def set_up(self, host: Host) -> Self:
        """Another trainer's policy, with what its file leaves open taken from `host`."""
        assert self.foreign
        policy, adapter = copy.copy(self), Adapter(self.foreign, set_up(self.foreign, host))
        policy.host, policy.adapter, policy.interface = host, adapter, replace(adapter.interface, limits=self._limits)
        return policy

    def within(self, ranges: Mapping[str, Sequence[float]], body: Body | None = None) -> Self:
        """The same policy with these ranges as its targets' limits, and with this body, unless it has its own."""
        if self.interface.limits and (self.body or not body):
            return self
        policy = copy.copy(self)
        policy._complete(ranges, body)
        return policy

    def _complete(self, ranges: Mapping[str, Sequence[float]], body: Body | None) -> None:
        limits = self.interface.limits or Limits.added(ranges, self.interface.role)
        self.interface, self.body = replace(self.interface, limits=limits), self.body or body

    def new_memory(self, count: int) -> np.ndarray:
        """The memory of `count` robots at the start: zeros, with a robot for each row.

        It holds an LSTM's states, as (count, 2, layers, width), and is empty for a feed-forward policy. With an
        observation history it is flat, and has that after the states.
        """
        states = self._new_states(count)
        if self.adapter and self.adapter.memory_size:
            return np.zeros((count, math.prod(states.shape[1:]) + self.adapter.memory_size), np.float32)
        return states

    def __call__(self, obs: np.ndarray, memory: np.ndarray | None = None) -> np.ndarray:
        """The actions. `memory` is advanced in place; without it, a policy acts as in its first tick."""
        memory = self.new_memory(len(obs)) if memory is None else memory
        if self.adapter is None:
            return self._network(obs, memory)
        states = history = memory
        if size := self.adapter.memory_size:
            states, history = memory[:, :-size].reshape(len(obs), 2, *self._memory_shape), memory[:, -size:]
        return self.adapter.actions(self._network(self.adapter.inputs(obs, history), states))

    def _new_states(self, count: int) -> np.ndarray:
        return np.zeros((count, 2, *self._memory_shape), np.float32)

    def _network(self, obs: np.ndarray, states: np.ndarray) -> np.ndarray:
        obs = np.ascontiguousarray(obs, np.float32)
        if self._batched or len(obs) == 1:
            return self._run(obs, states)
        return np.concatenate([self._run(obs[k : k + 1], states[k : k + 1]) for k in range(len(obs))])

    def _run(self, obs: np.ndarray, memory: np.ndarray) -> np.ndarray:
        states = np.ascontiguousarray(memory.transpose(1, 2, 0, 3)) if self.recurrent else ()
        actions, *after = self._session.run(self._outputs, dict(zip(self._inputs, (obs, *states), strict=True)))
        if self.recurrent:
            memory[:] = np.stack(after).reshape(np.shape(states)).transpose(2, 0, 1, 3)
        return np.asarray(actions)

    def _actions_for(self, count: int) -> int:
        """The number of actions that each robot of a batch gets; 0 if the graph does not take that batch."""
        try:
            actions = self._run(np.zeros((count, *self._shape), np.float32), self._new_states(count))
        except Exception:  # ONNX Runtime's errors share no base class.
            return 0
        return actions.shape[1] if actions.ndim == 2 and len(actions) == count else 0


def _open(content: bytes, name: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    # Or it would take weights that the content lacks from the working directory.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception:  # ONNX Runtime's errors share no base class.
        raise _NotWhole(f"{name} is not a whole ONNX file with its weights inside. Export or copy it again.") from None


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
