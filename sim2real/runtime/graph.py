"""Puts safeguards inside a policy's graph, for a runtime that has none, such as the onboard daemon."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from sim2real.interface import PolicyInterface

PREFIX = "joint_limits."
TIPPED, FADE = (
    -0.875,
    0.055,
)  # in gravity's z: from 29 to 35 degrees. A robot that is propped on its head tilts no more.
GIVE = 0.8  # A resting servo's target is this share of the way from home to where it is.


def limits_inside(model: onnx.ModelProto) -> bool:
    return any(tensor.name.startswith(PREFIX) for tensor in model.graph.initializer)


def action_bounds_at(interface: PolicyInterface, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest actions that `limit_actions` lets through, for inputs of shape (..., inputs)."""
    low, high = interface.action_bounds
    if not (interface.limits and "joint_pos" in interface.layout.slices):
        return low, high
    reached, overreach = (
        obs[..., interface.layout.slices["joint_pos"]] / interface.action_scales,
        interface.limits.overreach,
    )
    return low - (reached - low).clip(min=0) * overreach, high + (high - reached).clip(min=0) * overreach


class _Tail:
    """Nodes between the `actions` that a model has and its output."""

    def __init__(self, model: onnx.ModelProto, interface: PolicyInterface, prefix: str) -> None:
        self._graph, self._layout, self._prefix = model.graph, interface.layout, prefix
        self._obs = "obs" if len(model.graph.input) > 1 else model.graph.input[0].name
        self._output = "actions" if len(model.graph.output) > 1 else model.graph.output[0].name
        self.actions = f"{prefix}input"
        for names in (names for node in model.graph.node for names in (node.input, node.output)):
            names[:] = [self.actions if name == self._output else name for name in names]

    def constant(self, values: Any, dtype: type = np.float32) -> str:
        name = f"{self._prefix}constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def node(self, operation: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self._prefix}node{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operation, inputs, [name], **attributes))
        return name

    def block(self, name: str, part: slice = slice(None)) -> str:
        """Of the model's input."""
        columns = np.arange(self._layout.size)[self._layout.slices[name]][part]
        return self.node("Gather", self._obs, self.constant(columns, np.int64), axis=1)

    def end(self, operation: str, *inputs: str) -> None:
        self._graph.node.append(helper.make_node(operation, inputs, [self._output]))


def limit_actions(model: onnx.ModelProto, interface: PolicyInterface) -> None:
    """Clip the actions of `model`, whose input and output are those of `interface`, as the raw chain clips targets."""
    tail = _Tail(model, interface, PREFIX)
    constant, node = tail.constant, tail.node
    low, high = map(constant, interface.action_bounds)
    if interface.limits and interface.limits.overreach and "joint_pos" in interface.layout.slices:
        reached = node("Div", tail.block("joint_pos"), constant(interface.action_scales))
        overreach = constant(interface.limits.overreach)
        low = node("Sub", low, node("Mul", node("Relu", node("Sub", reached, low)), overreach))
        high = node("Add", high, node("Mul", node("Relu", node("Sub", high, reached)), overreach))
    tail.end("Min", node("Max", tail.actions, low), high)


def resting_actions(interface: PolicyInterface, obs: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """What `rest_when_down` makes of a network's `actions`."""
    blocks = interface.layout.slices
    down = ((obs[..., blocks["projected_gravity"]][..., 2:] - TIPPED) / FADE).clip(0, 1)
    return np.asarray(actions + (obs[..., blocks["joint_pos"]] * GIVE / interface.action_scales - actions) * down)


def rest_when_down(model: onnx.ModelProto, interface: PolicyInterface) -> None:
    """Once the robot has tipped, fade the actions of `model` into ones that leave each joint nearly where it is."""
    tail = _Tail(model, interface, "rest.")
    constant, node = tail.constant, tail.node
    beyond = node("Sub", tail.block("projected_gravity", slice(2, 3)), constant(TIPPED))
    down = node("Clip", node("Div", beyond, constant(FADE)), constant(0.0), constant(1.0))
    resting = node("Mul", tail.block("joint_pos"), constant(GIVE / np.asarray(interface.action_scales)))
    tail.end("Add", tail.actions, node("Mul", node("Sub", resting, tail.actions), down))
