"""Finds each joint's servo, zero and direction, and the IMU's mounting, while a person moves the limp robot by hand.

A servo follows its own encoder wherever it is mounted, so only a person can tell all of this.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from sim2real.deploy.hardware.busmap import BusMap, Joint, wrapped
from sim2real.deploy.hardware.robot import BusRobot
from sim2real.deploy.hardware.safety import before_torque
from sim2real.deploy.hardware.scan import scan
from sim2real.deploy.hardware.table import COUNTS_PER_TURN, RADIANS_PER_COUNT
from sim2real.errors import InputError

TRIES = 3
STILL = math.radians(3)  # the most that a joint may wander while its zero is read
LEAST_TURN = math.radians(10)
ROOM = math.radians(15)  # that a joint must have before its stop, to be turned that way
LEAN_RANGE = (math.radians(20), math.radians(120))
SQUARE = math.radians(15)  # A mounting this near to the trunk's axes is taken to be on them: a hand is no better.
END_MARGIN = math.pi / 2  # of travel to either side, for a joint whose stops are unknown
_OPPOSITES = ("forward", "backward"), ("left", "right"), ("up", "down"), ("clockwise", "counterclockwise")

Ask = Callable[[str], None]  # Shows an instruction, and returns once it is carried out.
Say = Callable[[str], None]
Ranges = Mapping[str, tuple[float, float]]  # the joints' stops [rad]


def reference_pose(joints: Sequence[str], ranges: Ranges) -> np.ndarray:
    """Zero, or the stop nearest to it [rad]."""
    return np.array([np.clip(0.0, *ranges.get(name, (0, 0))) for name in joints])


def calibrate(port: str, bus_map: BusMap, ranges: Ranges, ask: Ask, say: Say, any_ids: bool = False) -> BusMap:
    """The map with what was measured. The only thing that it does to the servos is to turn their torque off.

    Each joint must have the servo that the map gives it, unless `any_ids` will do. A draft gives none: its servos are
    searched for.
    """
    wiring = bus_map if bus_map.calibrated else _on_the_bus(port, bus_map, say)
    with before_torque(wiring), BusRobot.open(port, wiring) as robot:
        ask("Support the robot: its torque goes off.")
        if unconfirmed := robot.release():
            raise InputError(f"Could not turn the torque off at {wiring.describe(*unconfirmed)}. Check its cable.")
        pose = dict(zip(bus_map.joints, reference_pose([*bus_map.joints], ranges), strict=True))
        counts, upright_s = _zero_pose(robot, pose, ask, say)
        mounting = _imu_mounting(robot, upright_s, ask, say)
        turning, joints = _Turning(robot, counts, ask, say), {}
        for name, joint in bus_map.joints.items():
            low, high = ranges.get(name, (-END_MARGIN, END_MARGIN))
            own = joint.id if bus_map.calibrated and not any_ids else None
            slot, direction = turning.find(name, joint.positive, high - pose[name] >= ROOM, own)
            zero = int(counts[slot] - direction * round(pose[name] / RADIANS_PER_COUNT)) % COUNTS_PER_TURN
            stored = joint.eeprom | {key: int(robot.servos.settings[key][slot]) for key in wiring.table.geometry}
            found = [wiring.ids[slot], zero, direction]
            joints[name] = Joint(wiring.ids[slot], zero, direction, joint.positive, stored, found)
            say(f"{name}: id {wiring.ids[slot]}, zero {zero}, direction {direction:+}")
            if not all(0 <= zero + direction * end / RADIANS_PER_COUNT < COUNTS_PER_TURN for end in (low, high)):
                say(f"warning: {name} reaches the end of its servo's count before its stop. Remount its horn.")
    return replace(wiring, joints=joints, imu_mounting=(mounting.round(6) + 0.0).tolist(), calibrated=True)


def differences(bus_map: BusMap, measured: BusMap) -> list[str]:
    """What is wrong in a map, by a new measurement."""
    problems = [
        f"{name} {wrong}."
        for name, joint in bus_map.joints.items()
        if (wrong := replace(joint, measured=measured.joints[name].measured).departure())
    ]
    turn = (np.trace(np.array(bus_map.imu_mounting) @ np.transpose(measured.imu_mounting)) - 1) / 2
    if (angle := math.acos(np.clip(turn, -1, 1))) > SQUARE:
        problems.append(f"The IMU is turned by {math.degrees(angle):.0f} degrees from the map's imu_mounting.")
    return problems


def _on_the_bus(port: str, draft: BusMap, say: Say) -> BusMap:
    """The draft with every servo that answers in place of its joints."""
    say("Looking for the servos.")
    with before_torque(draft):
        found = next((each for each in scan(port, draft) if each.family is draft.table), None)
    if found is None or found.garbled or len(found.servos) < len(draft.joints):
        raise InputError(
            f"The policy drives {len(draft.joints)} joints, and {len(found.servos) if found else 0} "
            f"{draft.family.title()} servos answer clearly. `sim2real doctor` says why."
        )
    bare = found.bus_map()
    return replace(draft, baud_rate=found.baud_rate, model_numbers=bare.model_numbers, joints=bare.joints)


def _measure(robot: BusRobot) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean positions [counts], how far each wandered [rad], and the direction of gravity at the sensor."""
    samples = robot.settled_samples()
    moves = wrapped(np.array([sample.joints.counts - samples[0].joints.counts for sample in samples]))
    positions = (samples[0].joints.counts + np.rint(moves.mean(axis=0)).astype(int)) % COUNTS_PER_TURN
    gravity_s = np.mean([sample.gravity_s for sample in samples], axis=0)
    return positions, np.ptp(moves, axis=0) * RADIANS_PER_COUNT, gravity_s / np.linalg.norm(gravity_s)


def _zero_pose(robot: BusRobot, pose: Mapping[str, float], ask: Ask, say: Say) -> tuple[np.ndarray, np.ndarray]:
    stopped = ", ".join(f"{name} at {math.degrees(angle):.0f}" for name, angle in pose.items() if angle)
    exceptions = f" These stop short of it, in degrees: {stopped}." if stopped else ""
    for _ in range(TRIES):
        ask(f"Hold the trunk upright and still, with every joint at the model's zero angle.{exceptions}")
        zeros, wander, upright_s = _measure(robot)
        if wander.max() <= STILL:
            return zeros, upright_s
        say(f"{robot.map.describe(robot.map.ids[int(wander.argmax())])} moved while it was read.")
    raise InputError("The robot did not keep still in the zero pose. Prop or tape its joints, and start again.")


def _imu_mounting(robot: BusRobot, upright_s: np.ndarray, ask: Ask, say: Say) -> np.ndarray:
    """Its rows are the trunk's axes as the sensor sees them. Leaning forward moves gravity from -z towards +x."""
    for _ in range(TRIES):
        ask("Lean the whole robot straight forward by about 45 degrees.")
        *_, leaning_s = _measure(robot)
        lean = math.acos(np.clip(upright_s @ leaning_s, -1, 1))
        if LEAN_RANGE[0] <= lean <= LEAN_RANGE[1]:
            forward_s = (leaning_s - upright_s * math.cos(lean)) / math.sin(lean)
            return _squared(np.array([forward_s, np.cross(-upright_s, forward_s), -upright_s]))
        say(f"The IMU saw a lean of {math.degrees(lean):.0f} degrees.")
    raise InputError("The IMU did not see the robot lean forward. Check that it is fixed to the trunk.")


def _squared(mounting: np.ndarray) -> np.ndarray:
    nearest = mounting.round()
    is_rotation = np.array_equal(nearest @ nearest.T, np.eye(3))
    return nearest if is_rotation and np.trace(nearest @ mounting.T) >= 1 + 2 * math.cos(SQUARE) else mounting


class _Turning:
    """Has the joints turned one by one, and sees which servo moves. `zeros` are the counts in the zero pose."""

    def __init__(self, robot: BusRobot, zeros: np.ndarray, ask: Ask, say: Say) -> None:
        self._robot, self._map, self._zeros, self._ask, self._say = robot, robot.map, zeros, ask, say
        self._last = _measure(robot)[0]
        self._free = np.ones(len(zeros), bool)

    def find(self, name: str, positive: str, rising: bool, own: int | None) -> tuple[int, int]:
        """The slot of the joint's servo, and its direction. It is turned the `rising` way, or else the other."""
        for _ in range(TRIES):
            self._ask(f"Turn {name} about 20 degrees from its zero, so that {positive if rising else _not(positive)}.")
            counts = _measure(self._robot)[0]
            moved = np.abs(wrapped(counts - self._last)) * RADIANS_PER_COUNT * self._free
            turn = wrapped(counts - self._zeros)[slot := int(moved.argmax())] * RADIANS_PER_COUNT
            servo = self._map.describe(self._map.ids[slot])
            clear = moved[slot] >= LEAST_TURN / 2 and (moved > moved[slot] / 2).sum() == 1
            if clear and abs(turn) >= LEAST_TURN and own in (None, self._map.ids[slot]):
                self._last, self._free[slot] = counts, False
                return slot, 1 if (turn > 0) == rising else -1
            if clear:
                self._say(f"{servo} turned, and is {math.degrees(abs(turn)):.0f} degrees from its zero.")
            else:
                self._last = counts
                self._say("No servo turned alone. Keep the other joints still, and move this one again.")
        hint = f"; the one that turned most is {servo}" if moved[slot] >= LEAST_TURN else ""
        if own is None:
            raise InputError(f"No one servo turned with {name}{hint}. Check that its horn is tight, and start again.")
        raise InputError(f"The servo of {self._map.describe(own)} did not turn{hint}. Check the ids in the bus map.")


def _not(positive: str) -> str:
    start, _, way = positive.rpartition(" ")
    for pair in (pair for pair in _OPPOSITES if way in pair):
        return f"{start} {pair[pair[0] == way]}"
    return f"the opposite of this happens: {positive}"
