"""The velocity task's commands and rewards, on made motion."""

import numpy as np
import pytest
import torch
from engine_cases import EVERYONE
from scipy.spatial.transform import Rotation
from training_cases import config, environment

SHARES = ("stand", "turn", "straight", "sideways", "head")


def asked_for(twist, **changes):
    """An environment whose every command is `twist`."""
    commands = {f"{name}_share": 0.0 for name in SHARES}
    commands |= {f"{axis}_range": [value] * 2 for axis, value in zip(("vx", "vy", "yaw_rate"), twist, strict=True)}
    changes = {f"task.commands.{key}": value for key, value in commands.items()} | {
        f"task.{key}": value for key, value in changes.items()
    }
    return environment("randomization=none", changes=changes)


def earned(env, twist, lift=0.0, ticks=150, action_size=0.0):
    """The mean reward once it has settled, for an upright robot that moves at `twist` and steps `lift` [m] high."""
    sim, rewards = env.sim, []
    sim.step = lambda: None
    for k in range(ticks):
        swinging, phase = k // 8 % 2, (k % 8 + 0.5) / 8
        down, height = np.ones(2), np.zeros(2)
        down[swinging], height[swinging] = not lift, lift * np.sin(np.pi * phase)
        sim.sensors.true_twist.write(EVERYONE, twist)
        sim.arrays.touch.numpy()[:, sim.robot.foot_bodies] = 3.6 * down
        env.state.site_pos_w[:, sim.robot.foot_sites] = env.tensor(np.column_stack([(0, 0), (0.04, -0.04), height]))
        rewards.append(env.step(torch.full((16, 14), action_size * np.sin(np.pi * k / 8)))[1].mean())
    return float(np.mean(rewards[ticks // 2 :]))


@pytest.mark.parametrize("speed", [0.1, 0.3])
def test_walking_out_earns_marching_and_standing(speed):
    """The walker is a tenth too slow, and alone pays for moving its joints."""
    env = asked_for((speed, 0, 0), episode_s=1e6)
    walking = earned(env, (0.9 * speed, 0, 0), 0.012, action_size=0.3)
    assert walking > 1.3 * max(earned(env, (0, 0, 0), 0.012), earned(env, (0, 0, 0)))


def test_standing_out_earns_marching_when_asked_to_stand():
    env = asked_for((0, 0, 0), episode_s=1e6)
    assert earned(env, (0, 0, 0)) > 1.2 * earned(env, (0, 0, 0), 0.012)


def logged_errors(env):
    metrics = env.take_metrics()
    return [metrics[f"task/error_{axis}"] for axis in ("vx", "vy", "yaw_rate")]


@pytest.mark.parametrize("episode_s", [0.1, 1.0, 10.0])
def test_a_standers_constant_error_is_logged_as_it_is_at_any_episode_length(episode_s):
    env = asked_for((0.1, -0.05, 0.4), episode_s=episode_s)
    earned(env, (0, 0, 0), ticks=60)
    np.testing.assert_allclose(logged_errors(env), [0.1, 0.05, 0.4], rtol=1e-4)


def test_a_walkers_constant_error_is_logged_by_axis():
    env = asked_for((0.3, 0.0, 0.5), episode_s=1e6)
    for _ in range(3):  # The first two let the moving average settle.
        earned(env, (0.2, 0.03, 0.5), 0.012, ticks=100)
        errors = logged_errors(env)
    np.testing.assert_allclose(errors, [0.1, 0.03, 0.0], atol=1e-4)


def test_sampled_commands_have_the_configured_shares_and_go_both_ways():
    commands = config().task.commands
    twist, head = commands.draw(100_000, np.full(4, 0.3), np.random.default_rng(0))
    kinds = {"stand": (0, 0, 0), "turn": (0, 0, 1), "straight": (1, 0, 0), "sideways": (0, 1, 0)}
    shares = {name: ((twist != 0) == axes).all(axis=1).mean() for name, axes in kinds.items()}
    for name, share in (shares | {"head": head.any(axis=1).mean()}).items():
        assert share == pytest.approx(getattr(commands, f"{name}_share"), abs=0.005), name
    np.testing.assert_allclose([twist.min(axis=0), twist.max(axis=0)], commands.twist_limits(), atol=1e-3)
    np.testing.assert_allclose(np.sign(twist[:, 1:]).mean(axis=0), 0, atol=0.01)


def test_difficulty_brings_in_the_fall_penalty_and_the_hard_weights():
    def reward(difficulty, fallen):
        env.sim.difficulty, env.task.fallen = difficulty, lambda: torch.full((16,), fallen)
        return earned(env, (0, 0, 0), ticks=2)

    terms = {"upright": {"weight": 5.0, "easy_weight": 1.0, "width": 0.2}}
    env = asked_for((0, 0, 0), rewards=terms, fall_penalty=10.0, curriculum={"threshold": 1.0, "steps": 10**12})
    np.testing.assert_allclose([reward(d, False) for d in (0, 0.5, 1)], [0.02, 0.06, 0.1], rtol=1e-3)
    np.testing.assert_allclose([reward(d, True) for d in (0, 0.5, 1)], [0.02, -4.94, -9.9], rtol=1e-3)


def test_the_whole_gamepad_is_drawn_and_a_body_command_comes_with_standing():
    env = environment("experiment=polish")
    commands, rng = env.task.config.commands, np.random.default_rng(0)
    twist, head = commands.draw(100_000, commands.head_ranges(env.sim.robot), rng)
    assert (twist.max(axis=0) >= (0.3, 0.3, 1.5)).all() and (twist.min(axis=0) <= (-0.3, -0.3, -1.5)).all()
    low, high = np.array([env.sim.robot.ranges[name] for name in env.sim.robot.config.head_joints]).T
    pose = env.sim.robot.home[env.sim.robot.head_slots] + head
    assert ((low < pose) & (pose < high)).all() and np.abs(head).max() > 1.2
    body, standing = commands.draw_body(twist, rng).any(axis=1), ~twist.any(axis=1)
    assert body[standing].mean() == pytest.approx(commands.body_share, abs=0.01) and body[~standing].mean() < 0.05


def test_a_trunk_at_the_commanded_height_roll_and_pitch_has_no_error():
    env, asked = environment("experiment=polish", "randomization=none"), (0, 0, -0.02, 0.15, -0.1, 0)
    env.task.commands["body_command"][:], env.task.moving = torch.tensor(asked), torch.arange(16) // 8.0
    env.state.gravity_b[:] = env.tensor(Rotation.from_euler("xyz", asked[3:]).inv().apply((0, 0, -1)))
    env.state.height[:] = env.state.home_height - 0.02
    standing, walking = env.task.body_error().abs().chunk(2)
    assert standing.max() < 1e-6 and walking[:, 0].max() == 0 and walking[:, 1:].min() > 0.09


def test_a_share_of_head_commands_has_every_joint_at_an_end():
    commands, limits = environment("experiment=polish").config.commands, np.array([0.5, 0.9, 1.4, 0.3])
    head = commands.draw(20_000, limits, np.random.default_rng(0))[1]
    at_ends = head[(abs(head) == limits).all(axis=1)]
    assert len(at_ends) / head.any(axis=1).sum() == pytest.approx(commands.head_rim_share, abs=0.02)
    assert len(np.unique(at_ends, axis=0)) == 16
