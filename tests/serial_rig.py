"""The virtual robot on a pseudo-terminal, answering each write to the client's serial port before that write returns.

So nothing depends on how fast the machine is, and the client's clock only pretends to sleep. For the Feetech family the
same simulated Microduck is wired with STS3215s and a BNO055, and the shipped walk says that it was trained on those.
"""

import json
import re
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
import serial
from made_policies import with_role

from sim2real.cli import main
from sim2real.deploy.hardware import guard, pace, scan
from sim2real.deploy.hardware.busmap import BusMap
from sim2real.deploy.hardware.packets import PING, READ, SYNC_READ, SYNC_WRITE, Parser
from sim2real.deploy.virtual.robot import Fault, VirtualRobot
from sim2real.deploy.virtual.terminal import Terminal
from sim2real.experiments.conditions import conditions_for
from sim2real.physics import Simulation
from sim2real.runtime import Policy

POLICY = "velocity"
STEADY = ("randomization.vin_range=[7.4,7.4]", "randomization.delay_range=[0.02,0.02]")
FAMILIES = ("dynamixel", "feetech")


class FakeTime:
    def __init__(self):
        self.now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


def shipped_map(family="dynamixel", **changes):
    shipped = BusMap.for_policy(Policy.load(POLICY))
    if family == "feetech":
        joints = {name: replace(joint, eeprom={}) for name, joint in shipped.joints.items()}
        servos = {"family": family, "servo": "sts3215", "model_numbers": [777], "eeprom": {}, "joints": joints}
        shipped = replace(shipped, imu="bno055", imu_id=None, **servos)
    return replace(shipped, **changes)


@cache
def feetech_policy():
    actuator = Policy.load(POLICY).training["actuator"]
    servo = {"params": actuator["params"] | {"actuator": "sts3215"}}
    return with_role("walk", task=POLICY, training={"actuator": actuator | servo})


@cache
def _simulation(overrides):
    c = conditions_for(Policy.load(POLICY), overrides)
    return Simulation(c.checked_robot(), c.actuator, c.randomization, 1, c.physics)


def virtual_robot(*faults, wiring=None, overrides=STEADY, family="dynamixel", **hand):
    sim = _simulation(tuple(overrides))
    sim.rng = np.random.default_rng(0)
    return VirtualRobot(sim, wiring or shipped_map(family), [Fault.parse(text) for text in faults], **hand)


@contextmanager
def connected(robot, folder):
    """Yields `port`, `drive(*arguments)`, the bytes `sent` to the servos, and `after_write`, functions to call.

    `drive` gets the map in the file `bus`, which `use(bus_map)` replaces, and by default runs `policy`.
    """
    family, walk = robot.servos[robot.sim.robot.joints[0]].family.name, POLICY
    if family == "feetech":
        (walk := folder / "feetech.onnx").write_bytes(feetech_policy())
    write = serial.Serial.write

    def write_and_answer(port, data):
        count = write(port, data)
        rig.sent += bytes(data) * (port.port == terminal.port)
        assert terminal.poll(30)
        for hook in rig.after_write:
            hook()
        return count

    def use(bus_map):
        device = {"device": terminal.imu_port} if bus_map.imu == "bno055" else bus_map.imu_settings
        (rig_map := replace(bus_map, timeout=0.001, imu_settings=device)).save(rig.bus)
        return rig_map

    def drive(*arguments, policy=walk, twist=(0, 0, 0), seconds=4):
        steering = ["--twist", *twist, "--seconds", seconds] if twist else []
        line = ["drive", policy, "--port", terminal.port, "--bus", rig.bus, *steering, *arguments]
        return main([str(word) for word in line])

    with Terminal(robot) as terminal, pytest.MonkeyPatch.context() as patch:
        rig = SimpleNamespace(
            port=terminal.port, bus=folder / "bus.json", drive=drive, sent=bytearray(), after_write=[]
        )
        rig.use, rig.policy, rig.terminal = use, walk, terminal
        rig.map = use(shipped_map(family) if set(robot.servos) == set(shipped_map().joints) else robot._map)
        patch.setattr(scan, "TIMEOUT", 0.001)
        patch.setattr(guard, "PATIENCE", 3600)
        patch.setattr(serial.Serial, "write", write_and_answer)
        patch.setattr(pace, "time", FakeTime())
        yield rig


def registers(robot, name):
    return [servo[name] for servo in robot.servos.values()]


def rows(log):
    return [json.loads(line) for line in log.read_text().splitlines()[1:]]


def written(rig, name):
    """The values of each synchronous write to a register, read from the bytes on the wire."""
    family, found = rig.map.table, []
    register, span = family.registers[name], family.protocol.span
    for packet in Parser(family.protocol).feed(bytes(rig.sent)):
        if packet.instruction == SYNC_WRITE and span.unpack_from(packet.parameters)[0] == register.address:
            starts = range(span.size + 1, len(packet.parameters), register.size + 1)
            found.append([int.from_bytes(packet.parameters[k : k + register.size], "little") for k in starts])
    return found


def wrote_nothing(rig):
    sent = Parser(rig.map.table.protocol).feed(bytes(rig.sent))
    return {packet.instruction for packet in sent} <= {PING, READ, SYNC_READ}


def once(condition, action):
    """A function for `after_write`."""
    done = []

    def hook():
        if not done and condition():
            done.append(action())

    return hook


@contextmanager
def person_at(robot, rig, monkeypatch):
    """Follows `calibrate`'s prompts, leans the robot a little to one side too, and leaves each joint turned."""
    sim, pose, first = robot.sim, robot.held.copy(), robot.held.copy()

    def person(prompt):
        pose[3:7] = (1, 0, 0, 0)
        if "Lean" in prompt:
            mujoco.mju_axisAngle2Quat(pose[3:7], np.array([0.06, 0.998, 0]), 0.7)
        if turn := re.match(r"Turn (\w+).* so that (.*)\. Then", prompt):
            at = sim.robot.qpos_index[sim.robot.joints.index(turn[1])]
            pose[at] = first[at] + (0.3 if turn[2] == robot._map.joints[turn[1]].positive else -0.3)
        robot.held[:] = pose
        hold()
        robot.step()

    def hold():
        sim.arrays.qpos.write(slice(None), pose)
        sim.arrays.qvel.write(slice(None), 0.0)

    monkeypatch.setattr("builtins.input", person)
    monkeypatch.setattr("sim2real.deploy.hardware.robot.IMU_SAMPLES", 4)
    rig.after_write[:] = [hold, lambda: any(registers(robot, "torque_enable")) and pytest.fail("The torque went on.")]
    yield
    rig.after_write.clear()
