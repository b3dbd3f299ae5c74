"""What the stages of an actuator share: the signals between them, and how a stage declares its numbers."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from sim2real.compute.arrays import copies
from sim2real.compute.batch import Batch, Field
from sim2real.settings import Settings

UNLIMITED = 1.0e9  # Stands for no limit: stored files hold only finite numbers.
SCALES = ("kt_scale", "resistance_scale", "kp_scale", "damping_scale")  # what `Part.scaled_by` may name


class Signals:
    """The actuators' working values, (num_joints,) unless noted. Units are a hinge's; a slide has m and N.

    The controller writes `command`, and `speed_command` and `feedforward` for drives with `uses_feedforward`.

    Args:
        clamped: Whether anything comes between the drives and the effort. If not, `demand` is `effort` itself.
    """

    def __init__(self, batch: Batch, num_joints: int, dt: float, clamped: bool = False) -> None:
        def per_joint(name: str, initial: float = 0.0) -> Field:
            return batch.field(f"actuators/{name}", np.full(num_joints, initial))

        self.dt = dt  # [s]
        self.command = per_joint("command")  # the position that the controller asks for [rad]
        self.speed_command = per_joint("speed_command")  # [rad/s]
        self.feedforward = per_joint("feedforward")  # [N m]
        self.enabled = per_joint("enabled", 1.0)  # 0 turns a joint's torque off, back-EMF included, until a reset
        self.target = per_joint("target")  # the command, once it has reached the servo [rad]
        self.target_speed = per_joint("target_speed")  # likewise [rad/s]
        self.target_feedforward = per_joint("target_feedforward")  # likewise [N m]
        self.position = per_joint("position")  # as the encoder has it: servo + backlash + bias [rad]
        self.motor_speed = per_joint("motor_speed")  # of the servo hinge alone [rad/s]
        self.effort = per_joint("effort")  # after the clamps [N m]
        self.demand = per_joint("demand") if clamped else self.effort  # before them [N m]
        self.duty = per_joint("duty")  # -1 to 1; 0 for a drive that has none
        self.current = per_joint("current")  # in the motor [A]; likewise
        self.voltage = batch.field("actuators/voltage")  # on the bus [V], ()
        self.age = batch.field("actuators/age")  # 0 in the first physics step of an episode, then positive, ()


class Part(Settings):
    """One stage of one joint's actuator. Its float fields are its numbers, which may differ from joint to joint."""

    scaled_by: ClassVar[Mapping[str, str]] = {}  # field -> the randomized parameter that multiplies it
    set_by: ClassVar[Mapping[str, str]] = {}  # field -> the randomized parameter that replaces it
    memory_rows: ClassVar[int] = 0

    @classmethod
    def rows(cls) -> list[str]:
        """The fields in the first rows of the table."""
        return [name for name, field in cls.model_fields.items() if field.annotation is float]

    def numbers(self) -> list[float]:
        """This joint's column of the table."""
        return [getattr(self, name) for name in self.rows()]

    def memory_size(self) -> int:
        return self.memory_rows

    def group_key(self) -> Hashable:
        """Joints whose parts have equal keys share a launch."""
        return type(self), len(self.numbers())


class Group:
    """Like parts on some joints, with their numbers and state in every environment.

    Attributes:
        part: The first of them, for what they have in common.
        joints, slots: Their indices in the signals, on the host and on the device.
        table: Their numbers, (rows, len(joints)).
        memory: Their state, zero at the start of an episode, (memory rows, len(joints)).
    """

    def __init__(self, batch: Batch, name: str, parts: Mapping[int, Part]) -> None:
        self.batch, self.joints = batch, list(parts)
        self.part: Any = parts[self.joints[0]]
        self._rows = {field: row for row, field in enumerate(self.part.rows())}
        self._nominal = np.array([part.numbers() for part in parts.values()]).T
        self._builds = self._nominal[None]
        self._build: Field | None = None
        self.slots = batch.shared(self.joints, int)
        self.table = batch.field(f"actuators/{name}/table", self._nominal)
        self.memory = batch.field(f"actuators/{name}/memory", np.zeros((self.part.memory_size(), len(parts))))

    def vary(self, builds: Sequence[Sequence[Part]], build: Field) -> None:
        """Give each episode the numbers of one of `builds`, which have a part for every joint: the one in `build`."""
        self._builds = np.array([[parts[joint].numbers() for joint in self.joints] for parts in builds]).swapaxes(1, 2)
        self._build = build

    def _nominal_in(self, ids: np.ndarray, like: np.ndarray) -> np.ndarray:
        if self._build is None:
            return copies(self._nominal, like)
        return np.take_along_axis(self._builds, self._build.read(ids)[:, :, None].astype(int), axis=0)

    def reset(self, ids: np.ndarray, drawn: Mapping[str, np.ndarray]) -> None:
        """Always from the nominal numbers, so that draws never compound."""
        table = self._nominal_in(ids, drawn["vin"])
        for field, parameter in self.part.set_by.items():
            if parameter in drawn:
                table[:, self._rows[field]] = drawn[parameter]
        for field, parameter in self.part.scaled_by.items():
            table[:, self._rows[field]] *= drawn[parameter]
        self.table.write(ids, table)
        self.memory.write(ids, 0.0)

    def rescale(self, ids: np.ndarray, parameter: str, factors: np.ndarray) -> None:
        """Set what `parameter` scales to its nominal value times `factors`, (len(ids), num_joints)."""
        for field in (field for field, name in self.part.scaled_by.items() if name == parameter):
            self.scale(ids, field, factors)

    def scale(self, ids: np.ndarray, field: str, factors: np.ndarray) -> None:
        """Set a field, if these parts have it, to its nominal value times `factors`, (len(ids), num_joints)."""
        if field in self._rows:
            table = self.table.read(ids)
            table[:, self._rows[field]] = self._nominal_in(ids, table)[:, self._rows[field]] * factors[:, self.joints]
            self.table.write(ids, table)
