"""The neural drive: an MLP over a history of errors and speeds, or an LSTM. All joints of a group share its weights.

Its law is the network's tangent at the present state, `effort + stiffness (q - q0) + damping (v - v0)`. Explicit mode
needs only the first term. For implicit mode the slopes are central differences, taken once a step.

Each layer is a launch with an array of its own, and sums sit in functions of their own: Warp's gradients need both.
"""

import math
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Annotated, Any, Self, get_args

import numpy as np
import pydantic
import warp as wp

from sim2real.actuators.law import DRIVES, Drive
from sim2real.actuators.neural.network import SAME_STEP, Activation, Network
from sim2real.actuators.part import Group, Signals
from sim2real.compute.batch import Field, Launch, kernel
from sim2real.settings import Positive
from sim2real.spatial.scalar import absolute, add, clamp, div, exp, maximum, minimum, mul, splat, sub  # noqa: F401

# The memory's rows. From HISTORY on: past errors and speeds in pairs, newest first; then each LSTM's hidden and cell.
EFFORT, POSITION, SPEED, STIFFNESS, DAMPING, HISTORY = range(6)
_, RELU, ELU, TANH, SIGMOID, SOFTSIGN, _ = range(len(get_args(Activation)))
NUDGE = 0.01  # of a scaled input, for the slopes
MARGIN = 0.1  # keeps the implicit solve from turning singular


@wp.func
def _sigmoid(x: Any) -> Any:
    return 1.0 / (1.0 + exp(clamp(0.0 - x, -40.0, 40.0)))


@wp.func
def _tanh(x: Any) -> Any:
    return _sigmoid(x * 2.0) * 2.0 - 1.0


@wp.func
def _activate(activation: int, x: Any) -> Any:
    if activation == RELU:
        return maximum(x, 0.0)
    if activation == ELU:
        return maximum(x, 0.0) + exp(minimum(x, 0.0)) - 1.0
    if activation == TANH:
        return _tanh(x)
    if activation == SIGMOID:
        return _sigmoid(x)
    if activation == SOFTSIGN:
        return x / (1.0 + absolute(x))
    return x


@wp.func
def _weighted_sum(weight: wp.array2d[float], row: int, values: Any, first: int, k: int, e: int, zero: Any) -> Any:
    total = zero * 0.0
    for i in range(weight.shape[1]):
        total = total + values[first + i, k, e] * weight[row, i]
    return total


@kernel
def _gather_inputs(
    slots: wp.array[int],
    ages: wp.array[int],
    errors_first: int,
    scale: wp.vec2,
    nudge: wp.vec2,
    target: wp.array2d[Any],
    position: wp.array2d[Any],
    speed: wp.array2d[Any],
    memory: wp.array3d[Any],
    out: wp.array3d[Any],
) -> None:
    k, e = wp.tid()
    j = slots[k]
    for i in range(ages.shape[0]):
        error_row = i + (1 - errors_first) * ages.shape[0]
        speed_row = i + errors_first * ages.shape[0]
        if ages[i] == 0:
            out[error_row, k, e] = (target[j, e] - position[j, e]) * scale[0] + nudge[0]
            out[speed_row, k, e] = speed[j, e] * scale[1] + nudge[1]
        else:
            out[error_row, k, e] = memory[HISTORY + 2 * ages[i] - 2, k, e] * scale[0]
            out[speed_row, k, e] = memory[HISTORY + 2 * ages[i] - 1, k, e] * scale[1]


@kernel
def _apply_layer(
    weight: wp.array2d[float],
    recurrent: wp.array2d[float],
    bias: wp.array[float],
    activation: int,
    hidden_row: int,
    values: wp.array3d[Any],
    memory: wp.array3d[Any],
    out: wp.array3d[Any],
) -> None:
    """out = activation(weight values + recurrent hidden + bias)."""
    k, e = wp.tid()
    zero = splat(values[0, k, e], 0.0)
    for row in range(bias.shape[0]):
        fed = _weighted_sum(weight, row, values, 0, k, e, zero)
        kept = _weighted_sum(recurrent, row, memory, hidden_row, k, e, zero)
        out[row, k, e] = _activate(activation, fed + kept + bias[row])


@kernel
def _apply_gates(
    hidden_row: int, advance: int, gates: wp.array3d[Any], memory: wp.array3d[Any], out: wp.array3d[Any]
) -> None:
    """c = sigmoid(f) c + sigmoid(i) tanh(g);  h = sigmoid(o) tanh(c)."""
    k, e = wp.tid()
    n = out.shape[0]
    for u in range(n):
        kept = _sigmoid(gates[2 * n + u, k, e]) * memory[hidden_row + n + u, k, e]
        cell = kept + _sigmoid(gates[u, k, e]) * _tanh(gates[3 * n + u, k, e])
        hidden = _sigmoid(gates[n + u, k, e]) * _tanh(cell)
        out[u, k, e] = hidden
        if advance != 0:
            memory[hidden_row + u, k, e] = hidden
            memory[hidden_row + n + u, k, e] = cell


@kernel
def _keep_slopes(
    slots: wp.array[int],
    dt: float,
    factor: wp.vec2,
    more_error: wp.array3d[Any],
    less_error: wp.array3d[Any],
    more_speed: wp.array3d[Any],
    less_speed: wp.array3d[Any],
    inverse_inertia: wp.array3d[Any],
    memory: wp.array3d[Any],
) -> None:
    """Slopes that feed a motion are scaled down together, until 1 - h A (stiffness h + damping) >= MARGIN."""
    k, e = wp.tid()
    stiffness = (less_error[0, k, e] - more_error[0, k, e]) * factor[0]
    damping = (more_speed[0, k, e] - less_speed[0, k, e]) * factor[1]
    feedback = inverse_inertia[slots[k], slots[k], e] * (stiffness * dt + damping) * dt
    excess = maximum(feedback / (1.0 - MARGIN), 1.0)
    memory[STIFFNESS, k, e] = stiffness / excess
    memory[DAMPING, k, e] = damping / excess


@kernel
def _keep_effort(
    slots: wp.array[int],
    history: int,
    effort_scale: float,
    output: wp.array3d[Any],
    target: wp.array2d[Any],
    position: wp.array2d[Any],
    speed: wp.array2d[Any],
    memory: wp.array3d[Any],
    effort: wp.array2d[Any],
) -> None:
    """Store the result and the state that it holds at, and age the history by a step."""
    k, e = wp.tid()
    j = slots[k]
    effort[j, e] = output[0, k, e] * effort_scale
    memory[EFFORT, k, e] = output[0, k, e] * effort_scale
    memory[POSITION, k, e] = position[j, e]
    memory[SPEED, k, e] = speed[j, e]
    for i in range(2 * history - 2):
        row = HISTORY + 2 * history - 1 - i
        memory[row, k, e] = memory[row - 2, k, e]
    if history > 0:
        memory[HISTORY, k, e] = target[j, e] - position[j, e]
        memory[HISTORY + 1, k, e] = speed[j, e]


@wp.func
def _tangent_law(p: Any, memory: Any, k: int, e: int, x: Any) -> Any:
    change = memory[STIFFNESS, k, e] * (x.position - memory[POSITION, k, e])
    return memory[EFFORT, k, e] + change + memory[DAMPING, k, e] * (x.speed - memory[SPEED, k, e])


def _loaded(source: Any) -> Any:
    return Network.load(source) if isinstance(source, str | Path) else source


@DRIVES.register
class NeuralDrive(Drive):
    """A learnt actuator model."""

    network: Annotated[Network, pydantic.BeforeValidator(_loaded)]  # an ONNX file; stored as its numbers
    dt: Positive | None = None  # the step that the network was made for, if its file does not say [s]

    uses_feedforward = False
    law = _tangent_law

    @pydantic.model_validator(mode="after")
    def _has_one_step(self) -> Self:
        if self.dt and self.network.dt and not math.isclose(self.dt, self.network.dt, rel_tol=SAME_STEP):
            raise ValueError(f"dt is {self.dt:g}, and the network's file says {self.network.dt:g}. Leave dt out")
        return self

    def assuming_step(self, dt: float) -> Drive:
        return self if self.dt or self.network.dt else self.model_copy(update={"dt": dt})

    def at_step(self, dt: float) -> Drive:
        network = self.network.at_step(self.network.dt or self.dt or dt, dt)
        return self.model_copy(update={"network": network, "dt": dt})

    def memory_size(self) -> int:
        return HISTORY + 2 * max(self.network.input_idx) + 2 * sum(layer.hidden for layer in self.network.layers)

    def group_key(self) -> Hashable:
        return self

    def stages(self, group: Group, s: Signals) -> Sequence[Launch]:
        net = self.network
        launches, output = self._evaluate(group, s, (0.0, 0.0), advance=True)
        read = [group.slots, max(net.input_idx), net.effort_scale, output, s.target, s.position, s.motor_speed]
        return [*launches, Launch(_keep_effort, [*read, group.memory, s.effort], len(group.joints))]

    def slope_stages(self, group: Group, s: Signals, inverse_inertia: Field) -> Sequence[Launch]:
        net = self.network
        nudges = ((NUDGE, 0.0), (-NUDGE, 0.0), (0.0, NUDGE), (0.0, -NUDGE))
        runs, outputs = zip(*(self._evaluate(group, s, nudge, advance=False) for nudge in nudges), strict=True)
        factor = wp.vec2(*(scale * net.effort_scale / (2 * NUDGE) for scale in (net.pos_scale, net.vel_scale)))
        arguments = [group.slots, s.dt, factor, *outputs, inverse_inertia, group.memory]
        return [*(launch for run in runs for launch in run), Launch(_keep_slopes, arguments, len(group.joints))]

    def _evaluate(
        self, group: Group, s: Signals, nudge: tuple[float, float], advance: bool
    ) -> tuple[list[Launch], Field]:
        """The launches that run the network with `nudge` added to its present inputs, and where the output is."""
        net, batch, count = self.network, group.batch, len(group.joints)

        def scratch(rows: int) -> Field:
            return Field(batch, np.zeros((rows, count), np.float32))

        values = scratch(2 * len(net.input_idx))
        layout = [group.slots, batch.shared(net.input_idx, int), int(net.input_order == "pos_vel")]
        read = [wp.vec2(net.pos_scale, net.vel_scale), wp.vec2(*nudge), s.target, s.position, s.motor_speed]
        launches = [Launch(_gather_inputs, [*layout, *read, group.memory, values], count)]
        hidden_row = HISTORY + 2 * max(net.input_idx)
        for layer in net.layers:
            numbers = [*np.hsplit(np.array(layer.weight), [values.shape[0]]), layer.bias]
            constants = [*(batch.shared(n, float) for n in numbers), get_args(Activation).index(layer.activation)]
            source, values = values, scratch(len(layer.bias))
            launches.append(Launch(_apply_layer, [*constants, hidden_row, source, group.memory, values], count))
            if layer.hidden:
                gates, values = values, scratch(layer.hidden)
                launches.append(Launch(_apply_gates, [hidden_row, int(advance), gates, group.memory, values], count))
                hidden_row += 2 * layer.hidden
        return launches, values
