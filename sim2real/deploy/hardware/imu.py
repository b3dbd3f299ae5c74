"""The IMU board on the servo bus: an LSM6DSV16X that fuses its own orientation.

Its block is the gyro's x, y and z as int16, then a quaternion's x, y and z as float16, whose w is the positive root.
"""

import math
import struct

import numpy as np

ADDRESS = 124
BLOCK = struct.Struct("<3h3e")
GYRO_UNIT = math.radians(0.0175)  # [rad/s]
MAX_SQUARED_NORM = 1.02  # Rounding to float16 can carry a unit quaternion a little past 1.


def decode(block: bytes) -> tuple[np.ndarray, np.ndarray] | None:
    """The gyro [rad/s] and the direction of gravity in the sensor's frame; None if the chip has no estimate.

    Three zeros mean that it has none. They do not mean that it is level.
    """
    *gyro, x, y, z = BLOCK.unpack(block)
    squared = x * x + y * y + z * z
    if not any(block[6:]) or not squared <= MAX_SQUARED_NORM:
        return None
    w = math.sqrt(max(0.0, 1 - squared))
    down = -np.array([2 * (x * z - w * y), 2 * (y * z + w * x), w * w + z * z - x * x - y * y])
    return np.array(gyro) * GYRO_UNIT, down / np.linalg.norm(down)
