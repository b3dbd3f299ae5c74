"""What an IMU must do, and the Microduck's board."""

import math
import struct

import numpy as np

ADDRESS = 124
BLOCK = struct.Struct("<3h3e")
GYRO_UNIT = math.radians(0.0175)  # [rad/s]
MAX_SQUARED_NORM = 1.02  # Rounding to float16 can carry a unit quaternion a little past 1.

Estimate = tuple[np.ndarray, np.ndarray]  # the gyro [rad/s], and the unit vector that points down


class Imu:
    """A sensor that estimates its own orientation. Register a subclass in `registry.IMUS`.

    A bus map names it under `imu`, and its `imu_settings` are the constructor's keywords. The constructor opens the
    device, and raises `InputError` if it cannot.
    """

    def read(self) -> Estimate | None:
        """The newest gyro [rad/s] and direction of gravity, in the sensor's own axes; None if it has no estimate.

        It is called in every tick, and must return within a few milliseconds. An `OSError` counts as a lost reading.
        """
        raise NotImplementedError

    def close(self) -> None:
        pass


def decode(block: bytes) -> Estimate | None:
    """The block at `ADDRESS` of the Microduck's board, an LSM6DSV16X that answers on the servo bus.

    It is the gyro's x, y and z as int16, then a quaternion's x, y and z as float16, whose w is the positive root.
    Three zeros there mean that the chip has no estimate. They do not mean that it is level.
    """
    *gyro, x, y, z = BLOCK.unpack(block)
    squared = x * x + y * y + z * z
    if not any(block[6:]) or not squared <= MAX_SQUARED_NORM:
        return None
    w = math.sqrt(max(0.0, 1 - squared))
    down = -np.array([2 * (x * z - w * y), 2 * (y * z + w * x), w * w + z * z - x * x - y * y])
    return np.array(gyro) * GYRO_UNIT, down / np.linalg.norm(down)


class MicroduckImu(Imu):
    """The board answers in the same request as the servos, which saves a round trip.

    Args:
        blocks: Where the servo bus leaves what it last read from each of its passengers.
    """

    def __init__(self, blocks: dict[int, bytes], device: int) -> None:
        self._blocks, self._device = blocks, device

    def read(self) -> Estimate | None:
        return decode(self._blocks[self._device])
