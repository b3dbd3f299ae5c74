"""One learner on one environment: PPO iterations, and the state that resumes them exactly."""

import copy
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sim2real import __version__
from sim2real.compute.batch import available_cores
from sim2real.env import Environment
from sim2real.env.config import in_use
from sim2real.errors import InputError
from sim2real.evaluate import Bench
from sim2real.evaluate.body import body_of
from sim2real.hub import is_on_hub
from sim2real.interface.body import Body
from sim2real.interface.metadata import read_metadata, write_metadata
from sim2real.interface.record import RECORD_VERSION
from sim2real.learn.calibration import calibrate
from sim2real.learn.config import TrainConfig
from sim2real.learn.ppo.lstm import LstmConfig, RecurrentPPO
from sim2real.learn.ppo.mlp import ThreadedPPO
from sim2real.learn.warm_start import adopt, fit_critic, load_source
from sim2real.registry import CRITIC_INPUTS, OBSERVATIONS, REWARDS, SCORECARDS, TASKS, TERMINATIONS, needs_plugin
from sim2real.robot import Robot

TERMS = {"observations": OBSERVATIONS, "rewards": REWARDS, "terminations": TERMINATIONS, "critic_inputs": CRITIC_INPUTS}


class Trainer:
    def __init__(self, config: TrainConfig, robot: Robot) -> None:
        self.config = c = config
        torch.set_num_threads(1)  # The physics and the learner have threads of their own.
        torch.manual_seed(c.seed)
        self.env = Environment(c.simulation(robot), c.task, c.seed)
        self.threads = c.physics.threads or available_cores()
        self.ppo = self._learner(self.threads)
        self.processes = 1  # that train these networks together
        self.steps = 0  # of all environments together
        self.command_map: dict[str, torch.Tensor] = {}  # from the latest calibration

    def _learner(self, threads: int) -> RecurrentPPO | ThreadedPPO:
        algorithm = self.config.algorithm
        if isinstance(algorithm, LstmConfig):
            return RecurrentPPO(self.env, algorithm)
        return ThreadedPPO(self.env, algorithm, threads)

    def warm_start(self) -> str:
        """Begin from the policy that `init_from` names. Return how, in words."""
        assert self.config.init_from and isinstance(self.ppo, ThreadedPPO)
        how = adopt(self.ppo, self.env, load_source(self.config.init_from, self.env.sim.robot, self.config.task))
        self._share_networks()
        fit_critic(self.ppo, self.env, self.config.algorithm)
        self.ppo.begin_gently()
        return how

    def _share_networks(self) -> None:
        """With the other processes, if there are any."""

    def set_weight_factors(self, factors: Mapping[str, float]) -> None:
        self.env.weight_factors |= factors

    def calibrate(self, bench: Bench) -> None:
        """Calibrate the commands on the robots of `bench`, if the task has trials for that."""
        if trials := self.env.task.calibration():
            self.command_map = calibrate(self.networks(), bench, trials, self.env.actor_inputs)

    def iterate(self) -> dict[str, float]:
        """Collect one rollout and learn from it. Return its metrics."""
        env, ppo = self.env, self.ppo
        ppo.collect()
        self.steps += self.config.algorithm.num_steps_per_env * env.num_envs * self.processes
        ppo.desired_kl = self.config.algorithm.desired_kl_at(self.steps)
        losses, stats = ppo.update()
        return env.take_metrics() | {f"ppo/{name}": value for name, value in (losses | stats).items()}

    def networks(self) -> dict[str, Any]:
        """A checkpoint that can be exported but not resumed."""
        return {
            "steps": self.steps,
            "learner": copy.deepcopy(self.ppo.save()),
            "action_clip": self.config.task.action_clip,
            "rests_when_down": self.config.task.rests_when_down(),
            **(
                {"script": {k: torch.tensor(v) for k, v in vars(script).items()}}
                if (script := self.env.task.script)
                else {}
            ),
            **({"command_map": self.command_map} if self.command_map else {}),
            "metadata": write_metadata(self.env.interface, self._provenance()) | self._body.metadata(),
        }

    @cached_property
    def _body(self) -> Body:
        return body_of(self.env.sim.robot, self.config.actuator)

    def state_dict(self) -> dict[str, Any]:
        """A checkpoint from which training goes on as if it had never stopped."""
        state = self.networks() | {"env": self.env.state_dict(), "torch_rng": torch.get_rng_state()}
        if self.env.device != "cpu":
            state["cuda_rng"] = torch.cuda.get_rng_state(self.env.device)
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if (processes := 1 + len(state.get("peers", ()))) != self.processes:
            raise InputError(f"The run was trained by {processes} processes, not {self.processes}. Start as many.")
        self._check_plugins(read_metadata(state["metadata"], "the run's checkpoint")[1].get("plugins", {}))
        self.ppo.load(state["learner"])
        self.env.load_state_dict(state["env"])
        torch.set_rng_state(state["torch_rng"])
        if "cuda_rng" in state and self.env.device != "cpu":
            torch.cuda.set_rng_state(state["cuda_rng"], self.env.device)
        self.steps, self.command_map = state["steps"], state.get("command_map", {})

    def _plugins(self) -> dict[str, Any]:
        """The users' files that the task, its scorecard and each kind of its terms came from."""
        task = self.config.task
        whole = {"task": TASKS.plugin_of(task.name), "scorecard": SCORECARDS.plugin_of(task.name)}
        return in_use(whole) | {
            group: in_use({name: registry.plugin_of(name) for name in in_use(getattr(task, group))})
            for group, registry in TERMS.items()
        }

    def _check_plugins(self, trained_with: Mapping[str, Any]) -> None:
        """Without its plug-in, a run would go on with any built-in entry of the same name."""
        loaded = self._plugins()
        for what in ("task", "scorecard"):
            if what in trained_with and what not in loaded:
                raise needs_plugin("this run", f"{what} '{self.config.task.name}'", trained_with[what])
        for group, registry in TERMS.items():
            for name in trained_with.get(group, {}).keys() - loaded[group].keys():
                raise needs_plugin("this run", f"{registry.kind} '{name}'", trained_with[group][name])

    def _provenance(self) -> dict[str, Any]:
        """What the policy was trained on. A policy is shared, so no local path goes into it."""
        config, task, difficulty = self.config.plain(), self.config.task, self.env.sim.difficulty
        robot = self.env.sim.robot.config
        profile = self.config.robot.model_copy(update={"scale": robot.scale, "daemon": robot.daemon}).portable()
        ends = np.array([self.env.actor_inputs.low, self.env.actor_inputs.high])
        source = self.config.init_from
        limits = {name: ends[:, part] for name, part in self.env.interface.layout.slices.items()}
        return {
            "format_version": RECORD_VERSION,
            "task": task.name,
            **({"title": task.title()} if task.title() != task.name else {}),
            "task_settings": config["task"],
            "plugins": self._plugins(),
            "robot": profile.plain(),
            **({"held": held} if (held := self.env.sim.robot.held) else {}),
            "command_limits": {name: each.tolist() for name, each in limits.items() if np.isfinite(each).all()},
            "difficulty": difficulty,
            "randomization": self.config.randomization.reached(difficulty).plain(),
            **{key: config[key] for key in ("actuator", "real_actuator", "algorithm", "seed", "num_envs")},
            "init_from": source if not source or is_on_hub(source) else Path(source).name,
            "engine": self.env.sim.engine_name,
            "steps": self.steps,
            "version": __version__,
        }
