"""A task's settings, and what follows from them alone: its role, its commands, its scenery, its policy's interface."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, Self, TypeVar

import numpy as np
import pydantic

from sim2real.actuators.rating import Rating
from sim2real.env.terms import RewardConfig, TermConfig, TerminationConfig, check_settings
from sim2real.errors import InputError, unknown
from sim2real.interface import CommandBlock, Layout, Mirror, PolicyInterface, Role
from sim2real.interface.commands import standard_commands
from sim2real.interface.limits import OVERREACH, Limits
from sim2real.interface.observations import STANDARD
from sim2real.registry import CRITIC_INPUTS, OBSERVATIONS, REWARDS, TASKS, TERMINATIONS
from sim2real.robot import Robot
from sim2real.robot.scenery import Scenery
from sim2real.settings import Count, NonNegative, Positive, Settings, Share

T = TypeVar("T")


def in_use(terms: Mapping[str, T | None]) -> dict[str, T]:
    """Without those that were set to null."""
    return {name: term for name, term in terms.items() if term is not None}


class Curriculum(Settings):
    """The difficulty goes from 0 to 1, but only while the task's measured progress is at least `threshold`."""

    threshold: Share
    steps: Count  # of the environments together, for the whole way


class TaskConfig(Settings):
    """The settings that every task has. A task's own class extends it, and its policy's file keeps them all.

    In `observations`, `rewards` and `terminations`, a term's name leads to its settings, and null drops the term. The
    first and the last add to the usual terms.
    """

    phases: ClassVar[tuple[str, ...]] = ()  # the names in `Task.phases`
    training_only: ClassVar[tuple[str, ...]] = ()  # those of its own settings that its trials do not depend on

    name: str
    episode_s: Positive
    action_scale: Positive  # [rad]
    action_clip: Positive  # also inside the exported policy
    limit_targets: bool = False  # Train with targets within the joints' ranges. Otherwise the policy gets `OVERREACH`.
    observations: dict[str, TermConfig | None] = {name: TermConfig() for name in STANDARD}  # The commands follow them.
    input_scales: dict[str, float | tuple[float, ...]]  # by observation block; 0 hides a block from the policy
    critic_inputs: dict[str, float]  # privileged observations: name -> scale
    rewards: dict[str, RewardConfig | None]
    floor_rewards: bool = True  # Their sum is at least zero, so that ending an episode never pays.
    terminations: dict[str, TerminationConfig | None] = {
        "fallen": TerminationConfig(),
        "expired": TerminationConfig(time_out=True),
    }
    fall_penalty: NonNegative  # once, at difficulty 1; none at 0
    curriculum: Curriculum

    @pydantic.field_validator("observations", "terminations")
    @classmethod
    def _beside_the_usual(cls, terms: dict[str, Any], info: pydantic.ValidationInfo) -> dict[str, Any]:
        return dict(cls.model_fields[str(info.field_name)].default | terms)

    @pydantic.model_validator(mode="after")
    def _phases_exist(self) -> Self:
        for name, term in in_use(self.rewards).items():
            if term.when is not None and term.when not in self.phases:
                choices = "".join(f", or use '{phase}'" for phase in self.phases)
                raise ValueError(f"rewards.{name}.when: the task has no phase '{term.when}'. Leave it out{choices}")
        return self

    def role(self) -> Role:
        """What the policy is for. It is written into the exported file."""
        return Role()

    def title(self) -> str:
        """What its policy is called on a robot."""
        return self.name

    def reference(self, robot: Robot) -> np.ndarray | None:
        """The motion that a timed move aims at, as MuJoCo's `qpos` at each tick from the origin. `play` shows it."""
        return None

    def documents(self, robot: Robot) -> dict[str, str]:
        """Text files that go into its policy's bundle, by name."""
        return {}

    def overrides(self, policy: str) -> list[str]:
        """For a task with `documents`: what asks for the same again, given the path of a policy that it trained."""
        return []

    def problems(self, robot: Robot, rating: Rating) -> Iterable[str]:
        """What these settings ask that the robot and its servos cannot do. Each stops a new training."""
        return ()

    def rests_when_down(self) -> bool:
        """Whether its exported policy lets the joints rest once the robot has tipped over, in place of acting on."""
        return False

    def command_blocks(self, robot: Robot) -> list[CommandBlock]:
        """The commands in the policy's input, in order. By default they are those that a robot gives its role."""
        joints, head, mirror = robot.mirror, robot.head_slots.tolist(), None
        if joints and all(joints.source[slot] in head for slot in head):
            mirror = Mirror(tuple(head.index(joints.source[s]) for s in head), tuple(joints.sign[s] for s in head))
        return standard_commands(self.role(), len(head), mirror)

    def scenery(self) -> Scenery | None:
        """What the task adds to the robot's world."""
        return None

    def trial_scenery(self) -> Scenery | None:
        """The same where a policy is judged or shown. It differs if training goes through levels, as on a terrain."""
        return self.scenery()

    def judged(self) -> dict[str, Any]:
        """The settings that decide its trials, as plain data. Runs are ranked together only if they agree in these."""
        unjudged = {*TaskConfig.model_fields, *self.training_only} - {"name"}
        return {key: value for key, value in self.plain().items() if key not in unjudged}

    def interface(self, robot: Robot) -> PolicyInterface:
        """That of this task's policy on `robot`."""
        terms, commands = in_use(self.observations), self.command_blocks(robot)
        blocks = [(name, OBSERVATIONS[name].size(len(robot.joints))) for name in terms]
        return PolicyInterface(
            robot.joints,
            tuple(robot.home.tolist()),
            robot.config.head_joints,
            Layout((*blocks, *((block.name, block.size) for block in commands))),
            self.action_scale,
            robot.control_dt,
            self.role(),
            robot.daemon.filters if robot.daemon else None,
            {block.name: block.source for block in commands},
            {name: term.settings for name, term in terms.items() if term.settings},
            Limits(robot.ranges, 0.0 if self.limit_targets else OVERREACH),
        )

    def check_terms(self) -> None:
        """Refuse a term that is not registered, or settings that it does not take. Judging a policy needs neither."""
        for name in self.critic_inputs:
            CRITIC_INPUTS[name]
        groups: dict[str, tuple[Mapping[str, TermConfig | None], Any]] = {
            "observations": (self.observations, lambda name: OBSERVATIONS[name].function),
            "rewards": (self.rewards, REWARDS.__getitem__),
            "terminations": (self.terminations, TERMINATIONS.__getitem__),
        }
        for group, (terms, find) in groups.items():
            for name, term in terms.items():
                function = find(name)
                if term is not None:
                    check_settings(function, term.settings, f"{group}.{name}")

    def check_model(self, robot: Robot) -> None:
        """Refuse a model that lacks what the task needs, both to train and to judge a policy of another robot."""

    def check_fits(self, robot: Robot) -> None:
        """Refuse settings that do not suit `robot`."""
        layout = self.interface(robot).layout
        if len(layout.slices) < len(layout.blocks):
            raise InputError("Two of the task's observation terms and command blocks have one name. Rename one.")
        for name in self.input_scales.keys() - {*layout.slices, *self.observations}:
            raise unknown("block in task.input_scales", name, layout.slices)
        for name, size in layout.blocks:
            if np.size(self.input_scales.get(name, 1.0)) not in (1, size):
                raise InputError(f"task.input_scales.{name} must be one number or {size}, one for each of its values.")
        for block in self.command_blocks(robot):
            if block.mirror and len(block.mirror.sign) != block.size:
                raise InputError(f"The mirror of the command '{block.name}' must have {block.size} signs, as it has.")
        if robot.ticks(self.episode_s) < 1:
            raise InputError(f"task.episode_s is shorter than a control tick of {robot.control_dt:g} s. Raise it.")


def _by_name(values: Any) -> Any:
    if isinstance(values, dict):
        values = TASKS[str(values.get("name"))].Config.parse(values)
        values.check_terms()
    return values


AnyTask = Annotated[pydantic.SerializeAsAny[TaskConfig], pydantic.BeforeValidator(_by_name)]
