"""The policies that one robot holds at once."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from sim2real.errors import InputError
from sim2real.interface.role import TIMED
from sim2real.interface.setup import left_open
from sim2real.runtime.bodies import shipped_body
from sim2real.runtime.policy import Policy

GAITS = ("walk", "stand")
RESTING = ("stand", "walk", "sitstand")  # the slots that can keep a robot standing, in the order of choice
STOPPING, LOWERING = "stopping", "lowering"
RESERVED = (
    *GAITS,
    STOPPING,
    LOWERING,
    "sit",
    "rise",
    "up",
    "fallen",
    "holding",
    "diverged",
)  # No move has these names.
HOME_TOLERANCE = 1e-3  # mjlab's metadata has three decimals [rad].


class Repertoire:
    """Refuses policies that do not fit together.

    Attributes:
        policies: As given. The first names the robot and its servos.
        body: The robot's build, if any of them has it.
        walker: The one that follows the twist, if any.
        resting: The one that runs when nothing is asked for. A lone ground pick or skill is its own.
        rescuer: The gait that gets up after a fall, if any.
        moves: Those that run on request, by their titles, in the order given.
    """

    def __init__(self, policies: Sequence[Policy]) -> None:
        self.policies = tuple(policies)
        self.body = next((policy.body for policy in policies if policy.body), None)
        first, *others = policies
        for other in others:
            if part := _difference(first, other):
                raise InputError(
                    f"{other.name} and {first.name} differ in their {part}. Give policies of one robot and layout."
                )
        slots: dict[str, Policy] = {}
        self.moves: dict[str, Policy] = {}
        for policy in policies:
            slot = policy.interface.role.slot
            if slot in slots and slot not in TIMED:
                raise InputError(f"{slots[slot].name} and {policy.name} are both for the {slot} slot. Leave one out.")
            slots[slot] = policy
            if slot not in GAITS:
                self.moves[self._free_name(policy)] = policy
        resting = [slots[slot] for slot in RESTING if slot in slots]
        if others and not resting:
            raise InputError("None of these policies keeps the robot standing between moves. Add a walking one.")
        self.walker = slots.get("walk")
        self.resting = resting[0] if resting else first
        self.rescuer = next((p for p in resting if p.interface.role.gets_up and p.interface.role.slot in GAITS), None)

    @classmethod
    def load(cls, sources: Sequence[str | Path]) -> Self:
        """Each from an ONNX file, a run folder, or a task's name."""
        return cls([Policy.load(source) for source in sources])

    @classmethod
    def for_hardware(cls, sources: Sequence[str | Path], from_model: Callable[[Policy], Policy] | None = None) -> Self:
        """As `load`, where nothing may be guessed. What a file leaves open is refused.

        Args:
            from_model: Gives an older policy of ours the limits and the body of its robot's model, if it can.
        """
        policies = []
        for policy in map(Policy.load, sources):
            unsaid = left_open(policy.foreign) if policy.foreign else []
            if not unsaid and (shipped := shipped_body(policy.training, policy.interface.joints)):
                policy = policy.within(shipped.ranges, shipped.body)
            if from_model and not (policy.foreign or (policy.body and policy.interface.limits)):
                policy = from_model(policy)
            if not (unsaid or (policy.body and policy.interface.limits)):
                unsaid = ["its joints' ranges and how its robot is built"]
            if unsaid:
                raise InputError(
                    f"{policy.name} does not say {', nor '.join(unsaid)}. Run `sim2real export POLICY --for drive "
                    "--out DIR`, with robot=NAME or robot.path=FILE unless it is for a Microduck, and drive DIR."
                )
            policies.append(policy)
        return cls(policies)

    def _free_name(self, policy: Policy) -> str:
        """A second move of one title is numbered."""
        task = policy.title or "move"
        names = itertools.chain([task], (f"{task}_{number}" for number in itertools.count(2)))
        return next(name for name in names if name not in self.moves and name not in RESERVED)


def _difference(first: Policy, other: Policy) -> str | None:
    a, b = first.interface, other.interface
    if a.joints != b.joints or a.head_joints != b.head_joints:
        return "joints or the order of those"
    if np.abs(np.subtract(a.home, b.home)).max() > HOME_TOLERANCE:
        return "home pose"
    if a.layout != b.layout:
        return "observations"
    return "control rate" if abs(a.control_dt - b.control_dt) > 1e-9 else None
