"""What one behaviour earns in a task, from the very rewards and episode ends that PPO would be given."""

from dataclasses import dataclass

import numpy as np
import torch

from sim2real.env import Environment
from sim2real.learn.audit.behaviours import Behaviour

NOTHING = 1e-9  # A step that earns less is at the floor.
ENOUGH_EPISODES = 8  # for each robot


@dataclass(frozen=True)
class Earnings:
    """Means over every robot and step."""

    terms: dict[str, float]  # each times its weight, per second
    reward: float  # their sum, after any floor in each step; per second, without the fall penalty
    floored_share: float  # of the steps, in which that sum is at the floor
    falls_per_second: float  # that ended an episode
    progress: float  # the task's own measure, which drives the curriculum
    value: float  # the discounted return from a step on, with the fall penalty: what PPO maximises
    faults: int  # episodes that ended on a number that was not finite


def discounted_value(rewards: np.ndarray, terminated: np.ndarray, timed_out: np.ndarray, gamma: float) -> float:
    """The mean over the steps, (ticks, robots), of the return from there on.

    Nothing follows a termination. Past a time-out or the last tick, PPO counts on its critic; here the mean itself
    stands in for that. So each return is `earned + open * value`, and their mean is solved for `value`.
    """
    earned, still_open = np.zeros(rewards.shape[1]), np.ones(rewards.shape[1])
    total_earned = total_closed = 0.0
    for reward, ends, is_cut in zip(rewards[::-1], terminated[::-1], timed_out[::-1], strict=True):
        earned = reward + gamma * np.where(ends | is_cut, 0.0, earned)
        still_open = gamma * np.where(ends, 0.0, np.where(is_cut, 1.0, still_open))
        total_earned += earned.sum()
        total_closed += (1 - still_open).sum()
    return float(total_earned / total_closed)


class Rehearsal(Environment):
    """The training environment, but its difficulty stays as it is set, and a behaviour has a say in its starts."""

    behaviour: Behaviour | None = None

    def _follow_curriculum(self, progress: float, ticks: int) -> None:
        pass

    def _reset_robots(self, ids: np.ndarray) -> None:
        super()._reset_robots(ids)
        if self.behaviour:
            self.behaviour.begin(ids)


@torch.no_grad()
def earnings(env: Rehearsal, behaviour: Behaviour, ticks: int, gamma: float) -> Earnings:
    """Begin a new episode everywhere, and go on for `ticks` or `ENOUGH_EPISODES`."""
    env.behaviour = behaviour
    env.episode_length_buf.fill_(env.max_episode_length)
    obs, _, done, _ = env.step(torch.zeros_like(env.action))
    env.take_metrics()
    steps: list[list[np.ndarray]] = []
    faults, episodes = env.faults, np.zeros(env.num_envs)
    while len(steps) < ticks and episodes.min() < ENOUGH_EPISODES:
        obs, reward, done, extras = env.step(behaviour.act(obs["actor"], done.cpu().numpy()))
        steps.append([values.cpu().numpy() for values in (reward, done, extras["time_outs"])])
        episodes += done.cpu().numpy()
    rewards, dones, timed_out = (np.stack(column) for column in zip(*steps, strict=True))
    metrics, terminated = env.take_metrics(), dones & ~timed_out

    penalty = np.float32(env.config.fall_penalty * env.sim.difficulty)
    before_penalty = rewards + (terminated & (rewards != 0)) * penalty  # A fault ends an episode at exactly 0.
    return Earnings(
        terms={
            name.removeprefix("reward/"): value + 0.0 for name, value in metrics.items() if name.startswith("reward/")
        },
        reward=float(before_penalty.mean(dtype=float) / env.dt),
        floored_share=float((before_penalty < NOTHING).mean()) * env.config.floor_rewards,
        falls_per_second=metrics["task/falls_per_second"],
        progress=metrics["task/progress"],
        value=discounted_value(rewards, terminated, timed_out, gamma),
        faults=env.faults - faults,
    )
