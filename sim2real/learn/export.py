"""A checkpoint's actor as one self-contained ONNX file: `obs` [batch, inputs] to `actions` [batch, joints].

An LSTM also takes `h_in` and `c_in` and gives `h_out` and `c_out`, each [1, batch, width].
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from sim2real import __version__
from sim2real.compute.devices import start_warp
from sim2real.errors import InputError
from sim2real.interface.limits import LIMITS_KEY
from sim2real.interface.metadata import read_metadata
from sim2real.learn.ppo.network import plain_layers, run_layers
from sim2real.runtime.graph import action_bounds_at, limit_actions, limits_inside, rest_when_down, resting_actions
from sim2real.runtime.policy import Policy

OPSET = 18
IR_VERSION = 9  # The default is newer than the robot's ONNX Runtime reads.
TOLERANCE = 1e-4
PROBE = (4, 16)  # ticks and robots on which the file is compared with torch
LSTM_PREFIX = "rnn.rnn."
ONNX_GATES = [0, 3, 1, 2]  # torch's gates go input, forget, cell, output; ONNX's go input, output, forget, cell

Tensors = Mapping[str, torch.Tensor]


def export_policy(checkpoint: Mapping[str, Any], source: object = "The checkpoint") -> bytes:
    """The ONNX file's content. Input limits, scaling and the actions' limits are inside. It is checked on torch."""
    start_warp()  # The network's layers are kernels.
    try:
        model, obs, expected = _convert(checkpoint, source)
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, RuntimeError, onnx.checker.ValidationError) as error:
        problem = f"has no {error}" if isinstance(error, KeyError) else "holds an actor whose parts do not fit"
        raise InputError(
            f"{source} {problem}, so it cannot be exported. Use a file from a run's checkpoints/."
        ) from None

    content: bytes = model.SerializeToString()
    policy = Policy(content, str(source))
    memory = policy.new_memory(obs.shape[1])
    actions = np.stack([policy(tick, memory) for tick in obs])
    clip = checkpoint["action_clip"]
    bounds = action_bounds_at(policy.interface, obs) if limits_inside(model) else (-clip, clip)
    expected = expected.clip(-clip, clip)
    if checkpoint.get("rests_when_down"):
        expected = resting_actions(policy.interface, obs, expected)
    gap = np.abs(actions - expected.clip(*bounds)).max() / max(1.0, np.abs(expected).max())
    if not gap <= TOLERANCE:
        raise RuntimeError(f"The exported policy differs from the trained network by {gap:.3g}.")
    return content


def _convert(checkpoint: Mapping[str, Any], source: object) -> tuple[onnx.ModelProto, np.ndarray, np.ndarray]:
    """The model; and some observations, (ticks, robots, inputs), with what torch makes of them before the clip."""
    learner, clip = checkpoint["learner"], float(checkpoint["action_clip"])
    encoder = {key: learner["encoders"][f"actor.{key}"].cpu() for key in ("low", "high", "matrix", "offset")}
    actor = {key: value.cpu() for key, value in learner["actor_state_dict"].items()}
    command_map = checkpoint.get("command_map", {})
    if not (
        clip > 0 and all(each.isfinite().all() for part in (encoder, actor, command_map) for each in part.values())
    ):
        raise InputError(f"{source} holds numbers that are not finite: its training diverged. Use an earlier one.")

    obs = torch.randn(*PROBE, len(encoder["low"]), generator=torch.Generator().manual_seed(0)) * 0.3
    rests = checkpoint.get("rests_when_down") and checkpoint["metadata"]
    if rests:  # Most of the robots are upright, so that the network acts.
        obs[:, 2:, read_metadata(checkpoint["metadata"], str(source))[0].layout.slices["projected_gravity"]] -= 1.0
    graph, seen, planned = _Graph(len(encoder["low"])), obs, 0.0
    if script := checkpoint.get("script"):
        twist = read_metadata(checkpoint["metadata"], str(source))[0].layout.slices["twist"].start
        rows = torch.arange(PROBE[0] * PROBE[1]).reshape(PROBE) * 7 % len(script["phases"])
        obs[..., twist : twist + 2], planned = script["phases"][rows], script["actions"][rows].numpy()
        seen = torch.cat([obs[..., : -script["hints"].shape[1]], script["hints"][rows]], dim=-1)
        graph.find_row(twist, script["phases"])
        graph.overwrite_end(script["hints"])
    seen = seen.clamp(encoder["low"], encoder["high"])
    graph.then("Max", "above", low=encoder["low"])
    graph.then("Min", "limited", high=encoder["high"])
    if command_map:
        seen = _add_command_map(graph, command_map, seen)
    encoded = seen @ encoder["matrix"] + encoder["offset"]
    add_actor = _add_lstm if any(key.startswith(LSTM_PREFIX) for key in actor) else _add_mlp
    with torch.no_grad():
        expected = add_actor(graph, encoder, actor, encoded).numpy() + planned
    if script:
        graph.add_row(script["actions"])
    graph.then("Clip", "actions", low=-clip, high=clip)

    model = graph.model(expected.shape[-1])
    helper.set_model_props(model, dict(checkpoint["metadata"]))
    if rests:
        rest_when_down(model, read_metadata(checkpoint["metadata"], str(source))[0])
    if LIMITS_KEY in checkpoint["metadata"]:
        limit_actions(model, read_metadata(checkpoint["metadata"], str(source))[0])
    onnx.checker.check_model(model)
    return model, obs.numpy(), expected


def _add_command_map(graph: "_Graph", command_map: Tensors, seen: torch.Tensor) -> torch.Tensor:
    """Add the map that `calibrate` fits. Return its output for `seen`."""
    directions, knots, weights, limit = (command_map[key] for key in ("directions", "knots", "weights", "limit"))
    mapped = limit > 0  # Over all inputs the map would take longer than the network.
    choice = torch.eye(len(limit))[:, mapped]
    with graph.added_to_input("calibrated"):
        graph.then("MatMul", "commands", choice=choice)
        graph.then("Gemm", "along", weight=directions[mapped], bias=-knots)
        graph.then("Relu", "bends")
        graph.then("MatMul", "correction", weight=weights[:, mapped])
        graph.then("Max", "correction_above", low=-limit[mapped])
        graph.then("Min", "correction_limited", high=limit[mapped])
        graph.then("MatMul", "correction_placed", choice=choice.T)
    return seen + ((seen @ directions - knots).relu() @ weights).clamp(-limit, limit)


def _add_mlp(graph: "_Graph", encoder: Tensors, actor: Tensors, encoded: torch.Tensor) -> torch.Tensor:
    """Add a `MirrorMlp` as plain layers. Return its output for `encoded`."""
    weights = [value for key, value in actor.items() if key.startswith("mlp.weights.")]
    head = actor["mlp.bias"], actor["mlp.output_basis"]
    matrix, offset, bias, basis = (tensor.numpy() for tensor in (encoder["matrix"], encoder["offset"], *head))
    graph.layers(plain_layers(matrix, offset, [weight.numpy() for weight in weights], bias, basis))
    return run_layers(encoded.flatten(0, 1), weights, *head).unflatten(0, PROBE)


def _add_lstm(graph: "_Graph", encoder: Tensors, actor: Tensors, encoded: torch.Tensor) -> torch.Tensor:
    """Add an `LstmActor`. Return its output for the sequence `encoded`."""
    cell = {key.removeprefix(LSTM_PREFIX): value for key, value in actor.items() if key.startswith(LSTM_PREFIX)}
    gates = {key: value.unflatten(0, (4, -1))[ONNX_GATES].flatten(0, 1)[None] for key, value in cell.items()}
    names = [key.removesuffix(".weight") for key in actor if key.startswith("mlp.") and key.endswith(".weight")]
    layers = [(actor[f"{name}.weight"].T, actor[f"{name}.bias"]) for name in names]
    width = cell["weight_hh_l0"].shape[1]

    graph.then("Gemm", "encoded", weight=encoder["matrix"], bias=encoder["offset"])
    graph.lstm(gates["weight_ih_l0"], gates["weight_hh_l0"], torch.hstack([gates["bias_ih_l0"], gates["bias_hh_l0"]]))
    graph.layers(layers)

    with torch.random.fork_rng(devices=[]):  # A new module draws weights, and training's draws must not shift.
        lstm = torch.nn.LSTM(encoded.shape[-1], width)
    lstm.load_state_dict(cell)
    x = torch.cat([encoded, lstm(encoded)[0]], dim=-1)
    for k, (weight, bias) in enumerate(layers):
        x = (x.relu() if k else x) @ weight + bias
    return x


class _Graph:
    """A chain of ONNX nodes from `obs`, each of which reads the one before."""

    def __init__(self, num_inputs: int) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs = [_floats("obs", "batch", num_inputs)]
        self._states: list[onnx.ValueInfoProto] = []
        self._last = "obs"

    def _constant(self, name: str, values: Any, dtype: type = np.float32) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(values).astype(dtype), name))
        return name

    def then(self, operation: str, name: str, **constants: Any) -> None:
        inputs = [self._constant(f"{name}.{key}", values) for key, values in constants.items()]
        self._nodes.append(helper.make_node(operation, [self._last, *inputs], [name]))
        self._last = name

    @contextmanager
    def added_to_input(self, name: str) -> Iterator[None]:
        """The nodes that are added meanwhile make a residual branch."""
        before = self._last
        yield
        self._nodes.append(helper.make_node("Add", [before, self._last], [name]))
        self._last = name

    def _slice(self, name: str, start: int, stop: int) -> None:
        ends = [self._constant(f"{name}.{k}", [value], np.int64) for k, value in enumerate((start, stop, 1))]
        self._nodes.append(helper.make_node("Slice", ["obs", *ends], [name]))

    def _row_of(self, name: str, table: torch.Tensor) -> str:
        self._nodes.append(helper.make_node("Gather", [self._constant(f"{name}.table", table), "row"], [name]))
        return name

    def find_row(self, first: int, phases: torch.Tensor) -> None:
        """Of a script: the one whose phase is nearest to the cosine and the sine at the inputs from `first`."""
        self._slice("phase", first, first + 2)
        self._nodes += [
            helper.make_node("MatMul", ["phase", self._constant("phases", phases.T)], ["nearness"]),
            helper.make_node("ArgMax", ["nearness"], ["row"], axis=1, keepdims=0),
        ]

    def overwrite_end(self, table: torch.Tensor) -> None:
        """Put that row of `table` in place of the last inputs."""
        self._slice("sensed", 0, -table.shape[1])
        self._nodes.append(helper.make_node("Concat", ["sensed", self._row_of("hints", table)], ["informed"], axis=1))
        self._last = "informed"

    def add_row(self, table: torch.Tensor) -> None:
        self._nodes.append(helper.make_node("Add", [self._last, self._row_of("planned", table)], ["corrected"]))
        self._last = "corrected"

    def layers(self, layers: Sequence[tuple[Any, Any]]) -> None:
        """`x @ weight + bias`, with ReLU between."""
        for k, (weight, bias) in enumerate(layers):
            self.then("Gemm", f"layer{k}", weight=weight, bias=bias)
            if k < len(layers) - 1:
                self.then("Relu", f"relu{k}")

    def lstm(self, from_input: torch.Tensor, from_state: torch.Tensor, bias: torch.Tensor) -> None:
        """One tick of an LSTM, whose output is appended to its input."""
        width, time_axis = from_state.shape[-1], self._constant("time_axis", [0], np.int64)
        weights = [self._constant(f"lstm.{k}", v) for k, v in zip("WRB", (from_input, from_state, bias), strict=True)]
        self._nodes += [
            helper.make_node("Unsqueeze", [self._last, time_axis], ["tick"]),
            helper.make_node("LSTM", ["tick", *weights, "", "h_in", "c_in"], ["", "h_out", "c_out"], hidden_size=width),
            helper.make_node("Squeeze", ["h_out", time_axis], ["recalled"]),
            helper.make_node("Concat", [self._last, "recalled"], ["latent"], axis=1),
        ]
        self._inputs += [_floats(name, 1, "batch", width) for name in ("h_in", "c_in")]
        self._states += [_floats(name, 1, "batch", width) for name in ("h_out", "c_out")]
        self._last = "latent"

    def model(self, num_actions: int) -> onnx.ModelProto:
        outputs = [_floats(self._last, "batch", num_actions), *self._states]
        return helper.make_model(
            helper.make_graph(self._nodes, "policy", self._inputs, outputs, self._constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="microduck-sim2real",
            producer_version=__version__,
        )


def _floats(name: str, *shape: int | str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
