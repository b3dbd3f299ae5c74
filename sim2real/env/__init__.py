"""The vector environment that PPO trains on, and what a task must supply to it. Only `Environment` needs torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sim2real.env.config import TaskConfig
from sim2real.env.task import Task
from sim2real.env.terms import critic_input, reward, termination
from sim2real.registry import fusable

if TYPE_CHECKING:
    from sim2real.env.environment import Environment

__all__ = ["Environment", "Task", "TaskConfig", "critic_input", "fusable", "reward", "termination"]


def __getattr__(name: str) -> Any:
    if name != "Environment":
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return import_module(f"{__name__}.environment").Environment
