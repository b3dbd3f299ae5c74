"""Reward terms, termination terms and privileged observations: how they are registered and configured."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Literal, Self, TypeVar

import pydantic

from sim2real.actuators.rating import Load
from sim2real.registry import CRITIC_INPUTS, REWARDS, TERMINATIONS
from sim2real.settings import Settings

Term = TypeVar("Term", bound=Callable[..., Any])
Symmetry = Literal["same", "twist", "feet"]  # in a mirror: unchanged; signs (+, -, -); the feet change places


def reward(term: Term) -> Term:
    """Register `term(env, **settings) -> (num_envs,)` under its name. A penalty is positive, with a negative weight."""
    return REWARDS.register(term, author=term)


def termination(term: Term) -> Term:
    """Register `term(env, **settings) -> (num_envs,)` under its name. It is true where an episode is to end."""
    return TERMINATIONS.register(term, author=term)


def critic_input(symmetry: Symmetry) -> Callable[[Term], Term]:
    """Register `term(env) -> (num_envs, size)` as a privileged observation, which only the critic sees."""

    def register(term: Term) -> Term:
        CRITIC_INPUTS.register((term, symmetry), term.__name__, term)
        return term

    return register


@termination
def fallen(env: Any) -> Any:
    """Where the task's own `fallen` says so."""
    return env.task.fallen()


@termination
def expired(env: Any) -> Any:
    """Where the task's own `expired` says so."""
    return env.task.expired()


class TermConfig(pydantic.BaseModel):
    """One term. Keys besides the fields are the term's own settings."""

    model_config = pydantic.ConfigDict(extra="allow", frozen=True, allow_inf_nan=False)

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_extra or {}


class RewardConfig(TermConfig):
    weight: float  # per second
    easy_weight: float | None = None  # the weight at difficulty 0, if it differs
    when: str | None = None  # one of the task's `phases`, outside which the term is zero
    keeps_within: Load | None = None  # The weight rises while checkpoints are near the scorecard's limit on this load.

    @pydantic.model_validator(mode="after")
    def _is_a_penalty(self) -> Self:
        if self.keeps_within and self.weight > 0:
            raise ValueError("keeps_within raises a penalty, and this weight is positive. Leave it out")
        return self

    def at(self, difficulty: float) -> float:
        easy = self.weight if self.easy_weight is None else self.easy_weight
        return easy + (self.weight - easy) * difficulty


class TerminationConfig(TermConfig):
    time_out: bool = False  # The episode is cut short, and has not failed: there is no fall penalty.


def check_settings(term: Callable[..., Any], settings: Mapping[str, Any], where: str) -> None:
    """Refuse settings that do not fit the parameters of `term` after its first."""
    _, *parameters = inspect.signature(term, eval_str=True).parameters.values()
    fields: dict[str, Any] = {
        p.name: (Any if p.annotation is p.empty else p.annotation, ... if p.default is p.empty else p.default)
        for p in parameters
    }
    pydantic.create_model("Term", __base__=Settings, **fields).parse(dict(settings), where)
