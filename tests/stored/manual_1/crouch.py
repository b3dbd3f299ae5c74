import numpy as np
from pydantic import PositiveFloat

from sim2real.env import Task, TaskConfig, reward
from sim2real.evaluate.scorecard import Check
from sim2real.interface import Role
from sim2real.registry import SCORECARDS, TASKS
from sim2real.tasks import terms  # noqa: F401  (registers the shared reward terms and critic inputs)

Z = 2  # body_command is x, y, z, roll, pitch and yaw, from the home stance
TIPPED = -0.8  # gravity's z in the trunk's frame, which is -1 when upright


class CrouchConfig(TaskConfig):
    depth: PositiveFloat  # of the deepest crouch [m]

    def role(self):
        return Role("stand")


@TASKS.named("crouch")
class Crouch(Task):
    Config = CrouchConfig

    def __init__(self, env, config):
        super().__init__(env, config)
        self.body = env.buffer("body_command", 6)  # Checkpoints keep a buffer.
        self.commands = {"body_command": self.body}
        self.command_limits = {"body_command": ([0, 0, -config.depth, 0, 0, 0], 0)}

    def reset(self, ids):
        self.body[ids, Z] = self.env.tensor(self.env.rng.uniform(-self.config.depth, 0, len(ids)))

    def measure(self):
        state = self.env.state
        self.error = (state.height - state.home_height - self.body[:, Z]).abs()
        return {"error": self.error.mean(), "progress": 1 - self.error.mean() / (self.config.depth / 2)}

    def fallen(self):
        return (self.env.state.gravity_b[:, 2] > TIPPED) | (self.env.state.body_force > 0)

    def advance(self):
        self.reset(np.flatnonzero(self.env.rng.random(self.env.num_envs) < 0.01))  # a new command about every 2 s


@reward
def height_tracking(env, width: PositiveFloat):
    return (-env.task.error / width).exp()


@SCORECARDS.named("crouch")
def scorecard(bench, policy, brief):
    body = np.zeros((12, 6))  # a row for each trial
    body[:, Z] = np.tile([0.0, -0.01, -0.02], 4)
    trace = bench.run(policy, lambda t: {"body_command": body}, daemon=np.arange(12) >= 6, seconds=4.0)
    held = trace.height[100:].mean(axis=0) - bench.robot.home_qpos[2]  # after 2 s
    error = float(1000 * np.abs(held - body[:, Z]).mean())
    falls = int(((trace.gravity_b[..., 2] > TIPPED) | trace.body_contact).any(axis=0).sum())
    return {
        "checks": [Check("falls", falls, 0), Check("height error", error, 2.0, "mm")],
        "verdict": "falling" if falls else "standing",
        "cost": error + 10 * falls,  # The checkpoint with the lowest is kept.
        "summary": {"height_error_mm": error, "falls": falls},
    }
