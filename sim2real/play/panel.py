"""The controls and plots beside the 3D view.

viser calls back on its own threads, so clicks are queued, and `steer` alone touches the robot.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from queue import SimpleQueue
from typing import Any

import numpy as np
import viser

from sim2real.evaluate.bench import CHAINS
from sim2real.play.live import LiveRobot

TWIST = {"Forward [m/s]": 0.5, "Left [m/s]": 0.3, "Turn [rad/s]": 1.5}  # either side of zero, on the reference robot
HEAD_LIMIT = 1.2  # [rad]
PUSHES = {"Front": (1, 0), "Back": (-1, 0), "Left": (0, 1), "Right": (0, -1)}
HISTORY = 10.0  # in the plots [s]
COLOURS = (("#0072b2", "#8cc4e6"), ("#d55e00", "#f0b48a"))  # of what is real, and of what is asked
FLAT_BATTERY = 0.5  # of its nominal voltage: where its slider ends, unless the bus has a higher floor


class Panel:
    """Call `steer` before each tick of the robot, `sample` after it, and `draw` as often as the plots should move."""

    def __init__(self, gui: viser.GuiApi, live: LiveRobot) -> None:
        self._gui, self._live = gui, live
        self._clicks: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._history: deque[list[float]] = deque(maxlen=live.robot.ticks(HISTORY))
        self._refused_while: str | None = None  # what the robot was doing

        self._policy: Any = gui.add_text("Policy", "", disabled=True)
        self._status: Any = gui.add_text("Status", "", disabled=True)
        self._speed: Any = gui.add_text("Real speed", "", disabled=True)
        self._stand: Any = gui.add_text("Stand", "", disabled=True, visible=bool(live.sim.harness))
        walks = live.repertoire.walker is not None
        ends = live.scaled_twist(list(TWIST.values())).round(2).tolist()
        with gui.add_folder("Walk"):
            self._twist: list[Any] = [
                gui.add_slider(label, -max(end, abs(value)), max(end, abs(value)), 0.01, float(value), visible=walks)
                for label, end, value in zip(TWIST, ends, live.twist, strict=True)
            ]
            release = {"Let go": live.let_go} if live.sim.harness else {}
            self._buttons("Robot", {"Stop": self._stop, "Reset": self._reset, **release})
            if live.ground:
                kinds = list(dict.fromkeys(map(str, live.ground.terrain.kinds)))
                self._kind = gui.add_dropdown("Ground", kinds, hint="A change resets the robot.")
            self._pause = gui.add_checkbox("Pause", False)
        if live.repertoire.moves:
            with gui.add_folder("Moves"):
                self._moves = {name: self._move_button(name) for name in live.repertoire.moves}
                self._refusal: Any = gui.add_text("Refused", "", disabled=True, visible=False)
        self._head: list[Any] = []
        if len(live.head):
            with gui.add_folder("Head [rad]"):
                joints = live.repertoire.resting.interface.head_joints
                self._head = [gui.add_slider(joint, -HEAD_LIMIT, HEAD_LIMIT, 0.01, 0.0) for joint in joints]
        speed = live.robot.scaled(1.0, "m/s")
        with gui.add_folder("Push"):
            self._strength = gui.add_slider("Push [m/s]", 0.0, round(1.5 * speed, 1), 0.05, round(0.3 * speed, 1))
            self._buttons("Towards", {name: partial(self._push, *way) for name, way in PUSHES.items()})
        with gui.add_folder("Hardware"):
            self._add_hardware()
            self._buttons("Sliders", {"Restore defaults": self._restore})
            self._chain = gui.add_dropdown(
                "Action chain",
                CHAINS if live.robot.daemon else CHAINS[:1],
                initial_value=CHAINS[live.daemon],
                hint="A change resets the robot.",
            )

        self._plot_panel = plots = gui.add_panel()
        with plots.add_tab("Last 10 s"):
            self._plots = [
                (
                    self._plot("Speed [m/s]", ["forward", "left"], (-1.3 * ends[0], 1.3 * ends[0]), commanded=True),
                    [1, 4, 2, 5],
                ),
                (self._plot("Turn [rad/s]", ["turn"], (-1.3 * ends[2], 1.3 * ends[2]), commanded=True), [3, 6]),
                (
                    self._plot(
                        "Bus voltage [V]", ["bus"], (0.0, 1.1 * live.sim.conditions.bounds("vin")[1]), commanded=False
                    ),
                    [7],
                ),
            ]
        plots.dock_left()
        plots.set_width(340)

    def fold_plots(self) -> None:
        self._plot_panel.minimize()

    def _buttons(self, label: str, actions: dict[str, Callable[[], None]]) -> None:
        @self._gui.add_button_group(label, list(actions)).on_click
        async def _(event: viser.GuiEvent) -> None:  # In the server's own loop, before the next click changes `value`.
            self._clicks.put(actions[event.target.value])

    def _move_button(self, name: str) -> viser.GuiButtonHandle:
        button = self._gui.add_button(name)

        @button.on_click
        async def _(_: viser.GuiEvent) -> None:
            self._clicks.put(partial(self._ask, name))

        return button

    def _add_hardware(self) -> None:
        live, conditions = self._live, self._live.sim.conditions
        least, most = conditions.bounds("vin")
        least = min(least, max(conditions.vin_min or 0.0, round(FLAT_BATTERY * live.robot.config.battery.voltage, 1)))
        self._defaults = dict(live.parameters)
        sliders = {  # label, from, to, step, and the parameter's unit in the slider's
            "vin": ("Battery [V]", least, round(1.05 * most, 1), 0.05, 1.0),
            "friction_scale": ("Joint friction [x]", 0.0, 3.0, 0.05, 1.0),
            "backlash": ("Backlash [±deg]", 0.0, 5.0, 0.05, math.degrees(1.0)),
        }
        self._hardware: dict[str, tuple[Any, float]] = {}
        for name, (label, low, high, step, unit) in sliders.items():
            if name in live.parameters:
                value = live.parameters[name] * unit
                self._hardware[name] = self._gui.add_slider(label, low, max(high, value), step, value), unit
            else:
                self._gui.add_slider(label, low, high, step, low, disabled=True, hint=live.config.actuator.inert[name])

    def _plot(self, title: str, names: list[str], span: tuple[float, float], commanded: bool) -> viser.GuiUplotHandle:
        series: list[Any] = [{"label": "s"}]
        for name, (colour, pale) in zip(names, COLOURS, strict=False):
            if commanded:
                series.append({"label": f"{name} asked", "stroke": pale, "dash": (6, 4), "width": 2})
            series.append({"label": name, "stroke": colour, "width": 2})
        data = tuple(np.zeros(1) for _ in series)
        looks: Any = {
            "scales": {"x": {"time": False}, "y": {"range": span}},
            "legend": {"live": False},
            "padding": (10, 16, 0, 0),
        }
        return self._gui.add_uplot(data, tuple(series), title=title, height=190, **looks)

    def _stop(self) -> None:
        for slider in (*self._twist, *self._head):
            slider.value = 0.0

    def _restore(self) -> None:
        for name, (slider, unit) in self._hardware.items():
            slider.value = self._defaults[name] * unit

    def _reset(self) -> None:
        self._live.reset()
        self._history.clear()

    def _ask(self, name: str) -> None:
        refusal = self._live.ask(name)
        self._refusal.value, self._refusal.visible = refusal or "", bool(refusal)
        self._refused_while = self._live.doing if refusal else None

    def _push(self, forward: int, left: int) -> None:
        """It is refused during a pause, where it would add up unseen."""
        if not self._pause.value:
            self._live.push(forward * _position(self._strength), left * _position(self._strength))

    def steer(self) -> bool:
        """Hand the controls to the robot. Return whether it should move."""
        live = self._live
        while not self._clicks.empty():
            self._clicks.get()()
        live.twist[:], live.head[:] = ([_position(slider) for slider in group] for group in (self._twist, self._head))
        for name, (slider, unit) in self._hardware.items():
            if not math.isclose(value := _position(slider) / unit, live.parameters[name]):
                live.adjust(name, value)
        if live.daemon != (self._chain.value == "daemon"):
            live.daemon = not live.daemon
            self._reset()
        if live.ground and live.ground.kind != self._kind.value:
            live.ground = replace(live.ground, kind=self._kind.value)
            self._reset()
        return not self._pause.value and live.state != "diverged"

    def sample(self) -> None:
        live = self._live
        if self._history and live.time < self._history[-1][0]:  # It has begun again.
            self._history.clear()
        self._history.append([live.time, *live.twist, *live.speed, live.voltage])

    def draw(self) -> None:
        live = self._live
        first, paused = live.repertoire.policies[0], ", paused: no pushes" * self._pause.value
        steps = first.training.get("steps")
        self._policy.value = first.title + (f", after {steps:,} steps" if isinstance(steps, int) else "")
        self._status.value = f"{live.state}, {live.time:.1f} s, {live.voltage:.2f} V{paused}"
        self._speed.value = "forward {:.2f}, left {:.2f}, turn {:.2f}".format(*live.speed.round(2) + 0.0)
        for name, policy in live.repertoire.moves.items():
            if policy.interface.role.slot == "sitstand":
                self._moves[name].label = "Stand up" if live.seated else "Sit down"
        self._stand.value = live.stand_load or "has let go"
        if live.dropped:
            self._refusal.value, self._refusal.visible, self._refused_while = live.dropped[1], True, live.doing
            live.dropped = None
        if self._refused_while not in (None, live.doing):
            self._refusal.visible, self._refused_while = False, None
        columns = np.array(self._history or [[0.0] * 8]).T
        for plot, rows in self._plots:
            plot.data = tuple(columns[[0, *rows]])


def _position(slider: Any) -> float:
    """The box beside a slider takes numbers beyond its ends. It is then set to the one that acts."""
    if (value := float(np.clip(np.nan_to_num(slider.value), slider.min, slider.max))) != slider.value:
        slider.value = value
    return value
