"""The virtual robot as the makers' SDKs see it. Addresses, values and error numbers here are their manuals'."""

import re
import subprocess
import sys
from pathlib import Path

import dynamixel_sdk as sdk
import numpy as np
import pytest
import scservo_sdk as scs
from serial_rig import FAMILIES, POLICY, connected, shipped_map, virtual_robot

from sim2real.cli import main
from sim2real.deploy.hardware.busmap import BusMap
from sim2real.deploy.hardware.dynamixel import DYNAMIXEL
from sim2real.deploy.hardware.packets import Packet, Parser
from sim2real.deploy.hardware.robot import BusRobot

KNEE = 23
COUNT = 2 * np.pi / 4096


class Client:
    def __init__(self, robot, port):
        self.robot, self.port, self.packets = robot, sdk.PortHandler(port), sdk.PacketHandler(2.0)
        assert self.port.openPort()

    def read(self, address, size):
        data, result, error = self.packets.readTxRx(self.port, KNEE, address, size)
        assert (result, error & 0x7F) == (0, 0)
        return int.from_bytes(bytes(data), "little", signed=size > 1)

    def write(self, address, size, value):
        result, error = self.packets.writeTxRx(self.port, KNEE, address, size, list(value.to_bytes(size, "little")))
        assert result == 0
        return error & 0x7F

    def wait(self, ticks):
        for _ in range(ticks):
            self.robot.step()


@pytest.fixture
def client(tmp_path):
    robot = virtual_robot()
    with connected(robot, tmp_path) as rig:
        yield (client := Client(robot, rig.port))
        client.port.closePort()


def test_the_control_table_starts_as_the_manual_says(client):
    assert client.packets.ping(client.port, KNEE)[:2] == (1200, 0)
    assert client.packets.ping(client.port, 99)[1] == sdk.COMM_RX_TIMEOUT
    manual = {(0, 2): 1200, (7, 1): KNEE, (8, 1): 3, (11, 1): 3, (12, 1): 255, (13, 1): 2, (24, 4): 10, (31, 1): 70}
    manual |= {(32, 2): 70, (34, 2): 35, (36, 2): 885, (38, 2): 1750, (44, 4): 445, (48, 4): 4095, (52, 4): 0}
    manual |= {(64, 1): 0, (68, 1): 2, (76, 2): 1600, (78, 2): 180, (84, 2): 400, (98, 1): 0, (144, 2): 74}
    assert {where: client.read(*where) for where in manual} == manual


def test_writes_are_refused_as_the_manual_says(client):
    assert client.write(132, 4, 0) == client.write(72, 1, 0) == sdk.ERRNUM_ACCESS
    assert client.write(116, 2, 100) == sdk.ERRNUM_DATA_LENGTH
    assert client.write(64, 1, 2) == client.write(116, 4, 4096) == sdk.ERRNUM_DATA_RANGE
    assert client.write(48, 4, 3000) == 0 and client.write(116, 4, 3001) == sdk.ERRNUM_DATA_LIMIT
    assert client.write(64, 1, 1) == 0 and client.write(48, 4, 4095) == sdk.ERRNUM_ACCESS


def test_a_servo_moves_only_with_its_torque_on(client):
    client.write(116, 4, 2348)
    client.wait(20)
    assert abs(client.read(132, 4) - 2048) < 15 and client.read(124, 2) == client.read(126, 2) == 0
    client.write(64, 1, 1)
    client.wait(4)
    assert client.read(128, 4) > 50 and client.read(122, 1) == 1
    client.wait(20)
    assert abs(client.read(132, 4) - 2348) < 25


def test_the_pwm_limit_acts(client):
    assert client.write(100, 2, 50) == client.write(116, 4, 2348) == client.write(64, 1, 1) == 0
    client.wait(2)
    assert client.read(124, 2) == 50


def test_a_feetech_servo_as_its_makers_sdk_sees_it(tmp_path):
    """Addresses are the SDK's own, or else those of Feetech's memory table."""
    robot = virtual_robot(family="feetech")
    with connected(robot, tmp_path) as rig:
        port = scs.PortHandler(rig.port)
        assert port.openPort()
        sts, knee = scs.sms_sts(port), robot.servos["left_knee"]
        assert sts.ping(KNEE) == (777, 0, 0) and sts.ping(99)[1] == scs.COMM_RX_TIMEOUT
        one_byte = {scs.SMS_STS_ID: KNEE, scs.SMS_STS_BAUD_RATE: scs.SMS_STS_1M, scs.SMS_STS_MODE: 0, 13: 70, 15: 40}
        one_byte |= {scs.SMS_STS_LOCK: 1, scs.SMS_STS_TORQUE_ENABLE: 0, 34: 20, 35: 200, 36: 80, 38: 200}
        one_byte |= {scs.SMS_STS_PRESENT_VOLTAGE: 74, scs.SMS_STS_PRESENT_TEMPERATURE: 25}
        assert {address: sts.read1ByteTxRx(KNEE, address)[0] for address in one_byte} == one_byte
        two_bytes = {scs.SMS_STS_MIN_ANGLE_LIMIT_L: 0, scs.SMS_STS_MAX_ANGLE_LIMIT_L: 4095, 16: 1000, 28: 511, 48: 1000}
        assert {address: sts.read2ByteTxRx(KNEE, address)[0] for address in two_bytes} == two_bytes

        sts.write1ByteTxRx(KNEE, 21, 200)
        assert sts.WritePosEx(KNEE, 1748, 0, 0) == (0, 0)
        for _ in range(4):
            robot.step()
        position, speed, *_ = sts.ReadPosSpeed(KNEE)
        assert speed * COUNT == pytest.approx(robot.sim.sensors.joint_vel.numpy()[0, 3], abs=COUNT) and speed < -500
        assert position == round(2048 + robot.sim.sensors.joint_pos.numpy()[0, 3] / COUNT)
        assert sts.read2ByteTxRx(KNEE, scs.SMS_STS_PRESENT_CURRENT_L)[0] == knee["present_current"] > 0
        knee["present_temperature"] = 71
        robot.step()
        assert sts.ReadPos(KNEE)[2] == scs.ERRBIT_OVERHEAT and not knee["torque_enable"]
        port.closePort()


def test_a_limp_robot_collapses(client):
    client.robot.held = None
    client.wait(100)
    assert client.robot.sim.arrays.qpos.numpy()[0, 2] < 0.08


def test_the_gain_register_acts(client):
    duties = []
    for gain in (50, 100):
        client.robot.pick_up()
        assert client.write(84, 2, gain) == client.write(116, 4, 2348) == client.write(64, 1, 1) == 0
        client.wait(1)
        duties.append(client.read(124, 2))
    assert duties == pytest.approx([300 * 50 / 256, 300 * 100 / 256], rel=0.1)


def test_the_watchdog_stops_a_servo_until_it_is_cleared(client):
    assert client.write(116, 4, 2048) == client.write(98, 1, 5) == client.write(64, 1, 1) == 0
    client.wait(5)
    assert client.read(98, 1) == 5
    client.wait(6)
    assert (client.read(98, 1), client.read(64, 1), client.write(116, 4, 2100)) == (255, 1, sdk.ERRNUM_DATA_RANGE)
    assert client.write(98, 1, 0) == client.write(116, 4, 2100) == 0


def test_overheating_cuts_the_torque_until_a_reboot(client):
    servo = client.robot.servos["left_knee"]
    client.write(64, 1, 1)
    servo["present_temperature"] = 71
    client.wait(1)
    servo["present_temperature"] = 30
    client.write(64, 1, 1)
    assert client.read(70, 1) & 0x04 and not client.read(64, 1)
    assert client.packets.ping(client.port, KNEE)[2] == sdk.ERRBIT_ALERT
    client.packets.reboot(client.port, KNEE)
    assert client.write(64, 1, 1) == client.read(70, 1) == 0 and client.read(64, 1)


@pytest.mark.parametrize(
    ("family", "speed_unit", "gyro_unit", "current_unit"),
    [("dynamixel", 0.02398, 0.0175, 0.001), ("feetech", COUNT, 1 / 16, 0.0065)],
)
def test_readings_reach_the_client_within_their_quantisation(tmp_path, family, speed_unit, gyro_unit, current_unit):
    robot, rng = virtual_robot(family=family), np.random.default_rng(0)
    sim, sensors = robot.sim, robot.sim.sensors
    with connected(robot, tmp_path) as rig, BusRobot.open(rig.port, rig.map) as client:
        client.settled_samples()
        client.engage(200)
        client.sample()
        robot.held, gaps = None, []
        for _ in range(40):
            attitude = rng.normal(size=4)
            sim.arrays.qpos.numpy()[0, :7] = [0, 0, 1, *attitude / np.linalg.norm(attitude)]
            sim.arrays.qvel.numpy()[0, 3:] = rng.uniform(-2, 2, sim.model.nv - 3)
            read = client.readings(client.sample())
            assert np.abs(read.joint_pos - sensors.joint_pos.numpy()).max() <= COUNT / 2 + 1e-6
            assert np.abs(read.joint_pos / COUNT - np.rint(read.joint_pos / COUNT)).max() < 1e-3
            assert np.abs(read.joint_vel - sensors.joint_vel.numpy()).max() <= speed_unit / 2 + 1e-5
            assert np.abs(read.gyro_b - sensors.gyro_b.numpy()).max() <= np.radians(gyro_unit) * 1.51
            health, signals = client.health, sim.actuators.signals
            assert np.abs(health.pwm - signals.duty.numpy()).max() <= 0.001
            assert np.abs(np.abs(health.current) - np.abs(signals.current.numpy())).max() <= current_unit / 2 + 1e-6
            assert health.voltage == pytest.approx([7.4] * 14, abs=0.5) and health.temperature.tolist() == [25] * 14
            gravity_b = sensors.gravity_b.numpy()
            gaps.append(np.abs(read.gravity_b - gravity_b / np.linalg.norm(gravity_b)).max())
    assert np.median(gaps) < 1e-3 and max(gaps) < 0.06  # Near w = 0 the root magnifies the rounding of float16.


@pytest.mark.parametrize("family", FAMILIES)
def test_any_well_framed_packet_gets_answers_or_nothing(family):
    robot, rng, answered = virtual_robot(family=family), np.random.default_rng(0), 0
    protocol = robot.servos["left_knee"].family.protocol
    for _ in range(3000):
        data = bytes(rng.choice([0, 0, 1, 2, 4, 23, 40, 42, 64, 84, 116, 124, 200, 255], rng.integers(10)).tolist())
        packet = Packet(int(rng.choice([KNEE, 200, 254, 99])), int(rng.choice([1, 2, 3, 4, 8, 0x82, 0x83])), data)
        answers = Parser(protocol).feed(robot.answer(protocol.encode(packet)))
        assert all(answer.id not in (99, 254) for answer in answers)
        answered += bool(answers)
    assert answered > 700


def test_the_command_serves_a_client_until_it_is_unplugged():
    line = [sys.executable, "-m", "sim2real", "virtual", POLICY, "--fault", "unplug"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = re.search(r"/dev/[\w/]+", server.stdout.readline())[0]
            with open(port, "wb", 0) as client:  # noqa: PTH123
                client.write(DYNAMIXEL.protocol.encode(Packet(KNEE, 1)))
            assert server.stdout.read() == "It is unplugged.\n" and server.wait() == 0
        finally:
            server.kill()


def test_the_command_gives_a_client_the_map_that_reaches_its_separate_imu(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    shipped_map("feetech", timeout=10).save(tmp_path / "bus.json")
    line = [sys.executable, "-m", "sim2real", "virtual", POLICY, "--bus", tmp_path / "bus.json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            port, bus = re.search(r"on (\S+)\. .*--bus (\S+) --port", server.stdout.readline()).groups()
            with BusRobot.open(port, BusMap.load(Path(bus))) as client:
                assert client.readings(client.settled_samples()[-1]).gravity_b[0, 2] < -0.95
        finally:
            server.kill()


@pytest.mark.parametrize(("fault", "message"), [("silnt", "Closest: 'silent'"), ("drop@soon", "Write it as drop@2.5")])
def test_a_bad_fault_is_refused(capsys, fault, message):
    assert main(["virtual", POLICY, "--fault", fault]) == 2
    assert message in capsys.readouterr().err
