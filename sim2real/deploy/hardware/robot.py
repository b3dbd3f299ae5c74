"""The servos and the IMU, behind the two calls that a simulated robot has: read the sensors, and write the targets."""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np
import numpy.typing as npt

from sim2real.deploy.hardware import imu, safety, suitability
from sim2real.deploy.hardware.bus import ATTEMPTS
from sim2real.deploy.hardware.busmap import BOARD, BusMap, held_targets
from sim2real.deploy.hardware.imu import Imu, MicroduckImu
from sim2real.deploy.hardware.pace import Pace
from sim2real.deploy.hardware.port import NoAnswer
from sim2real.deploy.hardware.servos import Health, ServoBus, State
from sim2real.errors import InputError
from sim2real.interface import Readings
from sim2real.registry import IMUS
from sim2real.runtime.policy import Policy

IMU_SAMPLES = safety.FROZEN_TICKS + 1  # good ones in a row before it is trusted, which is enough to see it frozen
IMU_PATIENCE = 150  # [ticks]
IMU_PERIOD = 0.02  # [s]
NO_ESTIMATE = "without an estimate of its orientation"
START_TILT = math.radians(45)
HOLDING_SPEED = 1.0  # at which a held joint goes to its place [rad/s]


@dataclass(frozen=True)
class Sample:
    """One read of all the sensors."""

    gyro_s: np.ndarray  # in the sensor's frame [rad/s]
    gravity_s: np.ndarray
    joints: State


def open_imu(servos: ServoBus) -> Imu:
    """The one that the servos' bus map names."""
    bus_map = servos.map
    if bus_map.imu == BOARD:
        assert bus_map.imu_id is not None
        try:
            (block,) = servos.bus.read_blocks([bus_map.imu_id], imu.ADDRESS, imu.BLOCK.size, ATTEMPTS)
        except NoAnswer:
            raise InputError(f"No answer from {bus_map.describe(bus_map.imu_id)}. Check its cable and id.") from None
        servos.passengers[bus_map.imu_id] = block
        return MicroduckImu(servos.passengers, bus_map.imu_id)
    if bus_map.imu not in IMUS:
        raise InputError(f"Unknown IMU '{bus_map.imu}'. Choose {BOARD} or bno055, or load its file with --plugin.")
    kind = IMUS[bus_map.imu]
    try:
        inspect.signature(kind).bind(**bus_map.imu_settings)
    except TypeError as error:
        raise InputError(f"The bus map's imu_settings do not suit the {bus_map.imu}: {error}. Mend them.") from None
    opened: Imu = kind(**bus_map.imu_settings)
    return opened


class BusRobot:
    """The joints of the servos' bus map, in its order. `ServoBus` documents the calls that are passed on to it.

    Once it is checked against a policy that holds some joints, it holds those by itself. Readings, targets and health
    then leave them out; gains are still given for every servo.
    """

    def __init__(self, servos: ServoBus, sensor: Imu) -> None:
        self.servos, self.map, self.battery, self._imu = servos, servos.map, servos.battery, sensor
        self._mounting = np.array(self.map.imu_mounting)
        self._link = safety.LinkWatch(self.map)
        self._frozen = safety.Streak(
            safety.FROZEN_TICKS, "The IMU keeps sending the same sample. Switch the power off and on."
        )
        self._last_estimate = b""
        self._driven = slice(len(self.map.ids))
        self._places = self._held = np.zeros(0)  # where the held joints belong, and their present targets [rad]
        self._step = 0.0  # of such a target in a tick [rad]

    @classmethod
    @contextmanager
    def open(cls, port: str, bus_map: BusMap) -> Iterator[Self]:
        """It checks that every device answers, and writes nothing to the servos."""
        with ServoBus.open(port, bus_map) as servos, closing(open_imu(servos)) as sensor:
            yield cls(servos, sensor)

    @property
    def lost_reads(self) -> int:
        return self._link.lost + self.servos.lost_reads

    @property
    def health(self) -> Health:
        whole, own = self.servos.health, self._driven
        current = None if whole.current is None else whole.current[own]
        return Health(current, whole.pwm[own], whole.voltage[own], whole.temperature[own])

    @property
    def left_on(self) -> str:
        return self.servos.left_on

    def check(self, policies: Sequence[Policy], warn: Callable[[str], None]) -> Readings:
        """Refuse unless the robot is fit to run these policies, and return its present readings.

        `warn` is told what a policy's file leaves open.
        """
        first = policies[0]
        for other in (policy for policy in policies if held_targets(policy) != held_targets(first)):
            raise InputError(f"{other.name} and {first.name} hold other joints or angles. Use one robot.held.")
        self._driven, self._places = slice(len(first.interface.joints)), np.array([*held_targets(first).values()])
        self._step = HOLDING_SPEED * first.interface.control_dt
        for problem in suitability.problems(self.servos, policies):
            raise InputError(problem)
        for note in dict.fromkeys(filter(None, (suitability.unknown_servos(p, self.map) for p in policies))):
            warn(note)
        readings = self.readings(self.settled_samples()[-1])
        self.check_upright(readings.gravity_b[0])
        return readings

    def check_upright(self, gravity_b: np.ndarray) -> None:
        if (tilt := math.acos(np.clip(-gravity_b[2], -1, 1))) > START_TILT:
            on_own_axes = self.map.imu == BOARD and (gravity_b @ self._mounting)[2] < -math.cos(START_TILT)
            beta = ", or give --bus microduck_beta for a Microduck with the beta board" if on_own_axes else ""
            raise InputError(
                f"The IMU says that the trunk is {math.degrees(tilt):.0f} degrees from upright. "
                f"Hold it upright; if it is, run `sim2real calibrate`{beta}."
            )

    def sample(self) -> Sample:
        """Or `NoAnswer`."""
        joints = self.servos.read()
        try:
            estimate = self._imu.read()
        except OSError:
            raise NoAnswer(self.map.imu_id, "missing") from None
        values = np.array(estimate or (), float)
        size = math.hypot(*values[1]) if values.shape == (2, 3) and np.isfinite(values).all() else 0.0
        if not size:
            raise NoAnswer(self.map.imu_id, NO_ESTIMATE)
        self._frozen.update(values.tobytes() == self._last_estimate)
        self._last_estimate = values.tobytes()
        return Sample(values[0], values[1] / size, joints)

    def settled_samples(self) -> list[Sample]:
        """Half a second of samples, once the IMU has an estimate. The link may lose some in between."""
        samples: list[Sample] = []
        pace = Pace(IMU_PERIOD)
        while len(samples) < IMU_SAMPLES:
            if pace.ticks >= IMU_PATIENCE:
                raise InputError(
                    f"The IMU has no estimate of its orientation after {IMU_PATIENCE * IMU_PERIOD:g} s. "
                    "Keep the robot still, and switch its power off and on."
                )
            try:
                samples.append(self.sample())
                self._link.update(None)
            except NoAnswer as failure:
                if failure.problem == NO_ESTIMATE:
                    samples.clear()
                else:
                    self._link.update(failure)
            pace.wait()
        return samples

    def readings(self, sample: Sample) -> Readings:
        """For a batch of one robot."""
        gyro_b, gravity_b = self._mounting @ sample.gyro_s, self._mounting @ sample.gravity_s
        joints = sample.joints.position[self._driven], sample.joints.velocity[self._driven]
        values = gyro_b, gravity_b, *joints, [self.servos.voltage]
        return Readings(*(np.array([value], np.float32) for value in values))

    def read(self) -> Readings | None:
        """This tick's readings; None if they were lost."""
        try:
            readings = self.readings(self.sample())
        except NoAnswer as failure:
            self._link.update(failure)
            return None
        self._link.update(None)
        return readings

    def write(self, targets: np.ndarray) -> np.ndarray:
        self._held = self._held + (self._places - self._held).clip(-self._step, self._step)
        return self.servos.write_targets(np.append(targets, self._held))[self._driven]

    def engage(self, gains: npt.ArrayLike, effort: float = 1.0) -> np.ndarray:
        angles = self.servos.engage(gains, effort)
        self._held = angles[self._driven.stop :]
        return angles[self._driven]

    def limit_effort(self, share: float) -> None:
        self.servos.limit_effort(share)

    def release(self) -> list[int]:
        return self.servos.release()
