"""Random ONNX networks in the format of Newton's neural drives."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SCALES = {"pos_scale": 1.5, "vel_scale": 0.4, "effort_scale": 2.0}


def _save(path, nodes, inputs, outputs, tensors, metadata):
    ends = [[helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in e.items()] for e in (inputs, outputs)]
    stored = [
        numpy_helper.from_array(v if v.dtype == np.int64 else v.astype(np.float32), k) for k, v in tensors.items()
    ]
    graph = helper.make_graph(nodes, "drive", *ends, stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    helper.set_model_props(model, {"metadata": json.dumps(SCALES | metadata)})
    onnx.save(model, path)
    return str(path)


def write_mlp(path, activation="Elu", inputs=None, outputs=1, **metadata):
    rng = np.random.default_rng(0)
    inputs = inputs or 2 * len(metadata.get("input_idx", [0]))
    shapes = {"w0": (8, inputs), "b0": 8, "w1": (outputs, 8), "b1": outputs}
    nodes = [
        helper.make_node("Gemm", ["x", "w0", "b0"], ["a"], transB=1),
        helper.make_node(activation, ["a"], ["b"]),
        helper.make_node("Gemm", ["b", "w1", "b1"], ["y"], transB=1),
    ]
    tensors = {name: rng.normal(0, 0.4, shape) for name, shape in shapes.items()}
    return _save(path, nodes, {"x": [None, inputs]}, {"y": [None, outputs]}, tensors, {"model_type": "mlp"} | metadata)


def write_lstm(path, **metadata):
    rng = np.random.default_rng(1)
    shapes = {"w": (1, 24, 2), "r": (1, 24, 6), "b": (1, 48), "w1": (1, 6), "b1": 1}
    tensors = {name: rng.normal(0, 0.4, shape) for name, shape in shapes.items()} | {"axes": np.array([0, 1])}
    nodes = [
        helper.make_node("LSTM", ["x", "w", "r", "b", "", "h0", "c0"], ["all", "h1", "c1"], hidden_size=6),
        helper.make_node("Squeeze", ["all", "axes"], ["last"]),
        helper.make_node("Gemm", ["last", "w1", "b1"], ["y"], transB=1),
    ]
    names = {"input": "x", "hidden_in": "h0", "cell_in": "c0", "output": "y", "hidden_out": "h1", "cell_out": "c1"}
    usual = {f"{key}_name": name for key, name in names.items()} | {"num_layers": 1, "hidden_size": 6}
    state = [1, None, 6]
    ends = {"x": [1, None, 2], "h0": state, "c0": state}, {"y": [None, 1], "h1": state, "c1": state}
    return _save(path, nodes, *ends, tensors, {"model_type": "lstm"} | usual | metadata)


def write_transposing(path, batch=None):
    """Three errors and three speeds, regrouped and scaled before each layer, and last multiplied as a column."""
    rng = np.random.default_rng(2)
    shapes = {"by_row": (2, 1), "by_place": (3, 2), "w0": (6, 8), "by_unit": (4, 2), "w1": (1, 8)}
    tensors = {name: rng.normal(0, 0.7, shape) for name, shape in shapes.items()}
    tensors |= {"pairs": np.array([-1, 2, 3]), "units": np.array([-1, 2, 4])}
    steps = [
        ("Reshape", ["pairs"], {}),
        ("Mul", ["by_row"], {}),
        ("Transpose", [], {"perm": [0, 2, 1]}),
        ("Sub", ["by_place"], {}),
        ("Flatten", [], {}),
        ("MatMul", ["w0"], {}),
        ("Reshape", ["units"], {}),
        ("Transpose", [], {"perm": [0, 2, 1]}),
        ("Add", ["by_unit"], {}),
        ("Tanh", [], {}),
        ("Flatten", [], {}),
        ("Transpose", [], {}),
    ]
    nodes = [helper.make_node(op, [f"t{k}", *more], [f"t{k + 1}"], **how) for k, (op, more, how) in enumerate(steps)]
    nodes.append(helper.make_node("MatMul", ["w1", f"t{len(steps)}"], ["y"]))
    metadata = dict.fromkeys(SCALES, 1.0) | {"input_idx": [0, 1, 2]}
    return _save(path, nodes, {"t0": [batch, 6]}, {"y": [1, batch]}, tensors, metadata)


def write_usd(path, scene="", **actuators):
    """Each keyword is a joint, with the schemas and the attribute lines of its actuator."""
    prims = [
        f'def PhysicsRevoluteJoint "{joint}" {{\n}}\n'
        f'def NewtonActuator "{joint}_motor" (prepend apiSchemas = {json.dumps(schemas)}) {{\n'
        + "\n".join([f"rel newton:targets = </robot/{joint}>", *lines, "}"])
        for joint, (schemas, *lines) in actuators.items()
    ]
    path.write_text('#usda 1.0\ndef Xform "robot" {\n' + "\n".join(prims) + "\n}\n" + scene)
    return path
