"""What holds for every task, and each one's own mechanism."""

import numpy as np
import pytest
import torch
from training_cases import environment

from sim2real.registry import REWARDS
from sim2real.robot.terrain import TILE
from sim2real.tasks.ground_pick.grip import RELEASE_PHASE, grip

TASKS = (
    "velocity_rough",
    "velstand",
    "sitstand",
    "ground_pick",
    "ball_kick",
    "roulade",
    "rollers",
    "imitate task.clip=curtsy",
)
TWIST, EVERYONE = slice(48, 51), np.arange(16)


def still(env):
    return env.step(torch.zeros(16, 14))


@pytest.mark.parametrize("task", TASKS)
def test_it_has_the_61_inputs_never_pays_a_penalty_and_resumes_exactly(task):
    env, other = (environment(*f"task={task}".split(), changes={"task.episode_s": 0.6}) for _ in range(2))
    actions = torch.randn(60, 16, 14, generator=torch.Generator().manual_seed(0))
    penalties = {name: term for name, term in env.config.rewards.items() if term and term.weight < 0}
    assert penalties and all(term.at(0.0) <= 0 for term in penalties.values())
    for action in actions[:40]:
        assert env.step(action)[0]["actor"].shape == (16, 61)
        for name, term in penalties.items():
            assert (REWARDS[name](env, **term.model_extra) >= 0).all(), name
    other.load_state_dict(env.state_dict())
    for action in actions[40:]:
        (ours, earned, *_), (theirs, also, *_) = env.step(action), other.step(action)
        assert (ours == theirs).all() and torch.equal(earned, also)
    assert env.faults == 0


def test_robots_move_between_the_terrains_levels_by_how_their_episode_went():
    env = environment("task=velocity_rough")
    assert not env.task.level.any()
    env.task.level[:] = 1
    # The distance asked for and missed, and whether it fell: good, middling, slow and fallen.
    env.task._record[:] = torch.tensor([(2, 0.2, 0), (2, 1.2, 0), (2, 1.8, 0), (2, 0.2, 1)]).repeat(4, 1)
    env._reset_robots(EVERYONE)
    assert env.task.level.tolist() == [2, 1, 0, 0] * 4
    assert torch.equal(env.state.qpos[:, 0] // TILE, env.task.level)
    np.testing.assert_allclose(env.state.height, env.state.home_height + 0.015, atol=0.025)


def test_a_robot_that_stays_down_is_cut_short_and_has_not_failed():
    env = environment("task=velstand", changes={"task.down_share": 1.0, "task.tumbled_share": 0.0})
    env.episode_length_buf.zero_()
    assert (env.state.gravity_b[:, 0].abs() > 0.5).sum() > 10
    ends = [still(env)[2:] for _ in range(205)]
    assert not any(done.any() for done, _ in ends[:198])
    assert sum(done.sum() for done, _ in ends) == sum(extras["time_outs"].sum() for _, extras in ends) == 16


def test_the_posture_flag_is_the_twists_first_value():
    twist = still(environment("task=sitstand"))[0]["actor"][:, TWIST]
    assert set(map(tuple, twist.tolist())) == {(0, 0, 0), (1, 0, 0)}


def test_the_phase_goes_once_round_the_circle_in_a_period():
    env = environment("task=ground_pick", changes={"task.midway_share": 0.0})
    env.episode_length_buf.zero_()
    for tick in range(1, 6):
        angle = 2 * np.pi * tick * 0.02 / 4.0
        np.testing.assert_allclose(still(env)[0]["actor"][0, 48:], [np.cos(angle), np.sin(angle), *[0] * 11], atol=1e-5)


def test_the_beak_takes_its_load_only_at_the_floor_and_lets_go_only_late_and_standing():
    payload, mass = environment("task=ground_pick").task.payload, np.full(16, 0.02)
    low, late, standing, holding = (np.arange(16) // 2**k % 2 == 1 for k in range(4))
    payload.hold(EVERYONE, mass * holding)
    grip(payload, mass, RELEASE_PHASE + np.where(late, 0.01, -0.01), low, standing)
    assert np.flatnonzero(payload.mass.numpy()).tolist() == [1, 5, 8, 9, 10, 11, 12, 13]


def test_the_ball_lies_before_the_right_foot_and_only_the_critic_sees_it():
    env = environment("task=ball_kick")
    assert env.sim.engine_name == "aba"
    offset = env.task.turned(env.task.ball_pos_w - env.state.qpos[:, :2])
    np.testing.assert_allclose(offset, np.tile((0.09, -0.042), (16, 1)), atol=0.0181)
    env._observe()
    before = env.get_observations()
    env.task.ball_pos_w += 0.05
    env._observe()
    after = env.get_observations()
    assert torch.equal(before["actor"], after["actor"]) and not torch.equal(before["privileged"], after["privileged"])
