"""ONNX files as other trainers write them: torch's exporter on rsl_rl's models, with mjlab's metadata."""

import io
import warnings

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from rsl_rl.models import MLPModel, RNNModel
from tensordict import TensorDict

from sim2real.runtime.policy import find_policy

JOINTS = [
    *(f"left_{part}" for part in ("hip_yaw", "hip_roll", "hip_pitch", "knee", "ankle")),
    *("neck_pitch", "head_pitch", "head_yaw", "head_roll"),
    *(f"right_{part}" for part in ("hip_yaw", "hip_roll", "hip_pitch", "knee", "ankle")),
]
HOME = [0, -0.087, -0.458, -0.005, 0.453, 0.349, 0.349, 0, 0, 0, 0.087, 0.458, 0.005, -0.453]
TERMS = "base_ang_vel,projected_gravity,joint_pos,joint_vel,actions,command"
SETTLED = {"control_dt": "0.02", "imu_axes": "1,0,0,0,1,0,0,0,1", "root_axes": "1,0,0,0,1,0,0,0,1"}
SETTLED["role"] = "walk"  # With these, `drive` has nothing to guess.


def mjlab_metadata(inputs=61, **changes):
    values = {
        "run_path": "local",
        "joint_names": ",".join(JOINTS),
        "default_joint_pos": ",".join(f"{angle:.3f}" for angle in HOME),
        "observation_names": TERMS + (",head_command,body_command" if inputs == 61 else ""),
        "action_scale": "1.0",
    }
    return {key: value for key, value in (values | changes).items() if value is not None}


def with_metadata(content, metadata):
    model = onnx.load_from_string(content)
    onnx.helper.set_model_props(model, metadata)
    return model.SerializeToString()


def rewrapped_walker(before=None, after=None, **changes):
    """The shipped walker as walker(obs @ before) @ after, with mjlab's metadata."""
    model = onnx.load(find_policy("velocity"))
    before, after = np.eye(61) if before is None else before, np.eye(14) if after is None else after
    graph = model.graph
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [f"own_{name}" if name in ("obs", "actions") else name for name in names]
    graph.node.insert(0, helper.make_node("MatMul", ["obs", "before"], ["own_obs"]))
    graph.node.append(helper.make_node("MatMul", ["own_actions", "after"], ["actions"]))
    graph.initializer.extend(
        numpy_helper.from_array(np.float32(v), k) for k, v in (("before", before), ("after", after))
    )
    graph.input[0].CopyFrom(helper.make_tensor_value_info("obs", TensorProto.FLOAT, ["batch", len(before)]))
    graph.output[0].CopyFrom(helper.make_tensor_value_info("actions", TensorProto.FLOAT, ["batch", after.shape[1]]))
    exact = next(entry.value for entry in model.metadata_props if entry.key == "default_joint_pos")
    return with_metadata(model.SerializeToString(), mjlab_metadata(**{"default_joint_pos": exact} | changes))


def foreign_policy(inputs=61, memory=None, symbolic=False, outputs=14, **changes):
    """The torch model, and its file's content. `memory` is "lstm" or "gru"."""
    torch.manual_seed(0)
    arguments = (TensorDict({"obs": torch.zeros(1, inputs)}, [1]), {"actor": ["obs"]}, "actor", outputs, [16])
    model = (
        RNNModel(*arguments, rnn_type=memory, rnn_hidden_dim=8, rnn_num_layers=2) if memory else MLPModel(*arguments)
    )
    module, content = model.as_onnx(), io.BytesIO()
    names = {"input_names": module.input_names, "output_names": module.output_names}
    axes = {name: {int("_" in name): "batch"} for group in names.values() for name in group} if symbolic else None
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module, module.get_dummy_inputs(), content, **names, dynamic_axes=axes, opset_version=18, dynamo=False
        )
    return model, with_metadata(content.getvalue(), mjlab_metadata(inputs, **changes))
