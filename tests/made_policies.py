"""Policies whose behaviour is known without training: linear maps, with mjlab's metadata or ours."""

from dataclasses import replace

import numpy as np
from foreign_policies import mjlab_metadata, with_metadata
from onnx import TensorProto, helper, numpy_helper

from sim2real.interface import Role
from sim2real.interface.limits import Limits
from sim2real.interface.metadata import write_metadata
from sim2real.runtime import Policy
from sim2real.shipped import asset


def linear_policy(weight, bias=0.0, input_name="obs", batch=1, metadata=None):
    """The file's content, for actions = obs @ weight + bias."""
    inputs, outputs = np.shape(weight)
    constants = {"weight": weight, "bias": np.zeros(outputs) + bias}
    graph = helper.make_graph(
        [helper.make_node("Gemm", [input_name, *constants], ["actions"])],
        "linear",
        [helper.make_tensor_value_info(input_name, TensorProto.FLOAT, [batch, inputs])],
        [helper.make_tensor_value_info("actions", TensorProto.FLOAT, [batch, outputs])],
        [numpy_helper.from_array(np.float32(values), name) for name, values in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    return with_metadata(model.SerializeToString(), metadata or mjlab_metadata(inputs))


def head_follower(**changes):
    """Holds the home pose, except that the head's joints go where the head command says."""
    weight = np.zeros((61, 14))
    weight[51:55, 5:9] = np.eye(4)
    return linear_policy(weight, metadata=mjlab_metadata(**changes))


def with_role(slot, duration_s=None, gets_up=False, content=None, task=None, training=None, **changes):
    """The shipped walk, or the network in `content`, unlimited in another role. `changes` are to its interface."""
    shipped = Policy.load("velocity")
    interface = replace(
        shipped.interface, role=Role(slot, duration_s, gets_up), **{"sources": {}, "limits": Limits({})} | changes
    )
    record = {key: value for key, value in shipped.training.items() if key != "task_settings"}
    if task and asset("policies", task).is_dir():
        record["task_settings"] = Policy.load(task).training["task_settings"]
    record |= {"task": task or f"made_{slot}"} | (training or {})
    return with_metadata(content or shipped.content, write_metadata(interface, record))
