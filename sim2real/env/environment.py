"""A task on a batch of simulated robots, as an rsl_rl `VecEnv`.

Observations come in two groups: `actor`, exactly what the robot has, and `privileged`, which the critic sees besides.
Tensors have the environment first but are stored with it fastest, like the simulation's.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from rsl_rl.env import VecEnv
from tensordict import TensorDict

from sim2real.compute.trace.draws import Stream
from sim2real.env.config import TaskConfig, in_use
from sim2real.env.inputs import actor_inputs, privileged_inputs
from sim2real.env.state import RobotState
from sim2real.env.terms import RewardConfig
from sim2real.errors import InputError, unknown
from sim2real.interface import ControlChain, Readings
from sim2real.physics import Simulation
from sim2real.registry import CRITIC_INPUTS, REWARDS, TASKS, TERMINATIONS

PROGRESS_SMOOTHING = 0.05  # per step
SANE = 1.0e6  # An environment whose state or reward passes this has diverged.


class Outcome(NamedTuple):
    """Of one tick, each (num_envs,), and the `figures` of the whole batch that are logged."""

    reward: torch.Tensor
    done: torch.Tensor
    timed_out: torch.Tensor
    figures: Mapping[str, torch.Tensor]


class Environment(VecEnv):
    """Steps, rewards and resets every environment at once.

    Attributes:
        state: What reward terms read. `action` and `previous_action` are the last two clipped outputs.
        action_bounds: Outputs are clipped to these, (2, joints): `action_clip`, and the ranges if `limit_targets`.
        rng: The task's random numbers. In a fused tick they come from `stream`.
        dt: The length of a control tick [s].
        scaled: Turns a figure for the reference robot into this one's, as in `scaled(0.3, "m/s")`.
        weight_factors: By name, for the reward terms that have `keeps_within`. Training sets them.
        raised_mean: The recent mean of what those factors add to the reward. It is taken off again, so that a raised
            penalty neither makes a fall pay nor is lost under the reward's floor.
        observations: The current ones by group. Each step overwrites them.
    """

    def __init__(self, sim: Simulation, config: TaskConfig, seed: int = 0) -> None:
        robot = sim.robot
        config.check_terms()
        config.check_fits(robot)
        if robot.scenery != config.scenery():
            raise InputError(f"The robot is not in the {config.name} task's world. Use robot.among(config.scenery()).")
        self.sim, self.cfg, self.config = sim, config.plain(), config
        self.num_envs, self.num_actions = sim.num_envs, len(robot.joints)
        self.device = str(sim.batch.device)
        self.max_episode_length = robot.ticks(config.episode_s)
        self.dt, self.scaled = robot.control_dt, robot.scaled
        self.rng = np.random.default_rng([seed, 1])
        self.stream = Stream(sim.batch, seed)
        self.progress = 0.0
        self.raised_mean: Any = 0.0
        self._faults = sim.batch.field("env/faults", 0, np.int32).torch()
        self._episode_length = sim.batch.field("env/episode_length", 0, np.int32).torch()
        self._sums: dict[str, Any] = defaultdict(float)
        self._steps_summed = 0

        self.interface = config.interface(robot)
        learnt = self.interface if config.limit_targets else replace(self.interface, limits=None)
        self.chain = ControlChain(learnt, self.buffer)
        clip = np.full((2, self.num_actions), config.action_clip) * [[-1], [1]]
        self.action_bounds = self.tensor(learnt.action_bounds.clip(*clip) if config.limit_targets else clip)
        self.action = self.chain.last_action
        self.previous_action = self.buffer("previous_action", self.num_actions)
        self.state = RobotState(sim, self.buffer)
        self.task = TASKS[config.name](self, config)
        self._check_commands()

        sensors, signals = sim.sensors, sim.actuators.signals
        measured = (sensors.gyro_b, sensors.gravity_b, sensors.joint_pos, sensors.joint_vel)
        gyro, gravity, joint_pos, joint_vel = (field.torch() for field in measured)
        self._readings = Readings(gyro, gravity, joint_pos, joint_vel, signals.voltage.torch()[:, None])
        self._command = signals.command.torch()
        self._rewards = in_use(config.rewards)
        self._reward_terms = [self._bound(name, term) for name, term in self._rewards.items()]
        self.weight_factors: dict[str, Any] = {name: 1.0 for name, term in self._rewards.items() if term.keeps_within}
        self._terminations = [
            (partial(TERMINATIONS[name], self, **term.settings), term.time_out)
            for name, term in in_use(config.terminations).items()
        ]
        self._critic_terms: list[Any] = [(*CRITIC_INPUTS[name], scale) for name, scale in config.critic_inputs.items()]

        self.actor_inputs = actor_inputs(config, robot, self.task.command_limits)
        blocks = [(term(self).shape[1], symmetry, scale) for term, symmetry, scale in self._critic_terms]
        self.privileged_inputs = privileged_inputs(robot, blocks)

        sizes = {"actor": self.interface.layout.size, "privileged": len(self.privileged_inputs.scale)}
        self.observations = {group: self.buffer(f"observations/{group}", size) for group, size in sizes.items()}
        everywhere = np.arange(self.num_envs)
        if self.task.has_own_starts:
            self._reset_robots(everywhere)
        self._reset(everywhere)
        # Episodes that all began together would all end together.
        self.episode_length_buf = torch.as_tensor(self.rng.integers(self.max_episode_length, size=self.num_envs))
        self._observe()
        self.task.measure()
        # A term's bad setting shows now, before a run has begun.
        for term in self._reward_terms:
            term()
        for time_out in (False, True):
            self._ended(time_out)

    @property
    def episode_length_buf(self) -> torch.Tensor:
        """The ticks that each episode has had."""
        return self._episode_length

    @episode_length_buf.setter
    def episode_length_buf(self, ticks: torch.Tensor) -> None:
        self._episode_length.copy_(ticks)

    @property
    def faults(self) -> int:
        """How many episodes ended because an action, state, reading or reward was not finite."""
        return int(self._faults.sum())

    def _check_commands(self) -> None:
        """Refuse a command that the policy would learn to rely on, and never get on a robot."""
        sources, role = self.interface.sources, self.interface.role
        for name in self.task.commands:
            if name not in sources:
                raise unknown("command block in the task's commands", name, sources)
            limited = np.any(np.hstack(self.task.command_limits.get(name, (1.0,))))
            if (
                sources[name] == "none"
                and not self.task.script
                and limited
                and np.any(self.config.input_scales.get(name, 1.0))
            ):
                raise InputError(
                    f"The {self.config.name} task feeds '{name}', where a robot sends a {role.slot} policy only zeros. "
                    'Leave it out of the task\'s commands. For a clock, use Role("ground_pick", PERIOD), whose twist '
                    "block is `phase_command`."
                )

    def _ended(self, time_out: bool) -> torch.Tensor:
        """Where a termination term of this kind holds."""
        ended = torch.zeros(self.num_envs, dtype=torch.bool, device=self.device)
        for term, kind in self._terminations:
            if kind == time_out:
                ended |= term()
        return ended

    def _bound(self, name: str, config: RewardConfig) -> Callable[[], torch.Tensor]:
        term, phase = partial(REWARDS[name], self, **config.settings), config.when
        return term if phase is None else lambda: term() * self.task.phases[phase]

    def buffer(self, name: str, size: int) -> torch.Tensor:
        """Allocate zeros, (num_envs, size), that checkpoints keep under `name`."""
        if f"env/{name}" in self.sim.batch.fields:
            raise ValueError(f"The environment already has a buffer named '{name}'.")
        return self.sim.batch.field(f"env/{name}", np.zeros(size)).torch()

    def tensor(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def get_observations(self) -> TensorDict:
        """In new tensors, which a learner may keep."""
        return TensorDict({group: values.T.clone().T for group, values in self.observations.items()}, [self.num_envs])

    def step(self, actions: torch.Tensor) -> tuple[TensorDict, torch.Tensor, torch.Tensor, dict]:
        outcome = self.tick(actions)
        self.account(outcome.figures, ticks=1)
        return self.get_observations(), outcome.reward, outcome.done, {"time_outs": outcome.timed_out}

    def tick(self, actions: torch.Tensor) -> Outcome:
        """All of a step that concerns single environments. `env.fused` compiles this same code into kernels."""
        # Clamps in the kernels would hide a NaN, so it is looked for here.
        suspect = actions.sum(dim=1)
        if self.task.feedforward is not None:
            actions = actions + self.task.feedforward
        self.previous_action.copy_(self.action)
        self._command.copy_(self.chain.targets(actions.nan_to_num().clamp_(*self.action_bounds)))
        self.sim.step()
        self.state.update()
        measures = self.task.measure()

        fallen = self._ended(time_out=False)
        terms = torch.stack([term() for term in self._reward_terms])
        weights, raised = self._weights()
        total = (weights @ terms).clamp(min=0) if self.config.floor_rewards else weights @ terms
        if self.weight_factors:
            total = total + raised @ terms - self.raised_mean
        earned = total * self.dt - fallen * (self.config.fall_penalty * self.sim.difficulty)

        r = self._readings
        for values in (self.state.qpos, self.state.qvel, r.gyro_b, r.gravity_b, r.joint_pos, r.joint_vel, r.voltage):
            suspect = suspect + values.sum(dim=1)
        faulty = ~((suspect + earned).abs() < SANE)
        self._faults += faulty
        earned, terms = torch.where(faulty, 0.0, earned), torch.where(faulty, 0.0, terms)

        self._episode_length += 1
        terminated = fallen | faulty
        done = terminated | (self.episode_length_buf >= self.max_episode_length) | self._ended(time_out=True)
        means = terms.mean(dim=1)
        figures = {"falls_per_second": fallen.float().mean() / self.dt, "rewards": (weights + raised) * means}
        if self.weight_factors:
            figures["raised_penalties"] = (raised * means).sum()
        self.task.advance()
        ids = np.flatnonzero(done.cpu().numpy())
        if len(ids):
            self._begin_episodes(ids)
        self._observe()
        return Outcome(earned, done, done & ~terminated, {**measures, **figures})

    def _weights(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The terms' own weights, and what `weight_factors` adds to them."""
        weights = {name: term.at(self.sim.difficulty) for name, term in self._rewards.items()}
        raised = [
            weights[name] * (self.weight_factors[name] - 1) if name in self.weight_factors else 0.0 for name in weights
        ]
        return self.tensor(list(weights.values())), self.tensor(raised)

    def _begin_episodes(self, ids: np.ndarray) -> None:
        self._reset_robots(ids)
        self._reset(ids)

    def _reset_robots(self, ids: np.ndarray) -> None:
        self.sim.reset(ids, place=partial(self.task.place, ids) if self.task.has_own_starts else None)

    def _reset(self, ids: np.ndarray) -> None:
        self.episode_length_buf[ids] = 0
        self.chain.reset(ids, self.tensor(self.rng.random((len(ids), 1)) < self.sim.conditions.daemon_share))
        self.state.reset(ids)
        self.task.reset(ids)

    def _observe(self) -> None:
        self.chain.observe(self._readings, self.task.commands, self.observations["actor"])
        if self._critic_terms:
            self.observations["privileged"].copy_(torch.cat([term(self).T for term, _, _ in self._critic_terms]).T)

    def account(self, figures: Mapping[str, Any], ticks: int) -> None:
        """Take the mean `figures` of some ticks into the metrics and the curriculum."""
        self._steps_summed += ticks
        for name, value in figures.items():
            # Not in place: a runner's inference mode may have made it.
            self._sums[name] = self._sums[name] + self.tensor(value) * ticks
        if self.weight_factors:
            kept = (1 - PROGRESS_SMOOTHING) ** ticks
            self.raised_mean = kept * self.raised_mean + (1 - kept) * float(figures["raised_penalties"])
        self._follow_curriculum(float(figures["progress"]), ticks)

    def _follow_curriculum(self, progress: float, ticks: int) -> None:
        curriculum = self.config.curriculum
        for _ in range(ticks):
            if np.isfinite(progress):
                self.progress += (progress - self.progress) * PROGRESS_SMOOTHING
            if self.progress >= curriculum.threshold:
                self.sim.difficulty = min(1.0, self.sim.difficulty + self.num_envs / curriculum.steps)

    def begin_afresh(self) -> None:
        """Put the curriculum and the metrics back to their start. The episodes go on."""
        self.progress = self.sim.difficulty = 0.0
        self.task.restart_curriculum()
        self._sums.clear()
        self._steps_summed = 0

    def take_metrics(self) -> dict[str, float]:
        """Means per step and environment since the last call, at any episode length. Rewards are per second."""
        means = {name: total / self._steps_summed for name, total in self._sums.items()}
        self._sums.clear()
        self._steps_summed = 0
        return {
            **{
                f"reward/{name}": value
                for name, value in zip(self._rewards, means.pop("rewards").tolist(), strict=True)
            },
            **{f"task/{name}": float(value) for name, value in means.items()},
            **{f"weight_factor/{name}": factor for name, factor in self.weight_factors.items()},
            "task/difficulty": self.sim.difficulty,
            "health/faults": self.faults,
            "health/unsolved_steps": float(np.nansum(self.sim.arrays.unsolved.numpy())),
            "health/dropped_contact_steps": float(np.nansum(self.sim.arrays.dropped.numpy())),
        }

    def state_dict(self) -> dict[str, Any]:
        """Everything that later steps depend on. The buffers are among the simulation's fields."""
        raised = {"weight_factors": dict(self.weight_factors), "raised_mean": self.raised_mean}
        return {"sim": self.sim.state_dict(), "rng": self.rng.bit_generator.state, "progress": self.progress, **raised}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.sim.load_state_dict(state["sim"])
        self.rng.bit_generator.state, self.progress = state["rng"], state["progress"]
        self.weight_factors |= state.get("weight_factors", {})
        self.raised_mean = state.get("raised_mean", 0.0)
