"""The servo session's units and calls. The figures here are those of the makers' manuals."""

from contextlib import contextmanager

import numpy as np
import pytest
from serial_rig import FAMILIES, connected, registers, shipped_map, virtual_robot

from sim2real.deploy.hardware.safety import SafetyStop, StallWatch
from sim2real.deploy.hardware.servos import ServoBus

KNEE = 3  # the left one's slot
RPM = 2 * np.pi / 60


@contextmanager
def session(folder, family, **changes):
    robot = virtual_robot(wiring=(wiring := shipped_map(family, **changes)))
    with connected(robot, folder) as rig, ServoBus.open(rig.port, rig.use(wiring)) as servos:
        yield robot, servos


@pytest.mark.parametrize(
    ("family", "changes", "block", "rpm", "duty", "amps"),
    [  # PWM, current and velocity from address 124; or speed and load from 58, and current at 69
        ("dynamixel", {}, {124: "b1 00 64 00 f6 ff ff ff"}, -2.29, 0.2, 0.1),
        ("dynamixel", {"model_numbers": [1020]}, {124: "4f ff 9c ff 0a 00 00 00"}, 2.29, -0.2, -0.269),
        ("dynamixel", {"model_numbers": [1060]}, {124: "b1 00 64 00 0a 00 00 00"}, 2.29, 0.2, None),
        ("feetech", {}, {58: "64 80 c8 00", 69: "64 00"}, -1.46, -0.2, -0.65),
        ("feetech", {"model_numbers": [2825], "eeprom": {"phase": 8}}, {58: "0a 00 c8 04"}, 7.32, 0.2, 0),
    ],
)
def test_each_models_bytes_are_read_in_si_units(tmp_path, family, changes, block, rpm, duty, amps):
    with session(tmp_path, family, **changes) as (robot, servos):
        robot.step()
        for address, text in block.items():
            data = bytes.fromhex(text)
            robot.servos["left_knee"].memory[address : address + len(data)] = data
        state, health = servos.read(), servos.health
    assert (state.velocity[KNEE] / RPM, health.pwm[KNEE]) == pytest.approx((rpm, duty), rel=0.005)
    assert health.current is None if amps is None else health.current[KNEE] == pytest.approx(amps)


@pytest.mark.parametrize("family", FAMILIES)
def test_gains_and_the_effort_limit_act_and_the_limit_does_not_outlast_the_session(tmp_path, family):
    with session(tmp_path, family) as (robot, servos):
        targets = servos.engage(range(100, 231, 10), effort=0.1)
        targets[KNEE] = 1.0
        for _ in range(3):
            sent = servos.write_targets(targets)
            servos.read()
        assert registers(robot, "position_p_gain") == list(range(100, 231, 10))
        assert servos.health.pwm[KNEE] == pytest.approx(0.1, abs=0.002) and sent[KNEE] == pytest.approx(1, abs=0.001)
        assert servos.write_targets(targets + 9)[KNEE] == pytest.approx(np.pi, abs=0.002)
    assert not any(registers(robot, "torque_enable"))
    assert registers(robot, "goal_pwm") == registers(robot, "pwm_limit")


def test_no_goal_is_sent_to_limp_servos_which_it_could_turn_on(tmp_path):
    with session(tmp_path, "feetech") as (robot, servos), pytest.raises(RuntimeError):
        servos.write_targets(np.zeros(14))
    assert not any(registers(robot, "torque_enable"))


def seconds_until_a_stall(duty, speed, family="dynamixel", protection_time=200, **changes):
    """`duty` and `speed` repeat from tick to tick. None if 10 s pass."""
    own = {"overload_torque": 80, "protection_time": protection_time, "overcurrent_protection_time": 200}
    watch = StallWatch(shipped_map(family, **changes), {name: np.full(14, value) for name, value in own.items()})
    for tick in range(500):
        try:
            watch.update(np.full(14, duty[tick % len(duty)]), np.full(14, speed[tick % len(speed)]), 0.02)
        except SafetyStop:
            return pytest.approx((tick + 1) * 0.02, abs=0.1)
    return None


def test_what_counts_as_a_stall():
    assert seconds_until_a_stall([-0.4], [0]) == 1.0
    assert seconds_until_a_stall([0.4, 0.4, 0.4, 0.1], [0]) == 2.0  # jitter against a stop
    assert seconds_until_a_stall([0.3], [0]) is None and seconds_until_a_stall([0.4], [0], stall_duty=0.5) is None
    assert seconds_until_a_stall([1.0], [0] * 40 + [3]) is None  # hard work, but it moves
    assert seconds_until_a_stall([0.9], [1], "feetech") == 1.0  # The servo's own timer runs whatever its speed.
    assert seconds_until_a_stall([0.9], [0], "feetech", protection_time=60) == 0.3
