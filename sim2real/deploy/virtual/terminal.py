"""The pseudo-terminal that a client opens as its serial port."""

import os
import select
import tty
from contextlib import suppress
from typing import Self

from sim2real.deploy.virtual.robot import VirtualRobot

PATIENCE = 1.0  # [s] of silence after which time passes without the client


class Terminal:
    """Connects `robot` to the device `port`."""

    def __init__(self, robot: VirtualRobot) -> None:
        self._robot = robot
        self._near, self._far = os.openpty()  # Holding the far end open keeps the terminal alive between clients.
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.port = os.ttyname(self._far)
        self.plugged = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.unplug()

    def unplug(self) -> None:
        if self.plugged:
            self.plugged = False
            os.close(self._near)
            os.close(self._far)

    def poll(self, timeout: float) -> bool:
        """Answer what arrives within `timeout` [s], and return whether anything did."""
        if not self.plugged or not select.select([self._near], [], [], timeout)[0]:
            return False
        answer = self._robot.answer(os.read(self._near, 4096))
        if "unplug" in self._robot.active:
            self.unplug()
        elif answer:
            with suppress(BlockingIOError):  # What nobody reads is lost, as on a wire.
                os.write(self._near, answer)
        return True

    def serve(self) -> None:
        """Until it is unplugged. A robot that is left on its own feet goes on by the clock."""
        timeout = PATIENCE
        while self.plugged:
            if self.poll(timeout):
                timeout = PATIENCE
            elif self._robot.held is None:
                self._robot.step()
                timeout = self._robot.sim.robot.control_dt
