"""What the stages of an actuator share: the signals between them, and how a stage declares its numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import warp as wp

from sim2real.settings import Settings
from sim2real.spatial.batch import Batch, Field, Stage


class Signals:
    """The actuators' working values, (num_joints,) unless noted. Units are a hinge's; a slide has m and N."""

    def __init__(self, batch: Batch, num_joints: int, dt: float) -> None:
        def per_joint(name: str, initial: float = 0.0) -> Field:
            return batch.field(f"actuators/{name}", np.full(num_joints, initial))

        self.dt = dt  # [s]
        self.command = per_joint("command")  # the position that the controller asks for [rad]
        self.enabled = per_joint("enabled", 1.0)  # 0 turns a joint's torque off, back-EMF included, until a reset
        self.target = per_joint("target")  # the command, once it has reached the servo [rad]
        self.position = per_joint("position")  # as the encoder has it: servo + play + bias [rad]
        self.motor_speed = per_joint("motor_speed")  # of the servo hinge alone [rad/s]
        self.effort = per_joint("effort")  # [N m]
        self.duty = per_joint("duty")  # -1 to 1; 0 for a drive that has none
        self.current = per_joint("current")  # in the motor [A]; likewise
        self.voltage = batch.field("actuators/voltage")  # on the bus [V], ()
        self.age = batch.field("actuators/age")  # 0 in the first physics step of an episode, then positive, ()


@dataclass(frozen=True)
class Group:
    """The joints that one launch of a part serves."""

    slots: wp.array  # their indices in the signals
    table: Field  # the part's numbers in the order of its fields, (num_fields, len(slots))
    memory: Field  # the part's own state, zero at the start of an episode, (memory_rows, len(slots))


class Part(Settings):
    """One stage of one joint's actuator. Its fields are its numbers; joints with the same parts share a launch."""

    scaled_by: ClassVar[Mapping[str, str]] = {}  # field -> the randomized parameter that multiplies it
    set_by: ClassVar[Mapping[str, str]] = {}  # field -> the randomized parameter that replaces it
    memory_rows: ClassVar[int] = 0

    @classmethod
    def stages(cls, group: Group, signals: Signals) -> Sequence[Stage]:
        """A drive writes `signals.effort`; a clamp narrows it."""
        raise NotImplementedError
