"""What a task is: commands, an end to episodes, a measure of progress, and a config that names its terms."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, TypeVar

import numpy as np
import pydantic
import torch

from sim2real.errors import InputError, unknown
from sim2real.interface import Layout, Role
from sim2real.registry import CRITIC_INPUTS, REWARDS, TASKS
from sim2real.robot import Robot
from sim2real.robot.scenery import Scenery
from sim2real.settings import Count, NonNegative, Positive, Settings, Share

if TYPE_CHECKING:
    from sim2real.env.environment import Environment

Term = TypeVar("Term", bound=Callable[..., torch.Tensor])
Symmetry = Literal["same", "twist", "feet"]  # in a mirror: unchanged; signs (+, -, -); the feet change places


def reward(term: Term) -> Term:
    """Register `term(env, **settings) -> (num_envs,)` under its name. A penalty is positive, with a negative weight."""
    return REWARDS.register(term)


def critic_input(symmetry: Symmetry) -> Callable[[Term], Term]:
    """Register `term(env) -> (num_envs, size)` as something that the critic may see and the robot cannot."""

    def register(term: Term) -> Term:
        CRITIC_INPUTS.register((term, symmetry), term.__name__)
        return term

    return register


class RewardConfig(pydantic.BaseModel):
    """One reward term. Keys besides these are the term's own settings."""

    model_config = pydantic.ConfigDict(extra="allow", frozen=True, allow_inf_nan=False)

    weight: float  # per second
    easy_weight: float | None = None  # the weight at difficulty 0, if it differs
    when: str | None = None  # one of the task's `phases`, outside which the term is zero

    def at(self, difficulty: float) -> float:
        easy = self.weight if self.easy_weight is None else self.easy_weight
        return easy + (self.weight - easy) * difficulty


class Curriculum(Settings):
    """The difficulty goes from 0 to 1, but only while the task's measured progress is at least `threshold`."""

    threshold: Share
    steps: Count  # of the environments together, for the whole way


class TaskConfig(Settings):
    """The settings that every task has. A task's own class extends it."""

    phases: ClassVar[tuple[str, ...]] = ()  # the names in `Task.phases`

    name: str
    episode_s: Positive
    action_scale: Positive  # [rad]
    action_clip: Positive  # also inside the exported policy
    input_scales: dict[str, float | tuple[float, ...]]  # by observation block; 0 hides a block from the policy
    critic_inputs: dict[str, float]  # name -> scale
    rewards: dict[str, RewardConfig | None]  # Their sum is floored at zero; null drops a term.
    fall_penalty: NonNegative  # once, at difficulty 1; none at 0
    curriculum: Curriculum

    @pydantic.model_validator(mode="after")
    def _names_exist(self) -> Self:
        blocks = Layout.standard(0, 0).slices
        for name in self.input_scales.keys() - blocks.keys():
            raise unknown("block in input_scales", name, blocks)
        for name in self.critic_inputs:
            CRITIC_INPUTS[name]
        for name, term in self.rewards.items():
            _check_settings(name, (term.model_extra or {}) if term else None)
            if term and term.when is not None and term.when not in self.phases:
                choices = "".join(f", or use '{phase}'" for phase in self.phases)
                raise ValueError(f"rewards.{name}.when: the task has no phase '{term.when}'. Leave it out{choices}")
        return self

    def role(self) -> Role:
        """What the policy is for. It is written into the exported file."""
        return Role()

    def scenery(self) -> Scenery | None:
        """What the task adds to the robot's world."""
        return None

    def check_fits(self, robot: Robot) -> None:
        """Refuse settings that do not suit `robot`."""
        for name, size in Layout.standard(len(robot.joints), len(robot.head_slots)).blocks:
            if np.size(self.input_scales.get(name, 1.0)) not in (1, size):
                raise InputError(f"task.input_scales.{name} must be one number or {size}, one for each of its values.")


def _check_settings(name: str, settings: Mapping[str, Any] | None) -> None:
    _, *parameters = inspect.signature(REWARDS[name], eval_str=True).parameters.values()
    if settings is not None:
        fields: dict[str, Any] = {
            p.name: (Any if p.annotation is p.empty else p.annotation, ... if p.default is p.empty else p.default)
            for p in parameters
        }
        pydantic.create_model(name, __base__=Settings, **fields).parse(dict(settings), f"rewards.{name}")


def _by_name(values: Any) -> Any:
    return TASKS[str(values.get("name"))].Config.parse(values) if isinstance(values, dict) else values


AnyTask = Annotated[pydantic.SerializeAsAny[TaskConfig], pydantic.BeforeValidator(_by_name)]


class Task(ABC):
    """State that a checkpoint must keep comes from `env.buffer`, and random numbers from `env.rng`.

    Attributes:
        commands: The command blocks of the observation, each (num_envs, size). A block left out is zero.
        command_limits: For each of those, the (low, high) that training covers. The policy clips its input to them.
        phases: For a reward's `when`: 1 where the episode is in that phase, else 0, (num_envs,). `measure` sets them.
    """

    Config: ClassVar[type[TaskConfig]]

    def __init__(self, env: "Environment", config: Any) -> None:
        self.env = env
        self.config = config
        self.commands: dict[str, torch.Tensor] = {}
        self.command_limits: dict[str, tuple[Any, Any]] = {}
        self.phases: dict[str, torch.Tensor] = {}

    def place(self, ids: np.ndarray, qpos: np.ndarray) -> np.ndarray:
        """The poses that the episodes `ids` begin in, given the usual ones: on a level floor, at any heading."""
        return qpos

    @abstractmethod
    def reset(self, ids: np.ndarray) -> None:
        """Begin episodes in `ids`, whose robots have just been reset."""

    @abstractmethod
    def measure(self) -> Mapping[str, torch.Tensor]:
        """Before the rewards. Return scalars to log; `progress`, up to 1, drives the curriculum."""

    @abstractmethod
    def fallen(self) -> torch.Tensor:
        """Where the episode has failed, (num_envs,) bool."""

    def expired(self) -> torch.Tensor | bool:
        """Where the episode is to end early without having failed."""
        return False

    def restart_curriculum(self) -> None:  # noqa: B027  (optional)
        """Put a curriculum of the task's own back to its start."""

    @abstractmethod
    def advance(self) -> None:
        """After the rewards: move the commands on by one tick."""
