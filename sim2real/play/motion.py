"""Shows a motion by itself, with no physics and no policy."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.play import video
from sim2real.play.scene import Scene
from sim2real.play.viewer import Server
from sim2real.robot import Robot


def film_motion(robot: Robot, qpos: np.ndarray, path: Path, seconds: float, size: tuple[int, int]) -> None:
    """`qpos` has a row for each tick, and is repeated for as long as the video lasts."""

    def shots(ticks: int, count: int) -> video.Shots:
        for row in np.arange(count) * ticks % len(qpos):
            yield qpos[row], f"clip, {row * robot.control_dt:.1f} s", None

    video.write(path, seconds, size, robot, None, shots)


class MotionViewer(Server):
    def __init__(self, robot: Robot, qpos: np.ndarray, title: str, host: str, port: int) -> None:
        super().__init__(title, host, port)
        self._qpos, self._dt, self._scene = qpos, robot.control_dt, Scene(self._server, robot)
        self._pause = self._server.gui.add_checkbox("Pause", False)
        self._time: Any = self._server.gui.add_slider(
            "Time [s]", 0.0, round((len(qpos) - 1) * self._dt, 6), self._dt, 0.0
        )

    def run(self, done: Callable[[], bool] = lambda: False) -> None:
        while not done():
            row = round(float(np.nan_to_num(self._time.value)) / self._dt)
            if not self._pause.value:
                row = (row + 2) % len(self._qpos)
                self._time.value = round(row * self._dt, 6)
            with self._server.atomic():
                self._scene.show(self._qpos.take(row, axis=0, mode="clip"))
            time.sleep(2 * self._dt)
