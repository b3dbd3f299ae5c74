"""The virtual robot: devices that answer packets, and the simulation behind them.

Time follows the client, so a slow computer changes nothing: a tick passes at each synchronous write of the goals, or
before a second read of the IMU when there was none. A hand holds the robot in the air in its zero pose, puts it
down once the servos are on and aim at the home pose, and lets go when their goals leave it. It picks up a limp or
stopped robot at the next ping.
"""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim2real.deploy.hardware import table
from sim2real.deploy.hardware.busmap import BAUD_RATES, BusMap
from sim2real.deploy.virtual import packets
from sim2real.deploy.virtual.devices import ROOM_TEMPERATURE, Device, Imu, Servo
from sim2real.deploy.virtual.packets import Packet
from sim2real.errors import InputError, unknown
from sim2real.physics import Simulation

FAULTS = ("drop", "corrupt", "silent", "overload", "hot", "brownout", "battery", "imu", "push", "unplug")
LOSS_SHARE = 0.5  # of the requests that `drop` and `corrupt` spoil
HOT = 68  # [degrees Celsius]
TOPPLING = 5.0  # [rad/s] at which `push` tips the trunk forward: a policy may recover from a single shove
IMU_WARM_UP = 10  # [ticks]
LIFT = 0.25  # of the trunk's standing height
LOWERING = 8  # [ticks]
AT_HOME = 0.005  # [rad]
_SPAN = struct.Struct("<HH")  # address, size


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


class VirtualRobot:
    """The first robot of `sim`, wired as `bus_map` says.

    Attributes:
        servos: By joint name.
        held: The `qpos` in which the hand holds it, or None.
        active: The faults that have begun.
        ticks: Since the hand let go.
    """

    def __init__(self, sim: Simulation, bus_map: BusMap, faults: Sequence[Fault] = ()) -> None:
        if odd := sorted(set(sim.robot.joints) ^ set(bus_map.joints)):
            raise InputError(f"Only one of the robot and the bus map has {', '.join(odd)}. Give robot.path=FILE.xml.")
        self.sim, self._map, self._faults = sim, bus_map, faults
        self._slots = np.array([sim.robot.joints.index(name) for name in bus_map.joints])
        eeprom = {"model_number": bus_map.model_numbers[0], "baud_rate": BAUD_RATES.index(bus_map.baud_rate)}
        self.servos = {name: Servo(eeprom | bus_map.eeprom | {"id": j.id}) for name, j in bus_map.joints.items()}
        self._first = next(iter(self.servos.values()))
        self._imu = Imu(np.array(bus_map.imu_mounting, float))
        self._devices: dict[int, Device] = {bus_map.imu_id: self._imu}
        self._devices |= dict(zip(bus_map.ids, self.servos.values(), strict=True))
        self._parser = packets.Parser()
        self._rng = np.random.default_rng(0)
        self._warm_up = IMU_WARM_UP
        self._imu_was_read = False
        self.held: np.ndarray | None = None
        self.active: set[str] = set()
        self.pick_up()

    def pick_up(self) -> None:
        """Begin again, with faults mended until their time comes."""
        robot = self.sim.robot
        self.held = robot.home_qpos.copy()
        self.held[robot.qpos_index] = 0.0
        self.held[2] *= 1 + LIFT
        self.sim.reset(np.arange(self.sim.num_envs), np.tile(self.held, (self.sim.num_envs, 1)))
        self.ticks = self._lowered = 0
        self.active.clear()
        self._first["present_temperature"] = ROOM_TEMPERATURE
        for servo in self.servos.values():
            servo.reboot()
        self._begin_faults()
        self._sense()

    def answer(self, data: bytes) -> bytes:
        """What the devices send back when these bytes reach them."""
        return b"".join(self._on_the_wire(self._obey(packet)) for packet in self._parser.feed(data))

    def step(self) -> None:
        """Let one tick pass."""
        sim, servos, everyone = self.sim, list(self.servos.values()), np.arange(self.sim.num_envs)
        goals, enabled, gains = np.zeros((3, len(servos)))
        goals[self._slots] = self._map.angles(np.array([servo["goal_position"] for servo in servos]))
        enabled[self._slots] = [servo["torque_enable"] for servo in servos]
        gains[self._slots] = [servo["position_p_gain"] for servo in servos]
        configured = sim.actuators.firmware_kp
        sim.actuators.scale_gain(everyone, [g / kp if kp else 1.0 for g, kp in zip(gains, configured, strict=True)])
        sim.actuators.signals.command.write(everyone, goals)
        sim.actuators.signals.enabled.write(everyone, enabled)
        if self.held is None:
            self.ticks += 1
            self._begin_faults()
        else:
            self._hold(self.held, bool(enabled.all() and np.abs(goals - sim.robot.home).max() < AT_HOME))
        if "push" in self.active and sim.sensors.true_gravity_b.numpy()[0, 2] < 0:
            sim.arrays.qvel.numpy()[:, 4] = TOPPLING
        sim.step()
        self._warm_up -= 1
        self._imu_was_read = False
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
        positions = self._map.counts(sensors.joint_pos.numpy()[0, self._slots])
        signed = (f.numpy()[0, self._slots] * directions for f in (sensors.joint_vel, signals.duty, signals.current))
        for servo, position, speed, duty, current in zip(self.servos.values(), positions, *signed, strict=True):
            servo.sense(position, speed, duty, current, float(signals.voltage.numpy()[0]))

    def _obey(self, packet: Packet) -> list[Packet]:
        instruction, data = packet.instruction, packet.parameters
        if instruction == packets.PING and self.held is None and not all(s.obeys for s in self.servos.values()):
            self.pick_up()
        for servo in self.servos.values():
            if servo["id"] in self._listening():
                servo.hear()
        if packet.id == packets.BROADCAST and len(data) >= _SPAN.size:
            address, size = _SPAN.unpack_from(data)
            if instruction == packets.SYNC_READ:
                return self._sync_read(address, size, data[_SPAN.size :])
            if instruction == packets.SYNC_WRITE:
                self._sync_write(address, size, data[_SPAN.size :])
                return []
        addressed = sorted(device for device in self._listening() if packet.id in (device, packets.BROADCAST))
        answers = [self._status(device, *_carry_out(self._devices[device], instruction, data)) for device in addressed]
        return answers if packet.id != packets.BROADCAST or instruction == packets.PING else []

    def _sync_read(self, address: int, size: int, ids: bytes) -> list[Packet]:
        """Each device waits for the one before it, so a silent one silences the rest."""
        if self._map.imu_id in ids:
            if self._imu_was_read:
                self.step()
            self._imu_was_read = True
        answers = []
        for device in ids:
            if device not in self._listening():
                break
            answers.append(self._status(device, *self._devices[device].read(address, size)))
        return answers

    def _sync_write(self, address: int, size: int, rows: bytes) -> None:
        if len(rows) % (size + 1):
            return
        for start in range(0, len(rows), size + 1):
            if rows[start] in self._listening():
                self._devices[rows[start]].write(address, rows[start + 1 : start + 1 + size])
        if address == table.REGISTERS["goal_position"].address:
            self.step()

    def _listening(self) -> set[int]:
        return self._devices.keys() - ({self._map.ids[0]} if "silent" in self.active else set())

    def _status(self, device: int, error: int, data: bytes) -> Packet:
        alert = table.ALERT if self._devices[device]["hardware_error_status"] else 0
        return Packet(device, packets.STATUS, bytes([error | alert]) + data)

    def _on_the_wire(self, answers: list[Packet]) -> bytes:
        sent = [bytearray(answer.encode()) for answer in answers]
        if sent and "corrupt" in self.active and self._rng.random() < LOSS_SHARE:
            victim = sent[self._rng.integers(len(sent))]
            victim[self._rng.integers(8, len(victim))] ^= 1 << self._rng.integers(8)
        if sent and "drop" in self.active and self._rng.random() < LOSS_SHARE:
            del sent[self._rng.integers(len(sent)) :]
        return b"".join(sent)


def _carry_out(device: Device, instruction: int, data: bytes) -> tuple[int, bytes]:
    """The error number and the parameters of a device's answer."""
    match instruction:
        case packets.PING:
            return 0, device.read(0, 2)[1] + bytes([device["firmware_version"]])
        case packets.READ if len(data) == _SPAN.size:
            return device.read(*_SPAN.unpack(data))
        case packets.WRITE if len(data) > 2:
            return device.write(int.from_bytes(data[:2], "little"), data[2:]), b""
        case packets.REBOOT:
            device.reboot()
            return 0, b""
    return packets.INSTRUCTION_ERROR, b""
