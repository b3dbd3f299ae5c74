"""Puts the joints' limits inside a policy's graph, for a runtime that has none, such as the onboard daemon."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from sim2real.interface import PolicyInterface

PREFIX = "joint_limits."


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


def limit_actions(model: onnx.ModelProto, interface: PolicyInterface) -> None:
    """Clip the actions of `model`, whose input and output are those of `interface`, as the raw chain clips targets."""
    graph, unlimited = model.graph, f"{PREFIX}input"
    obs = "obs" if len(graph.input) > 1 else graph.input[0].name
    actions = "actions" if len(graph.output) > 1 else graph.output[0].name
    for names in (names for node in graph.node for names in (node.input, node.output)):
        names[:] = [unlimited if name == actions else name for name in names]

    def constant(values: Any, dtype: type = np.float32) -> str:
        name = f"{PREFIX}constant{len(graph.initializer)}"
        graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def node(operation: str, *inputs: str, **attributes: Any) -> str:
        name = f"{PREFIX}node{len(graph.node)}"
        graph.node.append(helper.make_node(operation, inputs, [name], **attributes))
        return name

    low, high = map(constant, interface.action_bounds)
    if interface.limits and interface.limits.overreach and "joint_pos" in interface.layout.slices:
        columns = constant(np.arange(interface.layout.size)[interface.layout.slices["joint_pos"]], np.int64)
        reached = node("Div", node("Gather", obs, columns, axis=1), constant(interface.action_scales))
        overreach = constant(interface.limits.overreach)
        low = node("Sub", low, node("Mul", node("Relu", node("Sub", reached, low)), overreach))
        high = node("Add", high, node("Mul", node("Relu", node("Sub", high, reached)), overreach))
    graph.node.append(helper.make_node("Min", [node("Max", unlimited, low), high], [actions]))
