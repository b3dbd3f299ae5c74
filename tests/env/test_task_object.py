"""What a task may have of its own: termination and observation terms, command blocks, and starts in motion."""

import numpy as np
import pytest
import torch
from registered import temporarily
from training_cases import config, environment, refusal, simulation

from sim2real.env import Environment, termination
from sim2real.errors import InputError
from sim2real.evaluate import Bench
from sim2real.evaluate.scorecard import as_trained
from sim2real.interface import CommandBlock, Mirror, Readings, Role, observation
from sim2real.learn.export import export_policy
from sim2real.learn.trainer import Trainer
from sim2real.registry import TASKS
from sim2real.runtime import ControlLoop, Policy
from sim2real.tasks.velocity.task import VelocityConfig, VelocityTask

STILL = torch.zeros(16, 14)


@pytest.fixture(autouse=True)
def own_registries():
    with temporarily():
        yield


def own_task(task_class, *overrides):
    TASKS.register(task_class, "own")
    return config(*overrides, changes={"task.name": "own"})


@pytest.mark.parametrize("time_out", [False, True])
def test_a_termination_term_ends_episodes_as_a_fall_or_as_a_time_out(time_out):
    @termination
    def every(env, nth: int):
        return torch.arange(env.num_envs) % nth == 0

    env = environment(changes={"task.terminations.every": {"nth": 4, "time_out": time_out}})
    env.episode_length_buf.zero_()
    _, reward, done, extras = env.step(STILL)
    assert done.nonzero().flatten().tolist() == [0, 4, 8, 12]
    assert torch.equal(extras["time_outs"], done & time_out) and torch.equal(reward < -10, done & (not time_out))


def test_a_termination_term_can_be_dropped_and_another_put_in_its_place():
    env = environment(changes={"task.terminations": {"fallen": None, "tilted": {"limit": 1.9}}})
    env.episode_length_buf.zero_()
    tilts = torch.linspace(0, 3, 16)
    env.state.qpos[:, 2:7] = torch.stack([1 + 0 * tilts, (tilts / 2).cos(), (tilts / 2).sin(), 0 * tilts, 0 * tilts]).T
    assert torch.equal(env.step(STILL)[2], tilts > 1.9)


def test_an_observation_term_and_a_command_block_reach_the_policy_in_training_and_on_the_robot(tmp_path, capsys):
    with temporarily():

        @observation(Mirror.in_place(1), centre=0.7)
        def charge(sensed, full: float):
            return sensed.voltage / full

        class Config(VelocityConfig):
            def command_blocks(self, robot):
                return [*super().command_blocks(robot), CommandBlock("goal", 2, Mirror.in_place(1, -1))]

        class Own(VelocityTask):
            def __init__(self, env, config):
                super().__init__(env, config)
                self.commands["goal"] = env.buffer("goal", 2).fill_(0.25)

        Own.Config = Config
        chosen = own_task(Own)
        task = Config.parse(chosen.task.plain() | {"observations": {"joint_vel": None, "charge": {"full": 10.0}}})
        trainer = Trainer(chosen.model_copy(update={"task": task}), chosen.checked_robot())
        env, policy = trainer.env, Policy(export_policy(trainer.networks()), "own")
        blocks = policy.interface.layout.slices
        assert policy.interface.layout.size == 61 - 14 + 1 + 2 and "joint_vel" not in blocks
        seen = env.get_observations()["actor"].numpy()
        np.testing.assert_allclose(seen[:, blocks["charge"]][:, 0], env.state.voltage / 10)
        assert (seen[:, blocks["goal"]] == 0.25).all()

        loop, home = ControlLoop(policy, [False]), np.array([policy.interface.home])
        loop.tick(
            Readings(np.zeros((1, 3)), np.array([[0, 0, -1.0]]), home, 0 * home, np.array([[8.0]])), {"goal": [1, 2]}
        )
        np.testing.assert_allclose(loop.observation[0, [blocks["charge"].start, -2, -1]], (0.8, 1, 2))
        (tmp_path / "own.onnx").write_bytes(policy.content)
    assert "The observation 'charge' of" in refusal(capsys, "eval", tmp_path / "own.onnx")


def test_episodes_and_trials_can_begin_in_motion():
    def thrown(qpos):
        qvel = np.zeros((len(qpos), 34))
        qvel[:, 0] = 0.7
        return qpos + np.eye(35)[2], qvel

    class Own(VelocityTask):
        def place(self, ids, qpos):
            return thrown(qpos)

    chosen = own_task(Own)
    assert (Environment(simulation(chosen), chosen.task).state.qvel[:, 0] == 0.7).all()
    policy = Policy.load("velocity")
    trace = Bench(as_trained(policy)).run(policy, lambda _: {}, np.zeros(2, bool), 0.02, place=thrown)
    np.testing.assert_allclose(trace.qvel[0, :, 0], 0.7, atol=0.1)


def test_a_skill_that_feeds_itself_a_command_is_refused():
    class Config(VelocityConfig):
        def role(self):
            return Role("skill", 2.0)

    chosen = own_task(type("Own", (VelocityTask,), {"Config": Config}))
    with pytest.raises(InputError, match=r"feeds 'twist', where a robot sends a skill policy only zeros"):
        Environment(simulation(chosen), chosen.task)


@pytest.mark.parametrize(
    ("task", "changes"),
    [
        ("velocity", {}),
        ("velocity_rough", {"task.terrain.kinds": ["flat"]}),
        ("velstand", {"task.down_share": 0.0}),
        ("sitstand", {"task.midway_share": 0.0, "task.seated_share": 0.0}),
        ("ground_pick", {"task.midway_share": 0.0, "task.period_s": 1.0}),
    ],
)
def test_a_task_is_as_symmetric_as_its_networks(task, changes):
    """Eight robots are the mirror images of eight others. They must see the mirror image, and earn the same."""
    alike = {"randomization.builds": [], "randomization.delay_range": None}
    env = environment(f"task={task}", "randomization=none", changes=changes | alike)
    robot = env.sim.robot

    def mirrored(values, mirror):
        return values[:8, list(mirror.source)] * torch.tensor(mirror.sign)

    qpos = np.tile(robot.home_qpos, (16, 1))
    qpos[:, :2] = 1.0
    env.sim.reset(np.arange(16), qpos)
    env.episode_length_buf.zero_()
    for values in (field.torch() for name, field in env.sim.batch.fields.items() if name.startswith("env/")):
        values[8:] = values[:8].clone()
    for block in env.config.command_blocks(robot):
        if block.name in env.task.commands:
            env.task.commands[block.name][8:] = mirrored(env.task.commands[block.name], block.mirror)
        if block.name == "twist" and hasattr(env.task, "average_command"):
            env.task.average_command[8:] = mirrored(env.task.average_command, block.mirror)
    for actions in torch.randn(6, 8, 14, generator=torch.Generator().manual_seed(0)) * 0.1:
        obs, reward, done, _ = env.step(torch.cat([actions, mirrored(actions, robot.mirror)]))
        assert not done.any()
    for group, inputs in (("actor", env.actor_inputs), ("privileged", env.privileged_inputs)):
        gap = (obs[group][8:] - mirrored(obs[group], inputs.mirror)) * torch.tensor(inputs.scale)
        assert gap.abs().median(dim=0).values.max() < 0.2, group  # The CAD masses are not quite symmetric.
    assert (reward[8:] - reward[:8]).abs().median() < 0.01 * reward.mean()
