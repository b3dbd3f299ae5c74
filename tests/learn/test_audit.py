"""The audit against closed forms, and on rewards that are bad on purpose."""

import json

import numpy as np
import pytest
import torch
from foreign_policies import JOINTS, foreign_policy, mjlab_metadata
from made_policies import linear_policy
from training_cases import SMALL, config, environment, refusal, simulation

from sim2real.cli import main
from sim2real.env import reward
from sim2real.errors import InputError
from sim2real.learn.audit.behaviours import Following, Lying, Standing
from sim2real.learn.audit.findings import audit
from sim2real.learn.audit.returns import Rehearsal, discounted_value, earnings
from sim2real.runtime import Policy
from sim2real.tasks.velocity.task import VelocityTask

DT, GAMMA = 0.02, 0.97
FOREVER = DT / (1 - GAMMA)  # the return of 1 per second


@reward
def planted_wage(env):
    return torch.ones(env.num_envs)


@reward
def planted_lowness(env):
    return (env.state.height < 0.8 * env.state.home_height).float()


@reward
def planted_nan(env):
    return env.state.height.neg().sqrt()


def audited(rewards, policy=None, seconds=0.4, **changes):
    changes = {"task.rewards": rewards, "task.episode_s": seconds, "algorithm.gamma": GAMMA} | changes
    return audit(config(changes=changes), policy)


def kinds(result):
    return {(warning["kind"], warning["difficulty"]) for warning in result["warnings"]}


def test_the_return_stops_at_a_fall_and_goes_on_past_a_time_out():
    ones, never = np.ones((12, 3)), np.zeros((12, 3), bool)
    every_fourth = never | (np.arange(12) % 4 == 3)[:, None]
    assert discounted_value(ones, never, never, 0.9) == pytest.approx(10)
    assert discounted_value(ones, never, every_fourth, 0.9) == pytest.approx(10)
    until_the_fall = np.mean([1, 1.9, 2.71, 3.439])
    assert discounted_value(ones, every_fourth, never, 0.9) == pytest.approx(until_the_fall)
    penalty = 5 * np.mean(0.9 ** np.arange(4))
    assert discounted_value(ones - 5 * every_fourth, every_fourth, never, 0.9) == pytest.approx(
        until_the_fall - penalty
    )


def test_a_wage_earns_its_closed_form_at_both_difficulties():
    hasty = {"threshold": 0.0, "steps": 1}  # It would be at difficulty 1 after one step.
    wage = {"planted_wage": {"weight": 3.0, "easy_weight": 2.0}, "upright": None}
    result = audited(wage, **{"task.curriculum": hasty, "task.fall_penalty": 7.0})
    for level, weight, penalty in zip(result["levels"], (2.0, 3.0), (0.0, 7.0), strict=True):
        assert (level["weights"], level["fall_penalty"]) == ({"planted_wage": weight}, penalty)
        for each in level["behaviours"].values():
            assert each["terms"] == {"planted_wage": pytest.approx(weight)}
            assert each["reward"] == pytest.approx(weight, rel=1e-4) and each["floored_share"] == 0
        standing, lying = level["behaviours"]["standing"], level["behaviours"]["lying"]
        assert standing["value"] == pytest.approx(weight * FOREVER, rel=1e-4)
        assert lying["value"] == pytest.approx(weight * DT - penalty, rel=1e-4)
        assert lying["falls_per_second"] == pytest.approx(1 / DT)
    assert kinds(result) == {("standing_wins", 0), ("standing_wins", 1)}


def test_paying_for_lying_wins_only_where_a_fall_does_not_end_the_episode(monkeypatch):
    rewards = {"planted_wage": {"weight": 1.0}, "planted_lowness": {"weight": 2.0}}
    assert not kinds(audited(rewards))
    monkeypatch.setattr(VelocityTask, "fallen", lambda task: torch.zeros(task.env.num_envs, dtype=torch.bool))
    result = audited(rewards)
    assert kinds(result) == {("lying_wins", 0), ("lying_wins", 1)}
    assert "'planted_lowness'" in result["warnings"][0]["message"]
    assert result["levels"][1]["behaviours"]["lying"]["value"] == pytest.approx(3 * FOREVER, rel=0.05)


def test_a_penalty_that_sinks_exploration_to_the_floor_is_named():
    rewards = {"planted_wage": {"weight": 1.0}, "planted_lowness": {"weight": 1.0}, "action_rate": {"weight": -2.0}}
    result = audited(rewards, **{"algorithm.init_std": 0.5, "algorithm.init_head_std": 0.1}, seconds=1.0)
    flailing = result["levels"][0]["behaviours"]["flailing"]
    assert flailing["terms"]["action_rate"] == pytest.approx(-2 * 2 * (10 * 0.5**2 + 4 * 0.1**2), rel=0.1)
    assert flailing["reward"] < 0.01
    assert kinds(result) == {("floor_hides_slope", 0)} and "'action_rate'" in result["warnings"][0]["message"]


def test_the_walker_gains_nothing_from_a_reward_for_standing_upright():
    result = audited({"upright": {"weight": 1.0, "width": 0.3}}, Policy.load("velocity"))
    assert kinds(result) == {("policy_gains_nothing", 0), ("policy_gains_nothing", 1)}
    assert result["warnings"][0]["message"].startswith("Standing")


def test_standing_stays_up_and_lying_rests_on_the_floor(monkeypatch):
    chosen = config(changes={"task.episode_s": 4.0})
    env = Rehearsal(simulation(chosen), chosen.task)
    standing = earnings(env, Standing(env), 190, GAMMA)
    assert standing.falls_per_second == 0 and standing.terms["upright"] > 0.95
    assert env.state.foot_contact.mean() > 0.9

    monkeypatch.setattr(VelocityTask, "fallen", lambda task: torch.zeros(task.env.num_envs, dtype=torch.bool))
    earnings(env, Lying(env), 3, GAMMA)
    assert env.state.gravity_b[:, :2].round().unique(dim=0).tolist() == [[-1, 0], [0, -1], [0, 1], [1, 0]]
    assert (env.state.touch.sum(dim=1) > 0).all() and env.state.qvel[:, :3].abs().max() < 0.5


def test_an_lstm_remembers_until_its_episode_ends():
    env = environment()
    following = Following(env, Policy(foreign_policy(memory="lstm")[1], "lstm"))
    obs, fresh = env.get_observations()["actor"], np.arange(env.num_envs) < 8
    first = following.act(obs, np.ones(env.num_envs, bool))
    assert ((following.act(obs, fresh) == first).all(dim=1).numpy() == fresh).all()


def test_the_shipped_walker_and_its_reward_pass(capsys):
    assert main(["audit", *SMALL, "task.episode_s=2", "--policy", "velocity", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["format_version"], result["robots"], result["seconds"]) == (1, 16, 2)
    for level in result["levels"]:
        values = {name: each["value"] for name, each in level["behaviours"].items()}
        assert sorted(values, key=values.get) == ["lying", "flailing", "standing", "policy"]


def test_a_term_that_is_not_finite_is_a_warning(capsys):
    assert main(["audit", *SMALL, "task.episode_s=0.2", "+task.rewards.planted_nan={weight: 1}"]) == 1
    printed = capsys.readouterr().out
    assert "not finite" in printed and "nan" not in printed.replace("planted_nan", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["seed=1,2"], "Give one"),
        (["resume=true"], "--policy RUN"),
        (["--policy", "nothing"], "no policy 'nothing'"),
    ],
)
def test_bad_input_gets_one_line(capsys, arguments, message):
    assert message in refusal(capsys, "audit", *arguments)


def test_what_cannot_be_audited_is_refused():
    other = linear_policy(np.zeros((61, 14)), metadata=mjlab_metadata(joint_names=",".join(["tail", *JOINTS[1:]])))
    with pytest.raises(InputError, match="only the policy has tail; only the robot has left_hip_yaw"):
        audit(config(), Policy(other, "other"))
    with pytest.raises(InputError, match="no finite return"):
        audit(config(changes={"algorithm.gamma": 1.0}))
