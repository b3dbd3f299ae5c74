"""Makes another trainer's network look like one of ours.

Outside, it has our interface: one tick of readings in the trunk's axes, and an action for every joint. Inside, the
readings are turned into its sensors' axes, cut down to the joints that it sees, clipped, scaled and stacked. So
whatever runs a policy, in simulation or on a robot, gives this one the same input.
"""

from dataclasses import dataclass

import numpy as np

from sim2real.errors import InputError
from sim2real.interface.daemon import fitting_daemon, shipped_daemons
from sim2real.interface.layout import Layout
from sim2real.interface.metadata import PolicyInterface, check_interface
from sim2real.interface.mjlab import ROUNDING, Declared, damaged
from sim2real.interface.role import Role
from sim2real.interface.setup import Setup, block_sizes

UPRIGHT = np.cos(np.radians(15.0))


@dataclass(frozen=True)
class ForeignInterface(PolicyInterface):
    """`passive` are those of its `joints` that it sees although they have no servo. Only a simulation can read them."""

    passive: tuple[str, ...] = ()


class Adapter:
    """Maps an observation in the layout of `interface` to the network's input, and its output to actions.

    A history is laid out as mjlab and Isaac Lab do it: oldest first, term by term unless it is left unflattened, and
    after a reset filled with the first observation.

    Attributes:
        memory_size: The number of values that it keeps for each robot; 0 without a history.
        work: What it does that the graph does not, in words; None if it hands everything on as it is.
    """

    def __init__(self, declared: Declared, setup: Setup) -> None:
        self.setup = setup
        self.interface = interface = _interface(declared, setup)
        self._shape, self._ticks = declared.input_shape, max(term.history for term in declared.terms)
        self._driven = np.array([interface.joints.index(name) for name in setup.driven])
        self._turns = _turns(declared, setup, interface.layout)

        slots, seen = np.arange(interface.layout.size), [interface.joints.index(name) for name in setup.seen]
        columns = {block: slots[where] for block, where in interface.layout.slices.items()}
        for block, joints in (("joint_pos", seen), ("joint_vel", seen), ("actions", self._driven)):
            if block in columns:
                columns[block] = columns[block][joints]
        if "twist" in columns:
            columns["twist"] = np.concatenate([columns[block] for block in setup.folded])
        terms = [(term, len(columns[term.block])) for term in declared.terms]
        if odd := [term.name for term, size in terms if term.scale.size not in (1, size)]:
            raise damaged(declared.source, f"observation_terms_scale does not fit {odd[0]}")
        self._columns = np.concatenate([columns[term.block] for term in declared.terms])
        self._scale = np.concatenate([np.broadcast_to(term.scale, size) for term, size in terms])
        self._low, self._high = np.concatenate([np.tile(term.clip, (size, 1)) for term, size in terms]).T

        past = np.arange(self._ticks * len(self._columns)).reshape(self._ticks, -1)
        by_term = zip(declared.terms, np.hsplit(past, np.cumsum([size for _, size in terms])[:-1]), strict=True)
        rows = [past] if declared.by_tick else [own[-term.history :] for term, own in by_term]
        self._stacking = np.concatenate([row.ravel() for row in rows])
        self.memory_size = 1 + past.size if self._ticks > 1 else 0  # The first value is 1 once it has begun.

        scaled = (self._scale != 1).any() or np.isfinite([self._low, self._high]).any()
        works = {
            "it observes a history, which is kept outside its graph": self._ticks > 1 or len(self._shape) > 1,
            "it does not see and drive every joint in one order": not interface.joints == setup.seen == setup.driven,
            "it reads its IMU in other axes than the trunk's": bool(self._turns),
            "its inputs must be scaled or clipped outside its graph": scaled,
        }
        self.work = next((work for work, needed in works.items() if needed), None)

    def inputs(self, obs: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """The network's input. `memory`, (batch, memory_size), is advanced in place; zeros are a reset."""
        obs = np.array(obs, float)
        for where, axes in self._turns:
            obs[:, where] = obs[:, where] @ axes
        now = np.clip(obs[:, self._columns], self._low, self._high) * self._scale
        if self.memory_size:
            earlier = np.where(memory[:, :1] > 0, memory[:, 1 + now.shape[1] :], np.tile(now, self._ticks - 1))
            memory[:, 0], memory[:, 1:] = 1.0, np.hstack([earlier, now])
            now = memory[:, 1 + self._stacking]
        return np.asarray(now).reshape(len(obs), *self._shape)

    def actions(self, outputs: np.ndarray) -> np.ndarray:
        """For every joint of the interface. One that the network does not drive gets zero, and so stays at home."""
        actions = np.zeros((len(outputs), len(self.interface.joints)), outputs.dtype)
        actions[:, self._driven] = outputs
        return actions


def _interface(declared: Declared, setup: Setup) -> ForeignInterface:
    joints = tuple(name for name in declared.home if name in setup.servos or name in setup.seen)
    sizes = block_sizes(len(joints), len(joints), len(setup.head))
    blocks = [part for term in declared.terms for part in (setup.folded if term.block == "twist" else [term.block])]
    scales = _for_each_action(declared, setup, "action_scale", declared.action_scale)
    if declared.action_offset:
        offsets = _for_each_action(declared, setup, "action_offset", declared.action_offset)
        if odd := [name for name, offset in offsets.items() if not abs(offset - declared.home[name]) <= 2 * ROUNDING]:
            raise InputError(
                f"The actions of {declared.source} are not relative to its default_joint_pos: action_offset differs "
                f"at {odd[0]}. Use a policy that was trained with use_default_offset."
            )
    first, dt = scales[setup.driven[0]], 1 / setup.control_hz
    daemon = fitting_daemon(setup.servos, dt)
    interface = ForeignInterface(
        joints,
        tuple(declared.home[name] for name in joints),
        setup.head,
        Layout(tuple((block, sizes[block]) for block in blocks)),
        first if len(declared.action_scale) == 1 else tuple(scales.get(name, first) for name in joints),
        dt,
        declared.role or Role(),
        daemon=shipped_daemons()[daemon].filters if daemon else None,
        passive=tuple(name for name in joints if name not in setup.servos),
    )
    try:
        check_interface(interface)
    except ValueError as error:
        raise damaged(declared.source, error) from None
    return interface


def _for_each_action(declared: Declared, setup: Setup, key: str, values: tuple[float, ...]) -> dict[str, float]:
    """By driven joint, from a list that has one value, or one for each action, or one for each listed joint."""
    if len(values) == 1:
        return dict.fromkeys(setup.driven, values[0])
    for joints in (setup.driven, declared.home, setup.servos):
        if len(joints) == len(values):
            return {name: value for name, value in zip(joints, values, strict=True) if name in setup.driven}
    raise damaged(declared.source, f"{key} must have one value, or one for each joint")


def _turns(declared: Declared, setup: Setup, layout: Layout) -> list[tuple[slice, np.ndarray]]:
    """The blocks that it reads in other axes than the trunk's, and those axes.

    The twist is commanded along the root body's x and y. A root that is not upright gives it no such meaning.
    """
    imu_gravity = any(term.name == "imu_projected_gravity" for term in declared.terms)
    frames = {"base_ang_vel": setup.imu_axes, "projected_gravity": setup.imu_axes if imu_gravity else setup.root_axes}
    if setup.root_axes[2, 2] > UPRIGHT:
        x, y = setup.root_axes[:2, 0] / np.linalg.norm(setup.root_axes[:2, 0])
        frames["twist"] = np.array([[x, -y, 0.0], [y, x, 0.0], [0.0, 0.0, 1.0]])
    return [
        (layout.slices[block], axes)
        for block, axes in frames.items()
        if block in layout.slices and not np.allclose(axes, np.eye(3), atol=ROUNDING)
    ]
