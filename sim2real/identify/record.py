"""One servo on the pendulum bench: runs the trajectories in `drive`'s servo session, and writes BAM's raw logs."""

import json
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, product
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.deploy.hardware import safety, scan, suitability, table
from sim2real.deploy.hardware.bus import ATTEMPTS
from sim2real.deploy.hardware.busmap import FAMILIES, BusMap, Joint
from sim2real.deploy.hardware.pace import Pace
from sim2real.deploy.hardware.port import NoAnswer, PortLost
from sim2real.deploy.hardware.safety import STOPPED, Hot, SafetyStop, before_torque, explain
from sim2real.deploy.hardware.servos import ServoBus
from sim2real.deploy.hardware.signals import noting_signals
from sim2real.errors import InputError
from sim2real.files import write_atomically
from sim2real.identify.logs import DT, MAX_GAP
from sim2real.identify.trajectories import DURATION, REACH, TRAJECTORIES

MAX_TEMPERATURE = 60  # [degrees Celsius]
STALL_DUTY = 0.9  # A bench loads a servo harder than a robot may.
HANGING = 0.2  # the farthest from zero that friction may hold a limp arm [rad]
RETURN_SPEED = 1.0  # [rad/s]
SETTLE_TIME = 0.75  # [s]


class _Signalled(Exception):
    pass


def bench_map(port: str, device: int, zero: int, baud_rate: int) -> BusMap:
    """A robot of one joint, of the family that answers. It has no IMU, battery limits or twist."""
    for family in (family for family in FAMILIES.values() if baud_rate in family.baud_rates):
        try:
            found = scan.look(port, family, baud_rate, [device])
        except PortLost as lost:
            raise InputError(str(lost)) from None
        if found and found.servos:
            joints = {"the bench": Joint(device, zero, 1, "")}
            return replace(found.bus_map(), max_temperature=MAX_TEMPERATURE, stall_duty=STALL_DUTY, joints=joints)
        if found and found.models:
            known = ", ".join(model.title for model in family.models.values())
            raise InputError(
                f"The servo is model {found.models[device]}, and record knows the registers of the {known}. "
                "Record it with BAM's own scripts."
            )
    raise InputError(
        f"No servo with id {device} answers on {port} at {baud_rate} baud. Check the power, --id and --baud: "
        "`sim2real doctor` finds what is on the bus."
    )


class Bench:
    """The runs of one servo.

    Attributes:
        signals: Those caught. The first ends the run at the next tick, and the second cuts the lowering short.
    """

    def __init__(self, servos: ServoBus) -> None:
        self._servos, self._map = servos, servos.map
        self._link = safety.LinkWatch(servos.map)
        self._goal = 0.0  # [rad]
        servos.read_supply_too()
        self.signals: list[int] = []

    def check(self) -> None:
        """It writes nothing."""
        servos, family = self._servos, self._servos.family
        for problem in suitability.setting_problems(servos):
            raise InputError(problem)
        stored = {name: int(values[0]) for name, values in servos.settings.items()}
        if stored["pwm_limit"] != family.full_pwm:
            raise InputError(f"The servo's pwm_limit is {stored['pwm_limit']}. Set it to {family.full_pwm}.")
        low, high = self._map.counts(np.array([-REACH, REACH]))
        if low < stored["min_position_limit"] or high > stored["max_position_limit"]:
            raise InputError(
                f"The trajectories need positions {low} to {high}, and the servo allows {stored['min_position_limit']} "
                f"to {stored['max_position_limit']}. Widen its limits, or remount the arm to hang near 2048."
            )
        servos.check_health()
        if servos.stiff.any():
            raise InputError("The servo's torque is on, so the arm may not be hanging. Switch its power off and on.")
        state = servos.read(ATTEMPTS)
        if abs(angle := state.position[0]) > HANGING:
            counts = state.counts[0] % table.COUNTS_PER_TURN
            raise InputError(
                f"The arm is {angle:.2f} rad from zero. Let it hang straight down; if it does, give --zero {counts}."
            )

    def run(self, trajectory: str, kp: int) -> dict[str, Any]:
        """Returns the log without its pendulum. It ends limp at zero, where a slow disk cannot trip the watchdog."""
        self._engage(kp)
        self.lower()
        vin = round(self._servos.voltage, 1)
        entries = self._follow(TRAJECTORIES[trajectory], DURATION)
        if np.diff([0.0, *(entry["timestamp"] for entry in entries), DURATION]).max() > MAX_GAP:
            raise SafetyStop("The log has a gap, because this computer or the link stalled. Close other programs.")
        if not self._servos.engaged:
            self._engage(kp)
        self.lower()
        self._let_go()
        return {"kp": kp, "vin": vin, "motor": self._map.servo, "trajectory": trajectory, "entries": entries}

    def lower(self, signals_before: int = 0) -> None:
        """Bring the goal back to hanging, if the torque is on."""
        if self._servos.engaged:
            seconds, speed = abs(self._goal) / RETURN_SPEED, math.copysign(RETURN_SPEED, self._goal)
            self._follow(lambda t: (speed * max(0.0, seconds - t), True), seconds + SETTLE_TIME, signals_before)

    def release(self) -> bool:
        """Turn the torque off, and return whether the servo confirmed it."""
        with suppress(PortLost):
            return not self._servos.release()
        return False

    def _engage(self, kp: int) -> None:
        if abs(start := self._servos.read(ATTEMPTS).position[0]) > REACH:
            raise SafetyStop(f"The arm is {start:.2f} rad from hanging, beyond any goal. Check that its horn is tight.")
        self._goal = float(self._servos.engage(kp)[0])

    def _let_go(self) -> None:
        if self._servos.release():
            raise SafetyStop("Could not turn the servo's torque off. Check its cable and its power.")

    def _follow(
        self, trajectory: Callable[[float], tuple[float, bool]], seconds: float, signals_before: int = 0
    ) -> list[dict[str, Any]]:
        """A trajectory may turn the torque off, and never turns it on again."""
        entries, pace, servos = [], Pace(DT), self._servos
        while (now := pace.elapsed) < seconds:
            if len(self.signals) > signals_before:
                raise _Signalled
            self._goal, on = trajectory(now)
            if on:
                servos.write_targets(np.array([self._goal]))
            elif servos.engaged:
                self._let_go()
            try:
                asked, state = pace.elapsed, self._state()
                commands = {"goal_position": self._goal, "torque_enable": on}
                entries.append({"timestamp": (asked + pace.elapsed) / 2} | state | commands)
                self._link.update(None)
            except NoAnswer as failure:
                self._link.update(failure)
            pace.wait()
        servos.check_health()
        return entries

    def _state(self) -> dict[str, float]:
        """Under BAM's names. Its `load` is the duty."""
        state, health = self._servos.read(), self._servos.health
        return {
            "position": float(state.position[0]),
            "speed": float(state.velocity[0]),
            "load": float(health.pwm[0]),
            "input_volts": round(float(health.voltage[0]), 1),
            "temp": float(health.temperature[0]),
        }


def record(
    port: str,
    bus_map: BusMap,
    pendulum: Mapping[str, float],
    gains: Sequence[int],
    trajectories: Sequence[str],
    folder: Path,
    confirm: Callable[[str], None],
    say: Callable[[str], None],
) -> int:
    """Write a log for each gain and trajectory, and return the exit code. A run that is cut short writes none."""
    with before_torque(bus_map), ServoBus.open(port, bus_map) as servos:
        bench, runs = Bench(servos), list(product(gains, trajectories))
        bench.check()
        confirm(
            f"The {bus_map.servo} with id {bus_map.ids[0]} will swing its arm up to {np.degrees(REACH):.0f} degrees "
            "either way, and let it fall. It must be on a bench, not in a robot, with nothing in its way."
        )
        bench.check()  # The arm may have been moved meanwhile.
        with noting_signals(bench.signals):
            try:
                for number, (kp, trajectory) in enumerate(runs, 1):
                    log = {**pendulum, **bench.run(trajectory, kp)}
                    say(f"{number}/{len(runs)}: {_save(log, folder)}")
                reason, code = "Done.", 0
            except (_Signalled, Hot) as end:
                hot = isinstance(end, Hot)
                reason, code = (f"stopped: {end}", STOPPED) if hot else ("Interrupted.", 128 + bench.signals[0])
                with suppress(_Signalled, SafetyStop, PortLost, NoAnswer):
                    bench.lower(signals_before=1)
            except (SafetyStop, PortLost, NoAnswer, InputError) as error:
                reason, code = f"stopped: {explain(error, bus_map)}", STOPPED
            finally:
                limp = bench.release()
                say("The torque is off." if limp else f"warning: The torque may still be on. {servos.left_on}")
    say(reason)
    return code or (0 if limp else STOPPED)


def _save(log: dict[str, Any], folder: Path) -> Path:
    stem = f"{time.strftime('%Y-%m-%d_%Hh%Mm%S')}_{log['trajectory']}_kp{log['kp']}"
    path = next(p for k in count(1) if not (p := folder / f"{stem}{f'_{k}' * (k > 1)}.json").exists())
    write_atomically(path, json.dumps(log))
    return path
