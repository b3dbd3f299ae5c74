"""Looks a robot over and names what is wrong with it. It only reads from the servos."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from sim2real.deploy.hardware import suitability
from sim2real.deploy.hardware.busmap import BusMap
from sim2real.deploy.hardware.pace import Pace
from sim2real.deploy.hardware.port import NoAnswer
from sim2real.deploy.hardware.robot import BusRobot, open_imu
from sim2real.deploy.hardware.safety import SafetyStop, explain
from sim2real.deploy.hardware.scan import Found, scan
from sim2real.deploy.hardware.servos import ServoBus
from sim2real.deploy.hardware.table import VOLTAGE_UNIT
from sim2real.errors import InputError
from sim2real.runtime.policy import Policy

USB_SERIAL = Path("/sys/bus/usb-serial/devices")
TRIPS = 50
PERIOD = 0.02  # of a tick, without a policy [s]
TRIP_SHARE = 0.5  # of a tick, which also has a write, a slower read and the policy

Say = Callable[[str], None]


def examine(port: str, policy: Policy | None, bus_map: BusMap | None, say: Say) -> Iterator[str]:
    """Say what is there, and yield each problem with its remedy. It may raise `PortLost`."""
    everything = _find(port, policy, bus_map, say)
    if not everything:
        yield f"No servo answers on {port} at any baud rate. Check the servos' power, the cable and the adapter."
        return
    found = max(everything, key=lambda each: len(each.models))
    yield from _latency_problems(port, say)
    wiring = list(_wiring_problems(everything, found, policy, bus_map))
    yield from wiring
    if not found.servos and (wiring or bus_map is None):
        return
    mapped = bus_map if not wiring else None
    used = mapped or found.bus_map()
    try:
        with ServoBus.open(port, used) as servos:
            _list_servos(servos, say)
            if mapped:
                yield from suitability.problems(servos, [policy] if policy else [])
            else:
                yield from _problems_without_a_map(servos, policy)
            period = policy.interface.control_dt if policy else PERIOD
            yield from _robot_problems(servos, period, say) if mapped else _trip(servos, servos.read, period, say)
    except (InputError, SafetyStop, NoAnswer) as error:
        yield explain(error, used)


def _find(port: str, policy: Policy | None, bus_map: BusMap | None, say: Say) -> list[Found]:
    """It searches on at other baud rates only while servos are missing."""
    wanted = len(bus_map.joints if bus_map else policy.interface.joints if policy else "1")
    everything = []
    for found in scan(port, bus_map):
        everything.append(found)
        say(f"{found.family.name.title()} at {found.baud_rate} baud: ids {_listed([*found.models, *found.garbled])}")
        ids = {device for each in everything for device in each.models}
        count = sum(len(each.servos) + 2 * len(each.garbled) for each in everything)
        if (bus_map and ids >= set(bus_map.ids)) or (count >= wanted and (found.garbled or not bus_map)):
            break
    return everything


def _wiring_problems(
    everything: Sequence[Found], found: Found, policy: Policy | None, bus_map: BusMap | None
) -> Iterator[str]:
    family, rate = (bus_map.table, bus_map.baud_rate) if bus_map else (found.family, found.baud_rate)
    for each in everything:
        for device in each.garbled:
            yield (
                f"The answers of id {device} are garbled, as when two servos have that id. Connect one at a time, and "
                f"give each its own with {each.family.tool}."
            )
        if each.models and each.family is not family:
            yield (
                f"The servos with ids {_listed(each.models)} are {each.family.name.title()}'s, not "
                f"{family.name.title()}'s. Give the policy and the bus map of this robot."
            )
        elif each.models and each.baud_rate != rate:
            yield (
                f"The servos with ids {_listed(each.models)} are at {each.baud_rate} baud, not {rate}. Set their "
                f"baud rate with {family.tool}."
            )
    heard = {device for each in everything for device in (*each.models, *each.garbled)}
    if bus_map and (silent := [device for device in bus_map.ids if device not in heard]):
        yield f"No answer from {bus_map.describe(*silent)}. Check its cable, and that it has that id."
    if not bus_map and policy and len(heard) < len(policy.interface.joints):
        yield f"The policy drives {len(policy.interface.joints)} joints, and {len(heard)} ids answer. Check the cables."
    if not bus_map and found.models and not found.servos:
        known = ", ".join(model.title for model in found.family.models.values())
        yield f"None of the devices is a known servo: {known}. Name their model_numbers in a bus map."


def _latency_problems(port: str, say: Say) -> Iterator[str]:
    """Opening the port has already asked for the lowest latency, which not every driver grants."""
    timer = USB_SERIAL / Path(port).resolve().name / "latency_timer"
    try:
        milliseconds = int(timer.read_text())
    except (OSError, ValueError):
        return
    say(f"The USB adapter's latency timer is {milliseconds} ms.")
    if milliseconds > 1:
        yield f"The USB adapter holds each answer back for up to {milliseconds} ms. Run: echo 1 | sudo tee {timer}"


def _list_servos(servos: ServoBus, say: Say) -> None:
    health, counts = servos.health, servos.read(attempts=TRIPS).counts
    width = max(map(len, servos.map.joints))
    for slot, (name, joint) in enumerate(servos.map.joints.items()):
        figures = f"{health.voltage[slot]:4.1f} V  {health.temperature[slot]:3.0f} C  position {counts[slot]:4}"
        say(f"  {name:<{width}}  id {joint.id:3}  {servos.models[slot].title}  {figures}")


def _problems_without_a_map(servos: ServoBus, policy: Policy | None) -> Iterator[str]:
    yield from suitability.setting_problems(servos)
    yield from suitability.health_problems(servos)
    least = servos.settings["min_voltage_limit"] * VOLTAGE_UNIT
    if low := servos.map.where(servos.health.voltage < least):
        yield f"The supply is at {servos.voltage:.1f} V, under the limit of {low}. Charge the battery."
    if policy:
        yield from suitability.voltage_problems(servos, policy)
        names = {own.servo for joint in policy.interface.joints if (own := suitability.trained(policy, joint))}
        if others := names - {name for model in servos.models for name in model.names}:
            yield (
                f"The policy was trained on the {', '.join(sorted(others))}, and no servo here is one. Train on these "
                "servos with robot.servos.params."
            )


def _robot_problems(servos: ServoBus, period: float, say: Say) -> Iterator[str]:
    with closing(open_imu(servos)) as sensor:
        robot = BusRobot(servos, sensor)
        gravity_b = robot.readings(robot.settled_samples()[-1]).gravity_b[0]
        tilt = np.degrees(np.arccos(np.clip(-gravity_b[2], -1, 1)))
        say(f"The {servos.map.imu} IMU says that the trunk is {tilt:.0f} degrees from upright.")
        yield from _trip(servos, robot.sample, period, say)


def _trip(servos: ServoBus, read: Callable[[], object], period: float, say: Say) -> Iterator[str]:
    """Times what `drive` reads in each tick."""
    pace, times, failures = Pace(period), [], []
    for _ in range(TRIPS):
        start = pace.elapsed
        try:
            read()
            times.append(1000 * (pace.elapsed - start))
        except NoAnswer as failure:
            failures.append(failure)
        pace.wait()
    if failures:
        yield f"{len(failures)} of {TRIPS} reads failed. {explain(failures[-1], servos.map)}"
    if times:
        median = float(np.median(times))
        say(f"A tick's readings take {median:.1f} ms, and {max(times):.1f} ms at worst.")
        if median > 1000 * period * TRIP_SHARE:
            delays = servos.settings.get("return_delay_time", np.zeros(1)).any()
            yield (
                f"The readings take {median:.1f} ms of a tick's {1000 * period:g}. Raise the baud rate"
                f"{', set return_delay_time to 0' * bool(delays)}, or use an adapter with less latency."
            )


def _listed(ids: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(ids)))
