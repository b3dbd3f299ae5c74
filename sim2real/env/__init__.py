"""The vector environment that PPO trains on, and what a task must supply to it."""

from sim2real.env.environment import Environment
from sim2real.env.task import Task, TaskConfig, critic_input, reward

__all__ = ["Environment", "Task", "TaskConfig", "critic_input", "reward"]
