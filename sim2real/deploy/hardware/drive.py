"""One run of a repertoire of policies on the robot: check, ease into the home pose, run, stop, lower and release.

While the torque is on, this thread waits for nothing but the bus and its clock. Other threads print and record.
"""

import math
import signal
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

import numpy as np

from sim2real.deploy.hardware import outbox, safety, suitability
from sim2real.deploy.hardware.busmap import BusMap
from sim2real.deploy.hardware.controls import EMERGENCY, LOG_FAILED, TERMINAL_STOPPED, Controls, End
from sim2real.deploy.hardware.outbox import BackgroundLog, Console
from sim2real.deploy.hardware.pace import Pace
from sim2real.deploy.hardware.port import NoAnswer, PortLost
from sim2real.deploy.hardware.robot import BusRobot
from sim2real.deploy.hardware.safety import STOPPED, SafetyStop, before_torque, explain
from sim2real.deploy.hardware.signals import noting_signals
from sim2real.deploy.hardware.stance import check_stance
from sim2real.errors import InputError
from sim2real.interface import Readings
from sim2real.runtime import falls
from sim2real.runtime.lowering import HAND_SECONDS, Lowering
from sim2real.runtime.recording import Recorder
from sim2real.runtime.repertoire import GAITS, LOWERING, Repertoire
from sim2real.runtime.switcher import Switcher

EASE_TIME = 2.0  # [s]
SETTLE_TIME = 0.5  # in the home pose [s]
HOME_TOLERANCE = 0.35  # [rad]
EASE_EFFORT = 0.5  # of full PWM, until every joint has reached home: one with a wrong zero may meet its stop
SLOW_SHARE = 0.1  # of the ticks missed, above which the policy no longer runs as it was trained
SECOND_PRESS = 0.25  # [s] after which another SIGINT is a person's. A wrapper such as sudo can pass one on twice.
FELL = "The robot fell. Stand it up and start again."
STAYED_DOWN = f"The robot fell and did not get up in {falls.DOWN_LIMIT:g} s. Stand it up and start again."


@dataclass(frozen=True)
class Options:
    daemon: bool = False  # whether to use the daemon's chain
    seconds: float = math.inf  # of the policy
    record: Path | None = None


def drive(
    repertoire: Repertoire,
    port: str,
    bus_map: BusMap,
    controls: Controls,
    options: Options,
    kind: "type[Run] | None" = None,
) -> int:
    """Return the exit code. What is wrong before the torque goes on raises `InputError`."""
    with ExitStack() as stack:
        console = Console()
        stack.callback(console.close, outbox.CONSOLE_PATIENCE)
        with before_torque(bus_map):
            robot = stack.enter_context(BusRobot.open(port, bus_map))
            run = (kind or Run)(repertoire, robot, controls, options, console)
            run.check()
        run.open_log()
        console.say(f"{run.opening}\n{controls.help}")
        with noting_signals(run.signals), _never_suspended():
            try:
                end = run.until_it_ends()
            finally:
                stiff = run.release()
                console.say(stiff or "The torque is off.")
                unrecorded = run.close_log()
        run.summarize()
        if unrecorded and end.code != LOG_FAILED:
            console.say(unrecorded.reason)
        console.say(f"stopped: {end.reason}" if end.code == STOPPED else end.reason)
    unheard = TERMINAL_STOPPED if console.problem else 0
    return end.code or (STOPPED if stiff else unrecorded.code if unrecorded else unheard)


@contextmanager
def _never_suspended() -> Iterator[None]:
    """A process in the background is otherwise suspended when it uses its terminal."""
    before = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGTTIN, signal.SIGTTOU)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Run:
    """The steps of `drive`.

    Attributes:
        signals: Those that have come and are not dealt with yet. Append to it.
    """

    opening = "Hold the robot upright until the policy runs: it eases into the home pose."
    beginning = "The policy is running."
    effort = 1.0  # of full PWM, from then on

    def __init__(
        self, repertoire: Repertoire, robot: BusRobot, controls: Controls, options: Options, console: Console
    ) -> None:
        self._robot, self._controls, self._options, self._say = robot, controls, options, console.say
        self._repertoire, self._switcher = repertoire, Switcher(repertoire, options.daemon)
        self._interface = interface = repertoire.resting.interface
        self._home, self._dt = np.array(interface.home), interface.control_dt
        self._targets = self._home[None]
        self._broken = safety.Streak(safety.NOT_FINITE_TICKS, "The policy's output stays non-finite. Export it again.")
        self._tipped = safety.Streak(falls.FALLEN_TICKS, FELL)
        self._pace: Pace | None = None  # of the policy
        self._log: BackgroundLog | None = None
        self._logged_missed = 0
        self._lowering: Lowering | None = None
        self._end: End | None = None
        self._interrupted_at = math.inf
        self._warned: set[str] = set()
        self.signals: list[int] = []

    def check(self) -> None:
        self._gains = suitability.position_gains(self._repertoire.policies, self._robot.map)
        readings = self._robot.check(self._repertoire.policies, lambda note: self._warn(note, note))
        check_stance(self._repertoire.body, self._interface.joints, readings)
        self._switcher.tick(readings, {})  # The first tick is slow. Loading has run each policy once.
        self._switcher.reset()

    def open_log(self) -> None:
        if path := self._options.record:
            recorder = Recorder([path], self._repertoire.policies[0], [self._options.daemon], "drive")
            self._log = BackgroundLog(recorder, self._dt)

    def close_log(self) -> End | None:
        """Return what kept rows from being written, if anything did."""
        if self._log:
            self._log.close(outbox.LOG_PATIENCE)
        return self._log_failure()

    def prepare(self) -> None:
        """Turn the torque on, and take the home pose."""
        self._ease_home(self._robot.engage(self._gains, min(EASE_EFFORT, self.effort)))

    def until_it_ends(self) -> End:
        try:
            self.prepare()
            if not self._end:  # Until the policy runs, a person holds the robot.
                self._say(self.beginning)
                self._pace = pace = Pace(self._dt)
                while self.tick(pace):
                    pace.wait()
        except (SafetyStop, PortLost, NoAnswer, InputError) as error:
            return End(explain(error, self._robot.map), STOPPED)
        assert self._end
        return self._end

    def tick(self, pace: Pace) -> bool:
        """One tick of the policy, or of the lowering that follows it. Return whether there is another."""
        tick, switcher = pace.ticks + pace.missed, self._switcher
        if tick * self._dt >= self._options.seconds - self._dt / 2:
            self._ask_to_end(End(f"Ran for {self._options.seconds:g} s."))
        commands, asked = self._poll()
        if self._end and self._end.at_once:
            return False
        for name in asked:
            if refusal := switcher.ask(name):
                self._say(f"No {name} now: {refusal}.")

        time, readings = pace.elapsed, self._robot.read()
        if readings is not None:
            self._targets = self._lower(readings) if self._lowering else self._follow_policy(readings, commands)
        sent = self._robot.write(self._targets[0])

        for policy in self._repertoire.policies:
            self._warn("voltage", suitability.voltage_warning(policy, self._robot.battery.mean))
        if pace.missed > SLOW_SHARE * max(pace.ticks, 1 / self._dt):
            self._warn("slow", f"The loop cannot keep {1 / self._dt:g} Hz. Check the adapter's latency and the load.")
        if readings is not None:  # Last, so that the log's thread works while this one sleeps.
            notes = {"doing": LOWERING if self._lowering else switcher.doing, "asked": asked}
            self._record(pace, time, readings, commands, sent, notes)
        if self._lowering is None and switcher.at_rest and self._repertoire.body:
            self._lowering = Lowering(self._repertoire.body, self._interface, self._targets)
            self._say(f"Now: {LOWERING}.")
        return not (self._lowering.done if self._lowering else switcher.at_rest)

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

    def _record(
        self,
        pace: Pace,
        time: float,
        readings: Readings,
        commands: Mapping[str, np.ndarray],
        sent: np.ndarray,
        notes: dict,
    ) -> None:
        if self._log:
            tick, missed, self._logged_missed = pace.ticks + pace.missed, pace.missed - self._logged_missed, pace.missed
            self._log.add(
                tick, time, readings, commands, sent[None], notes | {"missed": missed}, vars(self._robot.health)
            )

    def _ease_home(self, start: np.ndarray) -> None:
        """Then hold it until the controls start the policy, or end the run."""
        pace, gentle = Pace(self._dt), True
        while (time := pace.ticks * self._dt) < EASE_TIME + SETTLE_TIME or gentle or not self._controls.started:
            self._poll()
            if self._end:
                return
            if (readings := self._robot.read()) is not None:
                self._tipped.update(readings.gravity_b[0, 2] > falls.FALLEN_GRAVITY_Z)
                if time >= EASE_TIME + SETTLE_TIME / 2:
                    self._check_at_home(readings.joint_pos[0])
                    if gentle:
                        self._robot.limit_effort(self.effort)
                        gentle = False
            share = (1 - math.cos(math.pi * min(1.0, time / EASE_TIME))) / 2
            self._robot.write(start + (self._home - start) * share)
            pace.wait()

    def _check_at_home(self, angles: np.ndarray) -> None:
        gaps = np.abs(angles - self._home)
        if gaps.max() > HOME_TOLERANCE:
            joint = self._robot.map.describe(self._robot.map.ids[int(gaps.argmax())])
            raise SafetyStop(f"{joint} is {math.degrees(gaps.max()):.0f} degrees from home. Check what blocks it.")

    def _follow_policy(self, readings: Readings, commands: Mapping[str, np.ndarray]) -> np.ndarray:
        switcher, before = self._switcher, self._switcher.doing
        targets = switcher.tick(readings, commands)
        if switcher.helpless:
            raise SafetyStop(STAYED_DOWN if self._repertoire.rescuer else FELL)
        if self._end and switcher.down:
            raise SafetyStop(FELL)
        if switcher.dropped:
            self._say("No {} now: {}.".format(*switcher.dropped))
        if switcher.doing != before and not (switcher.doing in GAITS and before in GAITS):
            self._say(f"Now: {switcher.doing}.")
        if switcher.held:
            self._warn("held", "The policy's output is not finite. Holding the last targets.")
        self._broken.update(switcher.held)
        return targets

    def _lower(self, readings: Readings) -> np.ndarray:
        assert self._lowering
        self._tipped.update(readings.gravity_b[0, 2] > falls.FALLEN_GRAVITY_Z)
        asked, targets = self._lowering.needs_a_hand, self._lowering.tick(readings)
        if self._lowering.needs_a_hand and not asked:
            self._say(f"Take hold of the robot and lay it down: it goes limp then, or in {HAND_SECONDS:g} s.")
        return targets

    def _poll(self) -> tuple[Mapping[str, np.ndarray], list[str]]:
        """The commands, and the moves that were asked for. It notes any reason to end."""
        controls, now = self._controls, monotonic()
        commands, asked, controls.asked = controls.poll(now), controls.asked, []
        while self.signals:
            number = self.signals.pop(0)
            if number == signal.SIGINT and now - self._interrupted_at >= SECOND_PRESS:
                self._ask_to_end(EMERGENCY)
            if number == signal.SIGINT:
                self._interrupted_at = min(self._interrupted_at, now)
            self._ask_to_end(End(f"Ended by {signal.Signals(number).name}.", 128 + number, number == signal.SIGQUIT))
        self._ask_to_end(controls.end)
        self._ask_to_end(self._log_failure())
        return commands, asked

    def _ask_to_end(self, end: End | None) -> None:
        """The first reason counts, unless an emergency follows it."""
        if end and (self._end is None or (end.at_once and not self._end.at_once)):
            self._end = end
            self._switcher.halt()

    def _log_failure(self) -> End | None:
        if not (self._log and self._log.problem):
            return None
        reason = f"Cannot write {self._options.record}: {self._log.problem}. The rows before that are whole."
        return End(f"{reason} Make room, or record to another disk.", LOG_FAILED)

    def _warn(self, topic: str, warning: str | None) -> None:
        """Once for each topic."""
        if warning and topic not in self._warned:
            self._warned.add(topic)
            self._say(f"warning: {warning}")
