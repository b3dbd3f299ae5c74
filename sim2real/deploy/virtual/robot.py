"""The virtual robot: devices that answer packets, and the simulation behind them.

Time follows the client, so a slow computer changes nothing: a tick passes at each synchronous write of the goals, or
before a second read of the servos' state when there was none. A hand holds the robot upright in the air, puts it down
once the servos are on and aim at the home pose, and lets go when their goals leave it. It lays down a biped that waits
for that in its crouch, and picks up a limp or stopped robot when a client next asks who is there.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sim2real.deploy.hardware import packets, table
from sim2real.deploy.hardware.busmap import BOARD, BusMap
from sim2real.deploy.hardware.calibrate import reference_pose
from sim2real.deploy.hardware.packets import Packet
from sim2real.deploy.hardware.suitability import trained, trained_limits
from sim2real.deploy.virtual.devices import ROOM_TEMPERATURE, SERVOS, Device
from sim2real.deploy.virtual.imus import Bno055, Board
from sim2real.deploy.virtual.wire import Wire
from sim2real.errors import InputError, unknown
from sim2real.interface.body import Body
from sim2real.physics import Simulation
from sim2real.robot import Robot
from sim2real.robot.crouch import crouched
from sim2real.runtime import Policy

FAULTS = (
    *("drop", "corrupt", "unplug", "battery", "imu", "push"),
    *("silent", "twin", "overload", "stall", "hot", "brownout"),
)
LOSS_SHARE = 0.5  # of the requests that `drop` and `corrupt` spoil
HOT = 68  # [degrees Celsius]
TOPPLING = 5.0  # [rad/s] at which `push` tips the trunk forward: a policy may recover from a single shove
IMU_WARM_UP = 10  # [ticks]
LIFT = 0.25  # of the trunk's standing height
LOWERING = 8  # [ticks]
AT_HOME = 0.005  # [rad]
REACH_TIME, LAYING_SPEED = 2.0, 1.0  # of the hand [s], [rad/s]


@dataclass(frozen=True)
class Fault:
    """Something that goes wrong `time` [s] after the hand lets go, or from the start if that is None.

    What concerns one servo happens to the map's first.
    """

    name: str
    time: float | None = None

    @classmethod
    def parse(cls, text: str) -> "Fault":
        name, timed, time = text.lower().partition("@")
        if name not in FAULTS:
            raise unknown("fault", name, FAULTS)
        try:
            if timed and not 0 <= float(time) < math.inf:
                raise ValueError
        except ValueError:
            raise InputError(f"The time of the fault '{text}' is not in seconds. Write it as {name}@2.5.") from None
        return cls(name, float(time) if timed else None)


def half_crouch(robot: Robot) -> dict[str, float]:
    """How a person stands the limp robot up: with its knees bent and its soles flat [rad]."""
    crouch = crouched(robot) if robot.floating and len(robot.foot_bodies) else robot.home
    return dict(zip(robot.joints, ((robot.home + crouch) / 2).tolist(), strict=True))


def with_trained_limits(bus_map: BusMap, policy: Policy) -> BusMap:
    """Its servos with the PWM and current limits that the policy trained with, where the map sets no others."""
    family, joints = bus_map.table, {}
    for name, joint in bus_map.joints.items():
        limits = trained_limits(trained(policy, name), family, family.model(bus_map.model_numbers[0]))
        joints[name] = replace(joint, eeprom=limits | bus_map.eeprom | joint.eeprom)
    return replace(bus_map, joints=joints)


class VirtualRobot:
    """The first robot of `sim`, wired as `bus_map` says.

    The hand takes it in its zero pose, or with `stance` [rad]. It lays it down only if there is a `body` that topples.
    With `on_stand` it stays in the air.

    Attributes:
        servos: By joint name.
        separate_imu: A BNO055, which stands in for any IMU that is not on the servo bus; or None.
        held: The `qpos` in which the hand holds it, or None.
        active: The faults that have begun.
        ticks: Since the hand let go.
    """

    def __init__(
        self,
        sim: Simulation,
        bus_map: BusMap,
        faults: Sequence[Fault] = (),
        stance: Mapping[str, float] | None = None,
        body: Body | None = None,
        on_stand: bool = False,
    ) -> None:
        if odd := sorted(set(sim.robot.servos) ^ set(bus_map.joints)):
            raise InputError(f"Only one of the robot and the bus map has {', '.join(odd)}. Give robot.path=FILE.xml.")
        self.sim, self._map, self._faults, self._on_stand = sim, bus_map, faults, on_stand
        zeros = zip(sim.robot.servos, reference_pose(sim.robot.servos, sim.robot.ranges), strict=True)
        self._start = [(stance or {}).get(name, zero) for name, zero in zeros]
        homes = zip(sim.robot.joints, sim.robot.home, strict=True)
        self._crouch = [body.rest[-1].get(name, home) for name, home in homes] if body and body.topples else []
        self._slots = np.array([sim.robot.servos.index(name) for name in bus_map.joints])
        ids, driven = sim.robot.joint_ids(sim.robot.servos), len(sim.robot.joints)
        self._qpos_index, self._held_dofs = sim.model.jnt_qposadr[ids], sim.model.jnt_dofadr[ids[driven:]]
        self._banks = [(sim.actuators, slice(driven)), *([(sim.holders, slice(driven, None))] if sim.holders else [])]
        family, self.baud_rate = bus_map.table, bus_map.baud_rate
        eeprom = {"model_number": bus_map.model_numbers[0], "baud_rate": family.baud_rates.index(bus_map.baud_rate)}
        if bus_map.max_voltage > 9:  # a model for a higher supply than the initial values are for
            eeprom["max_voltage_limit"] = math.ceil(bus_map.max_voltage / table.VOLTAGE_UNIT)
        self.servos = {
            name: SERVOS[family.name](eeprom | bus_map.eeprom | joint.eeprom | {"id": joint.id})
            for name, joint in bus_map.joints.items()
        }
        self._first, self._devices = next(iter(self.servos.values())), list[Device](self.servos.values())
        self._imu = (Board if bus_map.imu == BOARD else Bno055)(np.array(bus_map.imu_mounting, float))
        self.separate_imu = self._imu if isinstance(self._imu, Bno055) else None
        if isinstance(self._imu, Board):
            self._imu["id"] = bus_map.imu_id or 0
            self._devices.append(self._imu)
        self._wire = Wire(family.protocol)
        self._rng = np.random.default_rng(0)
        self._warm_up = IMU_WARM_UP
        self._was_read = False
        self.held: np.ndarray | None = None
        self.active: set[str] = set()
        self.pick_up()

    def pick_up(self) -> None:
        """Begin again, with faults mended until their time comes."""
        robot = self.sim.robot
        self.held = robot.home_qpos.copy()
        self.held[self._qpos_index] = self._start
        self.held[2] *= 1 + LIFT
        self.sim.reset(np.arange(self.sim.num_envs), np.tile(self.held, (self.sim.num_envs, 1)))
        self.ticks = self._lowered = self._crouched = 0
        self.active.clear()
        self._first["present_temperature"], self._first["id"] = ROOM_TEMPERATURE, self._map.ids[0]
        for servo in self.servos.values():
            servo.reboot()
        self._begin_faults()
        self._sense()

    def answer(self, data: bytes) -> bytes:
        """What the devices send back when these bytes reach them."""
        return b"".join(self._on_the_wire(self._obey(packet)) for packet in self._wire.parser.feed(data))

    def step(self) -> None:
        """Let one tick pass."""
        sim, servos, everyone = self.sim, list(self.servos.values()), np.arange(self.sim.num_envs)
        goals, enabled, gains, shares = np.zeros((4, len(servos)))
        goals[self._slots] = self._map.angles(np.array([servo["goal_position"] for servo in servos]))
        enabled[self._slots] = [servo["torque_enable"] == 1 for servo in servos]
        shares[self._slots] = [servo.max_duty for servo in servos]
        gains[self._slots] = [servo["position_p_gain"] for servo in servos]
        for bank, own in self._banks:
            bank.scale_max_pwm(everyone, shares[own])
            pairs = zip(gains[own], bank.firmware_kp, strict=True)
            bank.scale_gain(everyone, [gain / kp if kp else 1.0 for gain, kp in pairs])
            bank.signals.command.write(everyone, goals[own])
            bank.signals.enabled.write(everyone, enabled[own])
        if self.held is None:
            self.ticks += 1
            self._begin_faults()
            if self._crouch:
                self._lay_down(goals[: len(self._crouch)])
        elif self._on_stand and not enabled.any():  # It is put on the stand once it is stiff.
            sim.arrays.qpos.write(everyone, self.held)
            sim.arrays.qvel.write(everyone, 0.0)
        else:
            gaps = np.abs(goals[: len(sim.robot.joints)] - sim.robot.home)
            self._hold(self.held, bool(enabled.all() and gaps.max() < AT_HOME) and not self._on_stand)
        if "push" in self.active and sim.sensors.true_gravity_b.numpy()[0, 2] < 0:
            sim.arrays.qvel.numpy()[:, 4] = TOPPLING
        sim.step()
        self._warm_up -= 1
        self._was_read = False
        self._sense()
        for servo in servos:
            servo.pass_time(self.sim.robot.control_dt)

    def _hold(self, pose: np.ndarray, at_home: bool) -> None:
        """In the air the hand carries the limbs' weight too. On the ground it only steadies the trunk."""
        qpos, qvel = self.sim.arrays.qpos.numpy(), self.sim.arrays.qvel.numpy()
        if self._lowered < LOWERING:
            self._lowered += at_home or self._lowered > 0
            qpos[:, 2] = pose[2] + (self.sim.robot.home_qpos[2] - pose[2]) * self._lowered / LOWERING
            qvel[:, 2] = 0.0
        elif not at_home:
            self.held = None
            return
        qpos[:, 3:7] = pose[3:7]
        qvel[:, :2] = qvel[:, 3:6] = 0.0

    def _lay_down(self, goals: np.ndarray) -> None:
        """Once all but its ankles have aimed at the crouch for a while, lift it and turn it on its back."""
        robot = self.sim.robot
        angle = LAYING_SPEED * (self._crouched * robot.control_dt - REACH_TIME)
        waiting = (np.abs(goals - self._crouch) > AT_HOME).sum() <= len(robot.foot_bodies)
        self._crouched = self._crouched + 1 if waiting or angle > 0 else 0
        if angle > 0:
            qpos, half = self.sim.arrays.qpos.numpy(), min(angle, math.pi / 2) / 2
            qpos[:, 2:7] = robot.home_qpos[2] * (1 + LIFT), math.cos(half), 0.0, -math.sin(half), 0.0
            self.sim.arrays.qvel.numpy()[:, :6] = 0.0

    def _begin_faults(self) -> None:
        everyone = np.arange(self.sim.num_envs)
        for fault in self._faults:
            due = fault.time is None or (self.held is None and self.ticks * self.sim.robot.control_dt >= fault.time)
            if not due or fault.name in self.active:
                continue
            self.active.add(fault.name)
            match fault.name:
                case "overload":
                    self._first["hardware_error_status"] |= table.OVERLOAD
                case "twin":
                    self._first["id"] = self._map.ids[-1]
                case "hot":
                    self._first["present_temperature"] = HOT
                case "brownout":
                    self._first.reboot()
                case "battery":
                    self.sim.actuators.set_parameter(everyone, "vin", self._map.min_voltage * 0.93)

    def _sense(self) -> None:
        sensors, signals, directions = self.sim.sensors, self.sim.actuators.signals, self._map.directions
        w, x, y, z = self.sim.arrays.qpos.numpy()[0, 3:7].tolist()
        heading = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
        estimating = self._warm_up <= 0 and "imu" not in self.active
        self._imu.sense(sensors.gyro_b.numpy()[0], sensors.gravity_b.numpy()[0], heading, estimating)
        arrays, banks = self.sim.arrays, [bank.signals for bank, _ in self._banks]
        held = arrays.qpos.numpy()[0, self._qpos_index[len(self.sim.robot.joints) :]]
        angles = np.append(sensors.joint_pos.numpy()[0], held)
        speeds = np.append(sensors.joint_vel.numpy()[0], arrays.qvel.numpy()[0, self._held_dofs])
        efforts = (np.concatenate([getattr(each, name).numpy()[0] for each in banks]) for name in ("duty", "current"))
        positions = self._map.counts(angles[self._slots])
        signed = (values[self._slots] * directions for values in (speeds, *efforts))
        for servo, position, speed, duty, current in zip(self.servos.values(), positions, *signed, strict=True):
            if servo is self._first and "stall" in self.active:
                speed, duty = 0.0, servo.max_duty * servo.obeys
            servo.sense(position, speed, duty, current, float(signals.voltage.numpy()[0]))

    def _obey(self, packet: Packet) -> list[bytes]:
        family, instruction, span = self._map.table, packet.instruction, self._wire.span(packet)
        greeted = instruction == packets.PING or span == family.span(["model_number"])
        if greeted and self.held is None and not all(servo.obeys for servo in self.servos.values()):
            self.pick_up()
        start, size = family.span(family.state)
        if instruction == packets.SYNC_READ and span and span[0] == start and span[1] >= size:
            if self._was_read:
                self.step()
            self._was_read = True
        answers = self._wire.obey(packet, self._devices["silent" in self.active :])
        if instruction == packets.SYNC_WRITE and span and span[0] == family.registers["goal_position"].address:
            self.step()
        return answers

    def _on_the_wire(self, answers: list[bytes]) -> bytes:
        sent = [bytearray(answer) for answer in answers]
        if sent and "corrupt" in self.active and self._rng.random() < LOSS_SHARE:
            victim = sent[self._rng.integers(len(sent))]
            victim[self._rng.integers(len(victim) // 2, len(victim))] ^= 1 << self._rng.integers(8)
        if sent and "drop" in self.active and self._rng.random() < LOSS_SHARE:
            del sent[self._rng.integers(len(sent)) :]
        return b"".join(sent)
