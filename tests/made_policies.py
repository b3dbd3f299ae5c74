"""Policies whose behaviour is known without training: linear maps, with mjlab's metadata or ours."""

import numpy as np
from foreign_policies import mjlab_metadata, with_metadata
from onnx import TensorProto, helper, numpy_helper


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
