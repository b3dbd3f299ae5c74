"""Which runs were judged alike. Only those are ranked against each other."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sim2real.evaluate import EvalConfig

MOST_NAMED = 4  # of the keys in which groups differ
# Of a profile, these say where things lie or how they are trained. The servos that count are those of the conditions.
NOT_JUDGED = ("kept_at", "servos", "bus")

Basis = dict[str, str]  # What a policy is judged on, as text by dotted key.


def flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Nested settings as dotted keys, with their values as text."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from flat(value, f"{prefix}{key}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value, default=str, separators=(",", ":"))
            yield f"{prefix}{key}", text


def basis(task: Mapping[str, Any], conditions: EvalConfig) -> Basis:
    """From a task's judged settings and its scorecard's conditions. A gain goes with the policy, and is left out."""
    profile = conditions.robot
    robot = profile.plain() | {"physics_hz": round(1 / profile.physics_dt, 6), "path": None}
    robot["digest"] = profile.digest or profile.portable_path()
    ranges = conditions.randomization.on(profile.battery)
    values = {
        "task": dict(task),
        "robot": {key: value for key, value in robot.items() if key not in NOT_JUDGED},
        "servos": conditions.actuator.plain(),
        "randomization": ranges.plain() | {"vin_min": None},  # It follows from the battery.
    }
    return {key: text for key, text in flat(values) if text != "null" and not key.endswith(".kp")}


def differing(each: Sequence[Mapping[str, str]]) -> list[str]:
    """The keys whose values are not the same in all."""
    return [key for key in dict.fromkeys(k for one in each for k in one) if len({one.get(key) for one in each}) > 1]


def telling_apart(bases: Sequence[Basis]) -> list[str]:
    """A few keys that differ, and that between them tell the bases apart if so few can."""
    keys: list[str] = []
    for key in sorted(differing(bases), key=lambda key: key not in ("task.name", "robot.digest")):
        before, after = ({tuple(map(one.get, chosen)) for one in bases} for chosen in (keys, [*keys, key]))
        if len(after) > len(before):
            keys.append(key)
    return keys[:MOST_NAMED]
