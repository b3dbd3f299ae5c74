"""The typed config of a training run."""

from typing import Annotated, Any, Self

import pydantic

from sim2real.actuators.kinds import AnyActuator
from sim2real.compute.devices import check_device
from sim2real.env.config import AnyTask
from sim2real.errors import InputError
from sim2real.evaluate.checks import refuse_problems
from sim2real.learn.logs import LoggerConfig
from sim2real.learn.ppo.lstm import AnyAlgorithm, LstmConfig
from sim2real.physics import PhysicsConfig, Randomization, Simulation
from sim2real.physics.harness import AnyHarness
from sim2real.physics.simulation import check_setup
from sim2real.robot import Robot, RobotConfig
from sim2real.robot.sides import asymmetry
from sim2real.settings import Count, Settings, Share


class Selection(Settings):
    """How the best checkpoint is chosen, and when the run ends early."""

    every_steps: Count  # between evaluations and checkpoints
    patience: Count | None  # End after this many passes in a row without a clear gain; null never does.
    min_gain: Share  # A clear gain lowers the cost by this share.


class TrainConfig(Settings):
    """All that decides a training run, checked. docs/training.md describes the keys."""

    task: AnyTask
    robot: RobotConfig
    actuator: AnyActuator
    real_actuator: AnyActuator | None  # What policies are judged on, if training uses something simpler.
    randomization: Randomization
    physics: PhysicsConfig
    harness: AnyHarness | None = None
    algorithm: AnyAlgorithm
    selection: Selection
    logger: LoggerConfig
    device: Annotated[str, pydantic.BeforeValidator(lambda name: str(name).lower())]
    num_envs: Count
    seed: Annotated[int, pydantic.Field(ge=0, lt=1 << 63)]
    max_steps: Count  # of all environments together
    init_from: str | None = None  # a policy that the actor begins as

    @pydantic.model_validator(mode="after")
    def _batches_fit(self) -> Self:
        samples, batches = self.num_envs * self.algorithm.num_steps_per_env, self.algorithm.num_mini_batches
        remedy = "Raise num_envs or lower algorithm.num_mini_batches"
        if samples < 2 * batches:
            raise ValueError(f"{samples} samples are too few to split. {remedy}")
        if isinstance(self.algorithm, LstmConfig) and self.num_envs < batches:
            raise ValueError(
                f"an LSTM learns from whole rollouts: {self.num_envs} do not make {batches} batches. {remedy}"
            )
        if isinstance(self.algorithm, LstmConfig) and self.init_from:
            raise ValueError("an LSTM cannot start from another policy. Use algorithm=ppo, or init_from=null")
        return self

    def checked_robot(self, vetted: bool = False) -> Robot:
        """Load the robot and refuse whatever cannot run; if `vetted`, also what `sim2real check` calls a problem."""
        check_device(self.device)
        robot = Robot(self.robot, self.actuator.backlash)
        check_setup(robot, self.actuator, self.randomization)
        if vetted:
            refuse_problems(robot, self.actuator, self.randomization, self.task)
        robot = robot.among(self.task.scenery())
        (self.real_actuator or self.actuator).declare(robot.servos)
        self.task.check_fits(robot)
        self.physics.check_fits(robot.model, self.num_envs, self.device, self._learner_bytes(robot))
        if self.algorithm.symmetric and (robot.mirror is None or robot.foot_mirror is None):
            raise InputError(
                f"The robot in {self.robot.path} is not left-right symmetric: {asymmetry(robot)}. "
                "Use algorithm.symmetric=false, or leave it at auto."
            )
        for block in self.task.command_blocks(robot) if self.algorithm.symmetric else ():
            if block.mirror is None:
                raise InputError(f"The command '{block.name}' has no mirror image. Use algorithm.symmetric=false.")
        return robot

    def comparable(self) -> dict[str, Any]:
        """As plain data, without what does not bear on training: where the model lies, and how a default was spelt."""
        battery = self.robot.battery.trained_at(self.randomization.vin_range)
        robot = self.robot.model_copy(update={"battery": battery, "physics_hz": 1 / self.robot.physics_dt}).plain()
        for key in ("path", "kept_at", "digest", "servos"):
            robot.pop(key, None)
        return self.plain() | {"robot": robot, "randomization": self.randomization.on(battery).plain()}

    def simulation(self, robot: Robot, difficulty: float = 0.0) -> Simulation:
        """The robots to train on, which are `checked_robot`'s."""
        sizes = self.num_envs, self.physics, self.device, self.seed
        return Simulation(robot, self.actuator, self.randomization, *sizes, difficulty, self.harness)

    def _learner_bytes(self, robot: Robot) -> int:
        """For each environment: its rollout, the shuffled copy, and its share of a mini-batch's activations."""
        a, joints = self.algorithm, len(robot.joints)
        inputs = self.task.interface(robot).layout.size
        stored = 2 * (2 * inputs + 3 * joints + 48) + 6 * getattr(a, "lstm_hidden", 0)
        active = 3 * sum(a.actor_hidden + a.critic_hidden) / a.num_mini_batches
        return round(4 * (a.num_steps_per_env * (stored + active) + 2 * sum(a.actor_hidden + a.critic_hidden)))
