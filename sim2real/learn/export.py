"""A checkpoint's actor as one self-contained ONNX file: `obs` [batch, inputs] to `actions` [batch, joints]."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from sim2real import __version__
from sim2real.learn.network import plain_layers, run_layers
from sim2real.runtime.policy import Policy

OPSET = 18
IR_VERSION = 9  # The default is newer than the robot's ONNX Runtime reads.
TOLERANCE = 1e-4


def export_policy(checkpoint: Mapping[str, Any]) -> bytes:
    """The ONNX file's content. Input limits, scaling and the action clip are inside. It is checked on torch."""
    learner = checkpoint["learner"]
    encoder = {key.removeprefix("actor."): value.cpu() for key, value in learner["encoders"].items()}
    actor = {key.removeprefix("mlp."): value.cpu() for key, value in learner["actor_state_dict"].items()}
    weights = [value for key, value in actor.items() if key.startswith("weights.")]
    clip = checkpoint["action_clip"]

    tensors = (encoder["matrix"], encoder["offset"], actor["bias"], actor["output_basis"])
    matrix, offset, bias, basis = (tensor.numpy() for tensor in tensors)
    layers = plain_layers(matrix, offset, [weight.numpy() for weight in weights], bias, basis)
    model = _graph(encoder["low"].numpy(), encoder["high"].numpy(), layers, clip)
    helper.set_model_props(model, dict(checkpoint["metadata"]))
    onnx.checker.check_model(model)
    content: bytes = model.SerializeToString()

    obs = torch.randn(64, len(matrix), generator=torch.Generator().manual_seed(0)) * 0.3
    encoded = torch.addmm(encoder["offset"], obs.clamp(encoder["low"], encoder["high"]), encoder["matrix"])
    expected = run_layers(encoded, weights, actor["bias"], actor["output_basis"]).numpy()
    actions = Policy(content, "The exported policy")(obs.numpy())
    gap = np.abs(actions - expected.clip(-clip, clip)).max() / max(1.0, np.abs(expected).max())
    if not gap <= TOLERANCE:
        raise RuntimeError(f"The exported policy differs from the trained network by {gap:.3g}.")
    return content


def _graph(
    low: np.ndarray, high: np.ndarray, layers: list[tuple[np.ndarray, np.ndarray]], clip: float
) -> onnx.ModelProto:
    nodes: list[onnx.NodeProto] = []
    constants: list[TensorProto] = []

    def then(operation: str, name: str, **inputs: Any) -> None:
        constants.extend(numpy_helper.from_array(np.asarray(v, np.float32), f"{name}.{k}") for k, v in inputs.items())
        source = nodes[-1].output[0] if nodes else "obs"
        nodes.append(helper.make_node(operation, [source, *(f"{name}.{key}" for key in inputs)], [name]))

    then("Max", "above", low=low)
    then("Min", "limited", high=high)
    for k, (weight, bias) in enumerate(layers):
        then("Gemm", f"layer{k}", weight=weight, bias=bias)
        if k < len(layers) - 1:
            then("Relu", f"relu{k}")
    then("Clip", "actions", low=-clip, high=clip)

    obs = helper.make_tensor_value_info("obs", TensorProto.FLOAT, ["batch", len(low)])
    actions = helper.make_tensor_value_info("actions", TensorProto.FLOAT, ["batch", len(layers[-1][1])])
    return helper.make_model(
        helper.make_graph(nodes, "policy", [obs], [actions], constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="microduck-sim2real",
        producer_version=__version__,
    )
