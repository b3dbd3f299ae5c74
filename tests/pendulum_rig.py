"""A virtual servo on a serial port, whose pendulum is BAM's own simulator."""

from contextlib import contextmanager

import pytest
import serial
from bam.simulate import Simulator
from bench_logs import DT, M3, bam_model
from serial_rig import FakeTime

from sim2real.deploy.hardware import guard, pace, packets, scan, table
from sim2real.deploy.virtual.devices import SERVOS
from sim2real.deploy.virtual.terminal import Terminal
from sim2real.deploy.virtual.wire import Wire


class VirtualBench:
    """It follows the client's clock. `events` maps a time to a function of the bench, called once."""

    baud_rate, separate_imu = 1_000_000, None

    def __init__(self, zero=2048, events=None, family="dynamixel", **eeprom):
        self.servo, self.clock, self.active = SERVOS[family]({"shutdown": 52} | eeprom), FakeTime(), set()
        self.writes, self.lose, self.volts = 0, lambda: False, lambda: 7.4
        self._zero, self._events, self._wire = zero, dict(events or {}), Wire(self.servo.family.protocol)
        self._model = bam_model(M3)
        self._model.actuator.load_log({"mass": 0.3, "arm_mass": 0.03, "length": 0.1, "kp": 0, "vin": 7.4})
        self.physics = Simulator(self._model)

    def answer(self, data):
        servo, physics = self.servo, self.physics
        while physics.t < self.clock.now - DT / 2:
            self._model.actuator.kp = servo["position_p_gain"]
            goal = (servo["goal_position"] - self._zero) * table.RADIANS_PER_COUNT
            physics.step(
                self._model.actuator.compute_control(goal, physics.q, physics.dq, DT), servo["torque_enable"], DT
            )
            servo.pass_time(DT)
        for due in [time for time in self._events if time <= self.clock.now]:
            self._events.pop(due)(self)
        servo.sense(self._zero + round(physics.q / table.RADIANS_PER_COUNT), physics.dq, 0.0, 0.0, self.volts())
        heard = self._wire.parser.feed(data)
        self.writes += sum(packet.instruction in (packets.WRITE, packets.SYNC_WRITE) for packet in heard)
        answers = [answer for packet in heard for answer in self._wire.obey(packet, [servo])]
        return b"" if self.lose() else b"".join(answers)


@contextmanager
def on_a_port(bench):
    write = serial.Serial.write

    def write_and_answer(port, data):
        count = write(port, data)
        assert terminal.poll(30)
        return count

    with Terminal(bench) as terminal, pytest.MonkeyPatch.context() as patch:
        patch.setattr(serial.Serial, "write", write_and_answer)
        patch.setattr(pace, "time", bench.clock)
        patch.setattr(guard, "PATIENCE", 3600)
        patch.setattr(scan, "TIMEOUT", 0.001)
        yield terminal.port
