"""The bus map, the IMU's bytes, the controls and the clock, each alone."""

import json
import os
import select
import struct
import termios
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from serial_rig import POLICY, FakeTime, shipped_map

from sim2real.deploy.hardware import imu, pace
from sim2real.deploy.hardware.busmap import BusMap
from sim2real.deploy.hardware.controls import Gamepad, Keyboard
from sim2real.errors import InputError
from sim2real.runtime import Policy


def test_angles_follow_the_daemons_formula_and_drop_whole_turns():
    counts = np.random.default_rng(0).integers(0, 4096, 14)
    bus_map = shipped_map()
    for turns in (0, -1, 3):
        np.testing.assert_allclose(bus_map.angles(counts + 4096 * turns), 2 * np.pi * counts / 4096 - np.pi, atol=1e-12)
    assert bus_map.counts(2 * np.pi * (counts + 0.4) / 4096 - np.pi).tolist() == counts.tolist()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"id": 21', '"id": 20', "id 20 is used twice"),
        ('"id": 21', '"id": 254', "joints.left_hip_roll.id must be a whole number from 0 to 252"),
        ('"direction": 1', '"direction": true', "direction must be 1 or -1"),
        ('"timeout"', '"timeouts"', "Closest: 'timeout'"),
        ('"timeout": 0.03, ', "", "timeout is missing"),
        ('"max_temperature": 65', '"max_temperature": NaN', "max_temperature must be"),
        ('"min_voltage": 6.6', '"min_voltage": 9', "under max_voltage"),
        ("[-1, 0, 0]", "[1, 0, 0]", "imu_mounting must be a rotation"),
        ('"pwm_slope"', '"pwm_slop"', "Closest: 'pwm_slope'"),
        ('"left_knee"', '"knee"', "no servo for left_knee"),
        ('"format_version": 2', '"format_version": 3', "Upgrade"),
        ('"dynamixel"', '"dynamixl"', "Closest: 'dynamixel'"),
        ('"dynamixel"', '"feetech"', "register in eeprom"),
        ('"imu": "microduck"', '"imu": "bno055"', "Set imu_id to null"),
        ('"imu_id": 200', '"imu_id": null', "needs an imu_id"),
        ('"homing_offset": -512', '"homing_offset": 0.5', "joints.left_knee.eeprom.homing_offset must be a whole"),
        ('"stall_duty": null', '"stall_duty": 35', "stall_duty must be from 0.05 to 1"),
    ],
)
def test_a_bad_bus_map_is_refused(tmp_path, old, new, message):
    shipped_map().save(path := tmp_path / "bus.json")
    path.write_text(json.dumps(json.loads(path.read_text())).replace(old, new))
    with pytest.raises(InputError, match=message):
        BusMap.for_policy(Policy.load(POLICY), path)


def test_a_version_1_map_opens_whole():
    path = Path(__file__).parents[2] / "stored" / "format_1" / "bus.json"
    stored, opened = json.loads(path.read_text()), asdict(BusMap.load(path))
    assert stored.pop("format_version") == 1
    assert [joint.pop("eeprom") for joint in opened["joints"].values()] == [{}] * 14
    new = {"family": "dynamixel", "imu": "microduck", "imu_settings": {}, "stall_duty": None, "calibrated": True}
    assert opened == stored | new


def test_joints_are_matched_by_name(tmp_path):
    shipped = shipped_map()
    shipped_map(joints=dict(reversed(shipped.joints.items()))).save(path := tmp_path / "bus.json")
    assert BusMap.for_policy(Policy.load(POLICY), path).ids == shipped.ids


def test_the_shipped_map_is_only_for_its_own_robot():
    policy = Policy.load(POLICY)
    policy.training = {"task": "velocity"}
    assert BusMap.for_policy(policy) == shipped_map()
    policy.training = {"robot": {"path": "mine.xml"}}
    with pytest.raises(InputError, match="No bus map is shipped"):
        BusMap.for_policy(policy)


def test_the_imu_of_an_upright_microduck():
    """Trunk axes are (z, y, -x) of the sensor, a quarter turn about y: the float16 0x39A8 is sin 45 degrees."""
    gyro_s, gravity_s = imu.decode(struct.pack("<3h3H", 1000, -2000, 0, 0, 0x39A8, 0))
    mounting = np.array(shipped_map().imu_mounting)
    np.testing.assert_allclose(np.degrees(mounting @ gyro_s), [0, -35, -17.5])
    np.testing.assert_allclose(mounting @ gravity_s, [0, 0, -1], atol=1e-3)


def test_any_imu_bytes_give_a_unit_vector_or_no_estimate():
    rng = np.random.default_rng(0)
    decoded = [imu.decode(rng.bytes(12)) for _ in range(3000)]
    norms = [np.linalg.norm(gravity) for _, gravity in filter(None, decoded)]
    assert 100 < len(norms) < 2900 and norms == pytest.approx([1] * len(norms))
    assert imu.decode(bytes([1] * 6 + [0] * 6)) is None


def test_a_key_counts_until_it_is_stale_and_the_terminal_is_restored():
    near, far = os.openpty()
    before = termios.tcgetattr(far)
    with Keyboard(far, (0.25, 0.1, 1.0)) as keys:

        def press(typed, now):
            os.write(near, typed)
            return keys.poll(now).tolist()

        assert press(b"w", 10.0) == [0.25, 0, 0] and not keys.started
        assert keys.poll(10.49).tolist() == [0.25, 0, 0] and keys.poll(10.51).tolist() == [0, 0, 0]
        assert press(b"\nq", 11.0) == [0.25, 0, 0.5] and keys.started
        assert press(b" ", 11.1) == [0, 0, 0] and not keys.ended
        assert press(b"X", 11.2) == [0, 0, 0] and "keyboard" in keys.ended
    assert termios.tcgetattr(far) == before
    with Keyboard(far, (1, 1, 1)) as keys:
        os.close(near)
        keys.poll(0.0)
        assert "gone" in keys.ended
    os.close(far)


def test_a_held_key_asks_for_its_move_once():
    near, far = os.openpty()
    with Keyboard(far, (1, 1, 1), ["sitstand", "kick"]) as keys:
        for typed, now in [(b"1", 0.0), (b"11", 0.66), (b"123", 1.0), (b"1", 2.0)]:
            os.write(near, typed)
            select.select([far], [], [], 30)
            keys.poll(now)
        assert keys.asked == ["sitstand", "kick", "sitstand"] and keys.help.endswith("\n1: sitstand\n2: kick")
    os.close(near)
    os.close(far)
    with pytest.raises(InputError, match="can ask for 4 moves, not 5"):
        Gamepad("js0", (1, 1, 1), list("abcde"))


def test_a_gamepad_that_falls_silent_or_vanishes_commands_nothing(tmp_path):
    os.mkfifo(path := tmp_path / "js0")
    with Gamepad(path, (0.25, 0.1, 1.0)) as pad:
        with path.open("wb", 0) as device:

            def send(value, kind, number, now):
                device.write(struct.pack("IhBB", 0, value, kind, number))
                return pad.poll(now).tolist()

            assert send(1, 0x81, 0, 1.0) == [0, 0, 0] and not pad.started
            assert send(2000, 2, 0, 1.0) == [0, 0, 0]
            assert send(-32767, 2, 1, 1.0) == [0.25, 0, 0]
            assert send(32767, 2, 3, 2.0) == pad.poll(3.9).tolist() == [0.25, 0, -1]
            assert pad.poll(4.1).tolist() == [0, 0, 0]
            assert send(-32767, 2, 0, 5.0) == [0, 0.1, 0]
        assert pad.poll(5.1).tolist() == [0, 0, 0] and "gone" in pad.ended


def test_the_pace_does_not_drift_and_does_not_rush_after_a_stall(monkeypatch):
    monkeypatch.setattr(pace, "time", clock := FakeTime())
    rng, loop = np.random.default_rng(0), pace.Pace(0.02)
    for _ in range(10_000):
        clock.now += rng.uniform(0.001, 0.019)
        loop.wait()
    assert (clock.now, loop.missed) == (pytest.approx(200, abs=1e-9), 0)
    clock.now += 0.115
    loop.wait()
    loop.wait()
    assert (clock.now, loop.missed) == (pytest.approx(200.14, abs=1e-9), 5)
