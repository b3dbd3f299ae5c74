"""The virtual IMUs. Each takes the trunk's readings, and `mounting` turns its own vectors into the trunk's frame."""

import mujoco
import numpy as np

from sim2real.deploy.hardware import bno055, imu
from sim2real.deploy.virtual.devices import Device

FIRST_HEADING = 0.5  # [rad]; a level board at a heading of exactly zero would send the bytes that mean no estimate
GRAVITY = 9.81  # [m/s^2]
WRONG_START, WRITE_DISABLED, BAD_ADDRESS = b"\xee\x06", b"\xee\x05", b"\xee\x04"


class _Gyro:
    """It has a count of noise, as a real one has at rest."""

    def __init__(self, mounting: np.ndarray, unit: float) -> None:
        self._mounting, self._unit, self._rng = mounting, unit, np.random.default_rng(0)

    def counts(self, gyro_b: np.ndarray) -> np.ndarray:
        counts = np.rint(gyro_b @ self._mounting / self._unit) + self._rng.integers(-1, 2, 3)
        return np.asarray(counts.clip(-32768, 32767), int)


class Board(Device):
    """The Microduck's, on the servo bus."""

    def __init__(self, mounting: np.ndarray) -> None:
        super().__init__()
        self._mounting, self._gyro = mounting, _Gyro(mounting, imu.GYRO_UNIT)

    def sense(self, gyro_b: np.ndarray, gravity_b: np.ndarray, heading: float, estimating: bool) -> None:
        trunk, level, sensor = np.zeros(4), np.zeros(4), np.zeros(4)
        half = (heading + FIRST_HEADING) / 2
        mujoco.mju_quatZ2Vec(level, -gravity_b.astype(float))
        mujoco.mju_mulQuat(trunk, np.array([np.cos(half), 0, 0, np.sin(half)]), level * (1, -1, -1, -1))
        mujoco.mju_mat2Quat(sensor, self._mounting.ravel())
        mujoco.mju_mulQuat(sensor, trunk, sensor.copy())
        vector = sensor[1:] * np.copysign(1, sensor[0]) if estimating else np.zeros(3)
        imu.BLOCK.pack_into(self.memory, imu.ADDRESS, *self._gyro.counts(gyro_b), *vector)


class Bno055:
    """A BNO055 on a serial port of its own. It sends readings only in its fusion mode."""

    def __init__(self, mounting: np.ndarray) -> None:
        self._mounting, self._gyro = mounting, _Gyro(mounting, bno055.GYRO_UNIT)
        self.memory, self._pending = bytearray(0x6B), b""
        self.memory[bno055.CHIP_ID], self.memory[bno055.AXIS_MAP] = bno055.BNO055_ID, bno055.OWN_AXES

    def sense(self, gyro_b: np.ndarray, gravity_b: np.ndarray, heading: float, estimating: bool) -> None:
        up_s = -gravity_b @ self._mounting / np.linalg.norm(gravity_b)
        values = np.append(self._gyro.counts(gyro_b), np.rint(up_s * GRAVITY / bno055.GRAVITY_UNIT).astype(int))
        running = estimating and self.memory[bno055.MODE] == bno055.IMU_MODE
        bno055.BLOCK.pack_into(self.memory, bno055.DATA, *values * running)

    def answer(self, data: bytes) -> bytes:
        """What it sends back when these bytes reach it."""
        self._pending += data
        answers = b""
        while len(self._pending) >= 4:
            start, command, register, size = self._pending[:4]
            if start != bno055.START:
                self._pending = b""
                return answers + WRONG_START
            end = 4 + size * (command == bno055.WRITE)
            if len(self._pending) < end:
                break
            answers += self._obey(command, register, size, self._pending[4:end])
            self._pending = self._pending[end:]
        return answers

    def _obey(self, command: int, register: int, size: int, data: bytes) -> bytes:
        if register + size > len(self.memory):
            return BAD_ADDRESS
        if command != bno055.WRITE:
            return bytes([bno055.ANSWER, size]) + self.memory[register : register + size]
        if register != bno055.MODE and self.memory[bno055.MODE] != bno055.CONFIG_MODE:
            return WRITE_DISABLED
        self.memory[register : register + size] = data
        return bno055.WRITTEN
