"""The virtual robot on a pseudo-terminal, answering each write of the real client library before that write returns.

So nothing depends on how fast the machine is, and the client's clock only pretends to sleep.
"""

import json
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import serial

from sim2real.cli import main
from sim2real.deploy.hardware import pace
from sim2real.deploy.hardware.busmap import BusMap
from sim2real.deploy.virtual.robot import Fault, VirtualRobot
from sim2real.deploy.virtual.terminal import Terminal
from sim2real.experiments.conditions import conditions_for
from sim2real.physics import Simulation
from sim2real.runtime import Policy

POLICY = "velocity"
STEADY = ("randomization.vin_range=[7.4,7.4]", "randomization.delay_range=[0.02,0.02]")


class FakeTime:
    def __init__(self):
        self.now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


def shipped_map(**changes):
    return replace(BusMap.for_policy(Policy.load(POLICY)), **changes)


@cache
def _simulation(overrides):
    c = conditions_for(Policy.load(POLICY), overrides)
    return Simulation(c.checked_robot(), c.actuator, c.randomization, 1, c.physics)


def virtual_robot(*faults, wiring=None, overrides=STEADY):
    sim = _simulation(tuple(overrides))
    sim.rng = np.random.default_rng(0)
    return VirtualRobot(sim, wiring or shipped_map(), [Fault.parse(text) for text in faults])


@contextmanager
def connected(robot, folder):
    """Yields `port`, `drive(*arguments)`, the bytes `sent`, and `after_write`, a list of functions to call."""
    shipped_map(timeout=0.001).save(folder / "bus.json")
    write = serial.Serial.write

    def write_and_answer(port, data):
        count = write(port, data)
        rig.sent += bytes(data)
        assert terminal.poll(30)
        for hook in rig.after_write:
            hook()
        return count

    def drive(*arguments, policy=POLICY, twist=(0, 0, 0), seconds=4):
        steering = ["--twist", *twist, "--seconds", seconds] if twist else []
        line = ["drive", policy, "--port", terminal.port, "--bus", rig.bus, *steering, *arguments]
        return main([str(word) for word in line])

    with Terminal(robot) as terminal, pytest.MonkeyPatch.context() as patch:
        rig = SimpleNamespace(
            port=terminal.port, bus=folder / "bus.json", drive=drive, sent=bytearray(), after_write=[]
        )
        patch.setattr(serial.Serial, "write", write_and_answer)
        patch.setattr(pace, "time", FakeTime())
        yield rig


def registers(robot, name):
    return [servo[name] for servo in robot.servos.values()]


def rows(log):
    return [json.loads(line) for line in log.read_text().splitlines()[1:]]
