"""The pseudo-terminals that a client opens as its serial ports."""

import os
import select
import termios
import tty
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from sim2real.deploy.hardware import bno055
from sim2real.deploy.virtual.robot import VirtualRobot

PATIENCE = 1.0  # [s] of silence after which time passes without the client


class _Line:
    """A device that hears nothing at another baud rate than its own, if that is one that terminals have a name for."""

    def __init__(self, answer: Callable[[bytes], bytes], baud_rate: int) -> None:
        self._answer, self._speed = answer, getattr(termios, f"B{baud_rate}", None)
        self.near, self.far = os.openpty()  # Holding the far end open keeps the terminal alive between clients.
        tty.setraw(self.far)
        if self._speed:
            *flags, _, _, characters = termios.tcgetattr(self.far)
            termios.tcsetattr(self.far, termios.TCSANOW, [*flags, self._speed, self._speed, characters])
        os.set_blocking(self.near, False)
        self.port = os.ttyname(self.far)

    def answer(self) -> bytes:
        data = os.read(self.near, 4096)
        return self._answer(data) if self._speed in (None, termios.tcgetattr(self.far)[5]) else b""


class Terminal:
    """Connects `robot`'s servo bus to the device `port`, and an IMU that is apart from that bus to `imu_port`."""

    def __init__(self, robot: VirtualRobot) -> None:
        self._robot = robot
        self._lines = [_Line(robot.answer, robot.baud_rate)]
        if robot.separate_imu:
            self._lines.append(_Line(robot.separate_imu.answer, bno055.BAUD_RATE))
        self.port, self.imu_port = self._lines[0].port, self._lines[-1].port if robot.separate_imu else None
        self.plugged = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.unplug()

    def unplug(self) -> None:
        if self.plugged:
            self.plugged = False
            for line in self._lines:
                os.close(line.near)
                os.close(line.far)

    def poll(self, timeout: float) -> bool:
        """Answer what arrives within `timeout` [s], and return whether anything did."""
        ready = select.select([line.near for line in self._lines], [], [], timeout)[0] if self.plugged else []
        for line in (line for line in self._lines if line.near in ready and self.plugged):
            answer = line.answer()
            if "unplug" in self._robot.active:
                self.unplug()
            elif answer:
                with suppress(BlockingIOError):  # What nobody reads is lost, as on a wire.
                    os.write(line.near, answer)
        return bool(ready)

    def serve(self) -> None:
        """Until it is unplugged. A robot that is left on its own feet goes on by the clock."""
        timeout = PATIENCE
        while self.plugged:
            if self.poll(timeout):
                timeout = PATIENCE
            elif self._robot.held is None:
                self._robot.step()
                timeout = self._robot.sim.robot.control_dt
