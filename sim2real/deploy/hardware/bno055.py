"""Bosch's BNO055, on I2C as in Open Duck Mini, or on a serial port. Its compass is not used."""

import math
import struct
from pathlib import Path

import numpy as np

from sim2real.deploy.hardware.imu import Estimate, Imu
from sim2real.deploy.hardware.pace import Pace
from sim2real.deploy.hardware.port import Port, PortLost, cannot_open
from sim2real.errors import InputError

CHIP_ID, DATA, UNITS, MODE, POWER, AXIS_MAP, AXIS_SIGNS = 0x00, 0x14, 0x3B, 0x3D, 0x3E, 0x41, 0x42
BNO055_ID, CONFIG_MODE, IMU_MODE, OWN_AXES = 0xA0, 0x00, 0x08, 0x24
BLOCK = struct.Struct("<3h20x3h")  # at DATA: the gyro, and what an accelerometer at rest would read
GYRO_UNIT = math.radians(1 / 16)  # [rad/s]
GRAVITY_UNIT = 0.01  # [m/s^2]
GRAVITY_RANGE = (9.3, 10.3)  # [m/s^2]
MAX_RATE = math.radians(1500)  # [rad/s]. An I2C host that ignores clock stretching flips top bits, worth 2048 deg/s.
SWITCH_TIME = 0.025  # [s] that a change of mode may take
ATTEMPTS = 4

BAUD_RATE, TIMEOUT = 115_200, 0.02  # on a serial port [s]
START, WRITE, READ, ANSWER, WRITTEN = 0xAA, 0x00, 0x01, 0xBB, b"\xee\x01"


class Bno055(Imu):
    """Making one starts the chip's fusion.

    Args:
        device: An I2C bus, whose name begins with `i2c-`, or else a serial port.
        address: On an I2C bus: 40, or 41 with the ADR pin high.
    """

    def __init__(self, device: str = "/dev/i2c-1", address: int = 0x28) -> None:
        if not isinstance(device, str) or address not in (0x28, 0x29):
            raise InputError("A BNO055's device is a path, and its address is 40 or 41. Mend imu_settings.")
        self._link = _I2c(device, address) if Path(device).name.startswith("i2c-") else _Uart(device)
        for _ in range(ATTEMPTS):
            try:
                if self._start():
                    return
            except (OSError, PortLost):
                Pace(SWITCH_TIME).wait()
        self.close()
        raise InputError(f"No BNO055 answers on {device}. Check its wiring, and imu_settings in the bus map.")

    def read(self) -> Estimate | None:
        """After a loss of power the chip sends zeros, which are no estimate."""
        values = BLOCK.unpack(self._link.read(DATA, BLOCK.size))
        gyro_s, size = np.array(values[:3]) * GYRO_UNIT, math.hypot(*values[3:])
        if not GRAVITY_RANGE[0] < size * GRAVITY_UNIT < GRAVITY_RANGE[1] or np.abs(gyro_s).max() > MAX_RATE:
            return None
        return gyro_s, np.array(values[3:]) / -size

    def close(self) -> None:
        self._link.close()

    def _start(self) -> bool:
        """Another program may have left it with other units or axes. Nothing is written to an unknown chip."""
        if self._link.read(CHIP_ID, 1)[0] != BNO055_ID:
            return False
        settings = (MODE, CONFIG_MODE), (POWER, 0), (UNITS, 0), (AXIS_MAP, OWN_AXES), (AXIS_SIGNS, 0), (MODE, IMU_MODE)
        for register, value in settings:
            self._link.write(register, value)
            if register == MODE:
                Pace(SWITCH_TIME).wait()
        return self._link.read(MODE, 1)[0] & 0x0F == IMU_MODE


class _I2c:
    def __init__(self, device: str, address: int) -> None:
        try:
            from smbus2 import SMBus
        except ImportError:
            raise InputError("An IMU on I2C needs smbus2. Install it: pip install smbus2") from None
        try:
            self._bus, self._address = SMBus(device), address
        except OSError as error:
            raise cannot_open(f"the IMU's I2C bus {device}", error, "/dev/i2c-1", "i2c") from None

    def read(self, register: int, size: int) -> bytes:
        return bytes(self._bus.read_i2c_block_data(self._address, register, size))

    def write(self, register: int, value: int) -> None:
        self._bus.write_byte_data(self._address, register, value)

    def close(self) -> None:
        self._bus.close()


class _Uart:
    def __init__(self, device: str) -> None:
        self._port = Port(device, BAUD_RATE, TIMEOUT)

    def read(self, register: int, size: int) -> bytes:
        """The chip refuses a request while it is busy, so a refusal is tried once more."""
        for _ in range(2):
            self._port.send(bytes([START, READ, register, size]))
            start = self._port.receive(2)
            if start == bytes([ANSWER, size]) and len(data := self._port.receive(size)) == size:
                return data
            if start[:1] != WRITTEN[:1]:
                break
        raise OSError("The BNO055 did not answer.")

    def write(self, register: int, value: int) -> None:
        self._port.send(bytes([START, WRITE, register, 1, value]))
        if self._port.receive(2) != WRITTEN:
            raise OSError("The BNO055 did not confirm a write.")

    def close(self) -> None:
        self._port.close()
