"""One Dynamixel on the pendulum bench: runs the trajectories under `drive`'s guards, and writes BAM's raw logs."""

import json
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.deploy.hardware import safety, table
from sim2real.deploy.hardware.bus import ATTEMPTS, Bus, NoAnswer, PortLost
from sim2real.deploy.hardware.busmap import BusMap, Joint
from sim2real.deploy.hardware.drive import STOPPED, before_torque, explain, noting_signals
from sim2real.deploy.hardware.pace import Pace
from sim2real.deploy.hardware.robot import UNMODELLED, WATCHDOG
from sim2real.deploy.hardware.safety import SafetyStop
from sim2real.errors import InputError
from sim2real.files import write_atomically
from sim2real.identify.logs import DT, MAX_GAP
from sim2real.identify.trajectories import DURATION, REACH, TRAJECTORIES

# By model number. They share the XL330's registers for position control; another family's addresses mean other things.
SERVOS = {1200: "xl330", 1190: "xl330_m077", 1060: "xl430_w250", 1070: "xc430_w150", 1020: "xm430_w350"}
TIMEOUT = 0.03  # for an answer [s]
MAX_TEMPERATURE = 60  # [degrees Celsius]
HANGING = 0.2  # the farthest from zero that friction may hold a limp arm [rad]
RETURN_SPEED = 1.0  # [rad/s]
SETTLE_TIME = 0.75  # [s]
HEALTH_PERIOD = 20  # [ticks]
_STATE = ("present_pwm", "present_velocity", "present_position", "present_input_voltage", "present_temperature")
_EEPROM = ("operating_mode", "pwm_limit", "min_position_limit", "max_position_limit", "shutdown")


class _Signalled(Exception):
    pass


def bench_map(device: int, zero: int, baud_rate: int) -> BusMap:
    """A robot of one joint, so that the robot's guards serve. It has no IMU, battery limits or twist."""
    joints = {"the bench": Joint(device, zero, 1, "")}
    return BusMap(baud_rate, TIMEOUT, "", [*SERVOS], 0, {}, 0.0, np.inf, MAX_TEMPERATURE, [], -1, [], joints)


class BenchServo:
    """Making one checks the servo and writes nothing.

    Attributes:
        name: Of its model.
        signals: Those caught, of which the first ends the run at the next tick.
    """

    def __init__(self, bus: Bus, bus_map: BusMap) -> None:
        self._bus, self.map, self._ids = bus, bus_map, bus_map.ids
        self._link = safety.LinkWatch(bus_map)
        self._on = False
        self.signals: list[int] = []
        if (model := bus.ping(self._ids[0])) is None:
            raise InputError(
                f"No servo with id {self._ids[0]} answers on {bus.name} at {bus_map.baud_rate} baud. "
                "Check the power, --id and --baud; a new servo has id 1 at 57600."
            )
        if model not in SERVOS:
            raise InputError(
                f"The servo is model {model}, and record knows the registers of {', '.join(SERVOS.values())}. "
                "Record it with BAM's own scripts."
            )
        self.name = SERVOS[model]
        self._eeprom = bus.read(self._ids, _EEPROM, ATTEMPTS)
        self._check_setup()

    def run(self, trajectory: str, kp: int) -> dict[str, Any]:
        """Returns the log without its pendulum. It ends limp at zero, where a slow disk cannot trip the watchdog."""
        self._prepare(kp)
        self._ease_to_zero()
        vin = self._state(ATTEMPTS)["input_volts"]
        entries = self._follow(TRAJECTORIES[trajectory], DURATION)
        if np.diff([0.0, *(entry["timestamp"] for entry in entries), DURATION]).max() > MAX_GAP:
            raise SafetyStop("The log has a gap, because this computer or the link stalled. Close other programs.")
        self._ease_to_zero()
        self._power(False)
        return {"kp": kp, "vin": vin, "motor": self.name, "trajectory": trajectory, "entries": entries}

    def release(self) -> bool:
        """Turn the torque off, and return whether the servo confirmed it. If not, it keeps its watchdog."""
        with suppress(PortLost):
            if not self._bus.set(self._ids, "torque_enable", 0):
                self._bus.write(self._ids, "bus_watchdog", 0)
                return True
        return False

    def _prepare(self, kp: int) -> None:
        self._set("bus_watchdog", 0)  # Clears one that has tripped, which would refuse every goal.
        for name in UNMODELLED:
            self._set(name, 0)
        self._set("goal_pwm", table.FULL_PWM)
        self._set("position_p_gain", kp)
        self._set("bus_watchdog", WATCHDOG)

    def _power(self, on: bool) -> None:
        if on != self._on:
            self._set("torque_enable", on)
            self._on = on

    def _ease_to_zero(self) -> None:
        """The torque goes on where the arm is."""
        start = self._state(ATTEMPTS)["position"]
        if abs(start) > REACH:
            raise SafetyStop(f"The arm is {start:.2f} rad from hanging, beyond any goal. Check that its horn is tight.")
        self._set("goal_position", self.map.counts(np.array([start]))[0])
        seconds = abs(start) / RETURN_SPEED
        speed = math.copysign(RETURN_SPEED, start)
        self._follow(lambda t: (speed * max(0.0, seconds - t), True), seconds + SETTLE_TIME)

    def _follow(self, trajectory: Callable[[float], tuple[float, bool]], seconds: float) -> list[dict[str, Any]]:
        entries, pace = [], Pace(DT)
        while (now := pace.elapsed) < seconds:
            if self.signals:
                raise _Signalled
            goal, on = trajectory(now)
            self._power(on)
            self._bus.write(self._ids, "goal_position", self.map.counts(np.array([goal])))
            try:
                asked, state = pace.elapsed, self._state()
                commands = {"goal_position": goal, "torque_enable": on}
                entries.append({"timestamp": (asked + pace.elapsed) / 2} | state | commands)
                if pace.ticks % HEALTH_PERIOD == 0:
                    self._check_health()
                self._link.update(None)
            except NoAnswer as failure:
                self._link.update(failure)
            pace.wait()
        self._check_health(ATTEMPTS)
        return entries

    def _state(self, attempts: int = 1) -> dict[str, float]:
        """Under BAM's names. Its `load` is the duty."""
        values = self._bus.read(self._ids, _STATE, attempts)
        safety.check_temperatures(self.map, values["present_temperature"])
        return {
            "position": float(self.map.angles(values["present_position"])[0]),
            "speed": float(values["present_velocity"][0] * table.SPEED_UNIT),
            "load": float(values["present_pwm"][0] / table.FULL_PWM),
            "input_volts": round(float(values["present_input_voltage"][0] * table.VOLTAGE_UNIT), 1),
            "temp": float(values["present_temperature"][0]),
        }

    def _check_setup(self) -> None:
        eeprom = {name: int(values[0]) for name, values in self._eeprom.items()}
        if eeprom["operating_mode"] != table.POSITION_MODE:
            raise InputError(f"The servo is not in position mode. Set Operating Mode to {table.POSITION_MODE}.")
        if eeprom["pwm_limit"] != table.FULL_PWM:
            raise InputError(f"The servo's PWM Limit is {eeprom['pwm_limit']}. Set it to {table.FULL_PWM}.")
        low, high = self.map.counts(np.array([-REACH, REACH]))
        if low < eeprom["min_position_limit"] or high > eeprom["max_position_limit"]:
            raise InputError(
                f"The trajectories need positions {low} to {high}, and the servo allows {eeprom['min_position_limit']} "
                f"to {eeprom['max_position_limit']}. Widen its limits, or remount the arm to hang near 2048."
            )
        status = self._bus.read(self._ids, ["torque_enable", "hardware_error_status"], ATTEMPTS)
        safety.check_hardware_errors(self.map, status["hardware_error_status"], self._eeprom["shutdown"])
        if status["torque_enable"][0]:
            raise InputError("The servo's torque is on, so the arm may not be hanging. Switch its power off and on.")
        if abs(angle := self._state(ATTEMPTS)["position"]) > HANGING:
            counts = self.map.counts(np.array([angle]))[0] % table.COUNTS_PER_TURN
            raise InputError(
                f"The arm is {angle:.2f} rad from zero. Let it hang straight down; if it does, give --zero {counts}."
            )

    def _check_health(self, attempts: int = 1) -> None:
        values = self._bus.read(self._ids, ["torque_enable", "hardware_error_status", "bus_watchdog"], attempts)
        safety.check_hardware_errors(self.map, values["hardware_error_status"], self._eeprom["shutdown"])
        if values["bus_watchdog"][0] == table.WATCHDOG_TRIPPED:
            raise SafetyStop("The bus watchdog stopped the servo: this computer stalled. Close other programs.")
        if self._on and not values["torque_enable"][0]:
            raise SafetyStop("The torque went off by itself, as after a loss of power. Check the supply and the cable.")

    def _set(self, name: str, value: int) -> None:
        if self._bus.set(self._ids, name, value):
            raise SafetyStop(f"Could not set {name} on the servo. Check its cable and its power.")


def record(
    port: str,
    bus_map: BusMap,
    pendulum: Mapping[str, float],
    runs: Sequence[tuple[str, int]],
    folder: Path,
    confirm: Callable[[str], None],
    say: Callable[[str], None],
) -> int:
    """Write a log for each trajectory and kp in `runs`, and return the exit code. A run cut short writes none."""
    with Bus(port, bus_map.baud_rate, bus_map.timeout) as bus:
        with before_torque(bus_map):
            name = BenchServo(bus, bus_map).name
            confirm(
                f"The {name} with id {bus_map.ids[0]} will swing its arm up to {np.degrees(REACH):.0f} degrees either "
                "way, and let it fall. It must be on a bench, not in a robot, with nothing in its way."
            )
            servo = BenchServo(bus, bus_map)  # The arm may have been moved meanwhile.
        with noting_signals(servo.signals):
            try:
                for number, (trajectory, kp) in enumerate(runs, 1):
                    log = {**pendulum, **servo.run(trajectory, kp)}
                    say(f"{number}/{len(runs)}: {_save(log, folder)}")
                reason, code = "Done.", 0
            except _Signalled:
                reason, code = "Interrupted.", 128 + servo.signals[0]
            except (SafetyStop, PortLost, NoAnswer) as error:
                reason, code = f"stopped: {explain(error, bus_map)}", STOPPED
            finally:
                limp = servo.release()
                say("The torque is off." if limp else "warning: The torque may still be on. Switch the power off.")
    say(reason)
    return code or (0 if limp else STOPPED)


def _save(log: dict[str, Any], folder: Path) -> Path:
    stem = f"{time.strftime('%Y-%m-%d_%Hh%Mm%S')}_{log['trajectory']}_kp{log['kp']}"
    path = next(p for k in count(1) if not (p := folder / f"{stem}{f'_{k}' * (k > 1)}.json").exists())
    write_atomically(path, json.dumps(log))
    return path
