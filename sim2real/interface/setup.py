"""How another trainer's policy is set up on a robot: its joints, its rate and its sensors' frames.

Each comes from the file if that says it, and otherwise from the robot. What neither tells is asked for.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sim2real.errors import InputError
from sim2real.interface.layout import Layout
from sim2real.interface.mjlab import HISTORY_KEYS, Declared
from sim2real.shipped import REFERENCE

HEAD_WORDS = ("neck", "head")  # A joint with one of these in its name takes the head command.
COMMANDS = ("twist", "head_command", "body_command")

Names = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Host:
    """What a robot tells of a policy that runs on it. The defaults stand in for as long as no robot is known.

    Attributes:
        servos: The joints that have servos.
        groups: Sets of joints that a policy may have been confined to, by what they are.
        imu_axes, root_axes: As in `Declared`.
    """

    servos: Collection[str] | None = None
    groups: Mapping[str, Collection[str]] = field(default_factory=dict)
    control_hz: float = REFERENCE["control_hz"]
    imu_axes: np.ndarray = field(default_factory=lambda: np.eye(3))
    root_axes: np.ndarray = field(default_factory=lambda: np.eye(3))


@dataclass(frozen=True, eq=False)
class Setup:
    """All that `Declared` may leave open, settled.

    Attributes:
        driven_by: How the driven joints were told from the other listed ones, in words.
        head: The joints of the head command.
        folded: The command blocks that its twist term holds.
    """

    driven: Names
    driven_by: str
    seen: Names
    servos: Names
    head: Names
    folded: Names
    control_hz: float
    imu_axes: np.ndarray
    root_axes: np.ndarray

    def metadata(self) -> dict[str, str]:
        """The keys with which a file is set up in this way without a robot's model."""
        return {
            "action_joint_names": ",".join(self.driven),
            "observation_joint_names": ",".join(self.seen),
            "servo_joint_names": ",".join(self.servos),
            "control_hz": repr(self.control_hz),
            "imu_axes": ",".join(map(repr, self.imu_axes.ravel().tolist())),
            "root_axes": ",".join(map(repr, self.root_axes.ravel().tolist())),
        }


def set_up(declared: Declared, host: Host) -> Setup:
    listed = tuple(declared.home)
    known = declared.servos if host.servos is None else host.servos
    driven, driven_by = _driven(declared, known, host.groups)
    servos = tuple(name for name in listed if name in driven or name in (known or ()))
    head = _head(driven) or _head(declared.seen or listed)
    seen, folded = _observed(declared, driven, servos, len(head))
    return Setup(
        driven,
        driven_by,
        seen,
        servos,
        tuple(name for name in head if name in servos or name in seen),
        folded,
        declared.control_hz or float(host.control_hz),
        host.imu_axes if declared.imu_axes is None else declared.imu_axes,
        host.root_axes if declared.root_axes is None else declared.root_axes,
    )


def left_open(declared: Declared) -> list[str]:
    """What only a robot's model or a trial on it can tell of this policy, in words."""
    subset = len(declared.home) != declared.num_actions
    return [
        *["its control rate"] * (declared.control_hz is None),
        *["the axes of its gyro and gravity"] * (declared.imu_axes is None or declared.root_axes is None),
        *["which joints it drives and holds"] * (subset and not (declared.driven and declared.servos)),
        *["whether it walks, sits or makes a move"] * (declared.role is None),
        *["whether it normalizes its own inputs"] * (declared.normalizes is None),
    ]


def block_sizes(num_seen: int, num_driven: int, num_head: int) -> dict[str, int]:
    """The size of each block in one tick."""
    return dict(Layout.standard(num_seen, num_head).blocks) | {"actions": num_driven}


def _head(joints: Sequence[str]) -> Names:
    return tuple(name for name in _active(joints) if any(word in name.lower() for word in HEAD_WORDS))


def _active(joints: Sequence[str]) -> Names:
    return tuple(name for name in joints if not name.startswith("passive_"))


def _driven(
    declared: Declared, servos: Collection[str] | None, groups: Mapping[str, Collection[str]]
) -> tuple[Names, str]:
    """mjlab's actions are in the order of `joint_names`, so their number decides which of those they are for."""
    listed, count = tuple(declared.home), declared.num_actions
    if declared.driven or len(listed) <= count:
        driven = declared.driven or listed
        if len(driven) != count:
            raise InputError(
                f"{declared.source} has {count} outputs, which are not the actions of the {len(driven)} joints that "
                "its metadata names. Export it again."
            )
        return driven, "its metadata names them"
    actuated = tuple(name for name in listed if name in (servos or ()))
    for joints, reason in ((actuated, "they are the robot's"), (_active(listed), "the others are named passive_*")):
        if len(joints) == count:
            return joints, reason
    found = {tuple(name for name in actuated if name in group): what for what, group in groups.items()}
    fitting = [(joints, f"that is the number of {what}") for joints, what in found.items() if len(joints) == count]
    if len(fitting) != 1:
        raise InputError(
            f"{declared.source} has {count} outputs, and does not say for which of the {len(listed)} joints in its "
            "joint_names. List those, with commas, under action_joint_names in its metadata; or name the others with "
            "robot.held=[...] if they have servos, and robot.passive=[...] if they have none."
        )
    return fitting[0]


def _observed(declared: Declared, driven: Names, servos: Names, num_head: int) -> tuple[Names, Names]:
    """The joints that it sees and the commands that its twist term holds, such that they fill its input exactly."""
    listed, blocks = tuple(declared.home), {term.block for term in declared.terms}
    choices = [driven]
    if declared.seen:
        choices = [declared.seen]
    elif blocks & {"joint_pos", "joint_vel"}:
        choices = [tuple(name for name in listed if name in driven), servos, _active(listed), listed]

    def width(seen: Names, folded: Names) -> int:
        sizes = block_sizes(len(seen), len(driven), num_head)
        sizes["twist"] = sum(sizes[block] for block in folded)
        return sum(sizes[term.block] * term.history for term in declared.terms)

    folds = [COMMANDS[:k] for k in ((1, 2, 3) if num_head else (1, 3)) if not blocks & set(COMMANDS[1:k])]
    readings = [(seen, folded) for seen in dict.fromkeys(choices) for folded in folds[: 3 if "twist" in blocks else 1]]
    fitting = [reading for reading in readings if width(*reading) == declared.num_inputs]
    if len(fitting) > 1 and declared.commands and len(declared.commands) == 1:  # It had no other command to fold in.
        fitting = [(seen, folded) for seen, folded in fitting if len(folded) == 1] or fitting
    if len(fitting) == 1:
        return fitting[0]

    start = f"{declared.source} takes {declared.num_inputs} inputs, "
    remedy = "List the joints that it sees, with commas, under observation_joint_names in its metadata"
    if fitting:
        ways = " or ".join(f"{len(seen)} joints and {', '.join(folded)}" for seen, folded in fitting)
        raise InputError(f"{start}which may be {ways}. {remedy}.")
    start += f"and its observation_names add up to {width(*readings[0])} for {len(readings[0][0])} joints."
    stacked = [declared.num_inputs // size for r in readings if (size := width(*r)) and not declared.num_inputs % size]
    if stacked and all(term.history == 1 for term in declared.terms):
        raise InputError(
            f"{start} If it sees the last {stacked[0]} ticks of each term, say so in its metadata: "
            f"{HISTORY_KEYS[0]}={stacked[0]}."
        )
    if len(listed) > len(driven) and not declared.seen:
        raise InputError(f"{start} {remedy}, and any history under {HISTORY_KEYS[0]}.")
    raise InputError(f"{start} Export it with every term in its metadata, and their histories in {HISTORY_KEYS[0]}.")
