"""IMUs apart from the bus. The BNO055's addresses and units here are those of Adafruit's driver."""

import struct
from dataclasses import replace

import numpy as np
import pytest
from serial_rig import connected, virtual_robot

from sim2real.deploy.hardware.bno055 import Bno055
from sim2real.errors import InputError
from sim2real.registry import IMUS


@pytest.fixture
def chip(monkeypatch):
    """The registers of a chip at address 0x28 of an I2C bus, as another program left them."""
    memory = bytearray(0x80)
    memory[0x00], memory[0x3B], memory[0x3D], memory[0x41], memory[0x42] = 0xA0, 0x02, 0x0C, 0x21, 0x07

    class SMBus:
        def __init__(self, device):
            assert device == "/dev/i2c-1"

        def read_i2c_block_data(self, address, register, size):
            if address != 0x28 or size > 32:
                raise OSError(121, "Remote I/O error")
            return list(memory[register : register + size])

        def write_byte_data(self, address, register, value):
            if register == 0x3D or memory[0x3D] == 0:
                memory[register] = value

        def close(self):
            pass

    monkeypatch.setattr("smbus2.SMBus", SMBus)
    return memory


def test_a_bno055_is_reset_to_its_own_axes_and_read_in_si_units(chip):
    sensor = Bno055()
    assert [chip[register] for register in (0x3D, 0x3B, 0x41, 0x42)] == [0x08, 0, 0x24, 0]
    assert sensor.read() is None
    struct.pack_into("<3h", chip, 0x14, 1600, -16, 0)
    struct.pack_into("<3h", chip, 0x2E, -588, 0, 784)  # An accelerometer at rest reads upwards.
    gyro_s, gravity_s = sensor.read()
    np.testing.assert_allclose(gyro_s, np.array([1600, -16, 0]) * 0.001090830782496456)
    np.testing.assert_allclose(gravity_s, [0.6, 0, -0.8])
    for high_byte in (0x15, 0x2F):
        chip[high_byte] ^= 0x80
        assert sensor.read() is None
        chip[high_byte] ^= 0x80


def test_a_missing_or_other_chip_is_refused_and_left_alone(chip):
    with pytest.raises(InputError, match="No BNO055 answers on /dev/i2c-1"):
        Bno055(address=0x29)
    chip[0x00] = 0x68
    before = bytes(chip)
    with pytest.raises(InputError, match="No BNO055 answers"):
        Bno055()
    assert chip == before


def test_a_missing_i2c_bus_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot open the IMU's I2C bus .*i2c-9: No such file"):
        Bno055(str(tmp_path / "i2c-9"))


PLUGIN = """
import numpy as np

from sim2real.deploy.hardware.imu import Imu
from sim2real.registry import IMUS


@IMUS.named("level")
class Level(Imu):
    closed = False

    def __init__(self, noise):
        self.noise, self.rng = noise, np.random.default_rng(0)

    def read(self):
        return self.rng.normal(0, self.noise, 3), [9.8, 0, 0]

    def close(self):
        Level.closed = True
"""


def test_an_imu_from_a_plugin_is_opened_read_watched_and_closed(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(IMUS, "_entries", dict(IMUS._entries))
    (plugin := tmp_path / "level.py").write_text(PLUGIN)
    with connected(virtual_robot(family="feetech"), tmp_path) as rig:
        rig.use(replace(rig.map, imu="level", imu_settings={"nois": 0.01}))
        assert rig.drive() == 2 and "load its file with --plugin" in capsys.readouterr().err
        assert rig.drive("--plugin", plugin) == 2 and "imu_settings do not suit the level" in capsys.readouterr().err
        rig.use(replace(rig.map, imu="level", imu_settings={"noise": 0}))
        assert rig.drive("--plugin", plugin) == 2 and "keeps sending the same sample" in capsys.readouterr().err
    assert IMUS["level"].closed
