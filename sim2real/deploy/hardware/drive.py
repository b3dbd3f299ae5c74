"""One run of a repertoire of policies on the robot: check, ease into the home pose, run, and turn the torque off."""

import math
import signal
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

import numpy as np

from sim2real.deploy.hardware import safety, suitability
from sim2real.deploy.hardware.busmap import BusMap
from sim2real.deploy.hardware.controls import Controls
from sim2real.deploy.hardware.pace import Pace
from sim2real.deploy.hardware.port import NoAnswer, PortLost
from sim2real.deploy.hardware.robot import BusRobot
from sim2real.deploy.hardware.safety import STOPPED, SafetyStop, before_torque, explain
from sim2real.deploy.hardware.signals import noting_signals
from sim2real.errors import InputError
from sim2real.runtime import falls
from sim2real.runtime.recording import Recorder
from sim2real.runtime.repertoire import GAITS, Repertoire
from sim2real.runtime.switcher import Switcher

EASE_TIME = 2.0  # [s]
SETTLE_TIME = 0.5  # in the home pose [s]
HOME_TOLERANCE = 0.35  # [rad]
SLOW_SHARE = 0.1  # of the ticks missed, above which the policy no longer runs as it was trained
FELL = "The robot fell. Stand it up and start again."
STAYED_DOWN = f"The robot fell and did not get up in {falls.DOWN_LIMIT:g} s. Stand it up and start again."


@dataclass(frozen=True)
class Options:
    daemon: bool = False  # whether to use the daemon's chain
    seconds: float = math.inf  # of the policy
    record: Path | None = None


class _Ended(Exception):
    def __init__(self, reason: str, code: int = 0) -> None:
        super().__init__(reason)
        self.code = code


def drive(
    repertoire: Repertoire, port: str, bus_map: BusMap, controls: Controls, options: Options, say: Callable[[str], None]
) -> int:
    """Return the exit code. What is wrong before the torque goes on raises `InputError`."""
    with ExitStack() as files:
        with before_torque(bus_map):
            run = _Run(repertoire, files.enter_context(BusRobot.open(port, bus_map)), controls, options, say)
            run.check()
        if options.record:
            run.log = files.enter_context(Recorder([options.record], repertoire.policies[0], [options.daemon], "drive"))
        say(f"Hold the robot upright until the policy runs: it eases into the home pose.\n{controls.help}")
        with noting_signals(run.signals):
            try:
                reason, code = run.until_it_ends()
            finally:
                stiff = run.release()
                say(stiff or "The torque is off.")
        run.summarize()
        say(f"stopped: {reason}" if code == STOPPED else reason)
        return code or (STOPPED if stiff else 0)


class _Run:
    def __init__(
        self, repertoire: Repertoire, robot: BusRobot, controls: Controls, options: Options, say: Callable[[str], None]
    ) -> None:
        self._robot, self._controls, self._options, self._say = robot, controls, options, say
        self._repertoire, self._switcher = repertoire, Switcher(repertoire, options.daemon)
        self._home = np.array(repertoire.resting.interface.home)
        self._gains = suitability.position_gains(repertoire.policies, robot.map)
        self._dt = repertoire.resting.interface.control_dt
        self._pace: Pace | None = None  # of the policy
        self._warned: set[str] = set()
        self.signals: list[int] = []
        self.log: Recorder | None = None

    def check(self) -> None:
        readings = self._robot.check(self._repertoire.policies, lambda note: self._warn(note, note))
        self._switcher.tick(readings, {})  # The first tick is slow. Loading has run each policy once.
        self._switcher.reset()

    def until_it_ends(self) -> tuple[str, int]:
        """Why it ended, and the exit code."""
        try:
            self._ease_home(self._robot.engage(self._gains))
            self._run_policy()
        except _Ended as end:
            return str(end), end.code
        except (SafetyStop, PortLost, NoAnswer, InputError) as error:
            return explain(error, self._robot.map), STOPPED
        return f"Ran for {self._options.seconds:g} s.", 0

    def release(self) -> str | None:
        """Turn the torque off. Return a warning if it may still be on."""
        try:
            unconfirmed = self._robot.release()
        except PortLost:
            unconfirmed = self._robot.map.ids
        if not unconfirmed:
            return None
        where = self._robot.map.describe(*unconfirmed)
        return f"warning: The torque may still be on at {where}. {self._robot.left_on}"

    def summarize(self) -> None:
        if pace := self._pace:
            self._say(f"{pace.ticks} ticks, {pace.missed} missed; {self._robot.lost_reads} reads lost.")

    def _ease_home(self, start: np.ndarray) -> None:
        """Then hold it until the controls start the policy."""
        pace, fallen = Pace(self._dt), safety.Streak(falls.FALLEN_TICKS, FELL)
        while (time := pace.ticks * self._dt) < EASE_TIME + SETTLE_TIME or not self._controls.started:
            self._poll()
            self._controls.asked.clear()
            if (readings := self._robot.read()) is not None:
                fallen.update(readings.gravity_b[0, 2] > falls.FALLEN_GRAVITY_Z)
                if time >= EASE_TIME + SETTLE_TIME / 2:
                    self._check_at_home(readings.joint_pos[0])
            share = (1 - math.cos(math.pi * min(1.0, time / EASE_TIME))) / 2
            self._robot.write(start + (self._home - start) * share)
            pace.wait()

    def _check_at_home(self, angles: np.ndarray) -> None:
        gaps = np.abs(angles - self._home)
        if gaps.max() > HOME_TOLERANCE:
            joint = self._robot.map.describe(self._robot.map.ids[int(gaps.argmax())])
            raise SafetyStop(f"{joint} is {math.degrees(gaps.max()):.0f} degrees from home. Check what blocks it.")

    def _run_policy(self) -> None:
        self._say("The policy is running.")
        self._pace = pace = Pace(self._dt)
        broken = safety.Streak(safety.NOT_FINITE_TICKS, "The policy's output stays non-finite. Export it again.")
        switcher, targets = self._switcher, self._home[None]
        while pace.ticks * self._dt < self._options.seconds - self._dt / 2:
            commands, time = {"twist": self._poll()}, pace.elapsed
            self._pass_on_requests()
            readings, before = self._robot.read(), switcher.doing
            if readings is not None:
                targets = switcher.tick(readings, commands)
                if switcher.helpless:
                    raise SafetyStop(STAYED_DOWN if self._repertoire.rescuer else FELL)
            self._robot.write(targets[0])

            if switcher.doing != before and not (switcher.doing in GAITS and before in GAITS):
                self._say(f"Now: {switcher.doing}.")
            if readings is not None:
                if self.log:
                    self.log.add(pace.ticks, time, readings, commands, targets, switcher.doing)
                if held := switcher.held:
                    self._warn("held", "The policy's output is not finite. Holding the last targets.")
                broken.update(held)
            self._check_voltage()
            if pace.missed > SLOW_SHARE * max(pace.ticks, 1 / self._dt):
                self._warn(
                    "slow", f"The loop cannot keep {1 / self._dt:g} Hz. Check the adapter's latency and the load."
                )
            pace.wait()

    def _pass_on_requests(self) -> None:
        for name in self._controls.asked:
            if refusal := self._switcher.ask(name):
                self._say(f"No {name} now: {refusal}.")
        self._controls.asked.clear()

    def _check_voltage(self) -> None:
        for policy in self._repertoire.policies:
            self._warn("voltage", suitability.voltage_warning(policy, self._robot.battery.mean))

    def _poll(self) -> np.ndarray:
        twist = self._controls.poll(monotonic())
        if self.signals:
            raise _Ended(f"Ended by {signal.Signals(self.signals[0]).name}.", 128 + self.signals[0])
        if self._controls.ended:
            raise _Ended(self._controls.ended)
        return twist

    def _warn(self, topic: str, warning: str | None) -> None:
        """Once for each topic."""
        if warning and topic not in self._warned:
            self._warned.add(topic)
            self._say(f"warning: {warning}")
