"""The Gymnasium vector environment, against Gymnasium's own wrappers and against our own environment."""

import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode
from training_cases import SMALL, config

import sim2real
from sim2real.errors import InputError

ACTIONS = np.random.default_rng(0).normal(0, 0.7, (60, 16, 14)).clip(-3, 3).astype(np.float32)


def make(**changes):
    return sim2real.make_gym_env(config(changes={"task.episode_s": 0.6} | changes))


def test_it_has_gymnasiums_spaces_types_and_reset_mode():
    envs = sim2real.make_gym_env(SMALL)
    assert isinstance(envs, gymnasium.vector.VectorEnv) and envs.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
    obs, info = envs.reset(seed=1)
    assert obs in envs.observation_space and obs[0] in envs.single_observation_space and info["_privileged"].all()
    obs, reward, terminated, truncated, _ = envs.step(envs.action_space.sample())
    assert obs in envs.observation_space
    assert [(v.shape, v.dtype) for v in (reward, terminated, truncated)] == [((16,), float), *[((16,), bool)] * 2]
    with pytest.raises(InputError, match=r"Give them as \(16, 14\)"):
        envs.step(np.zeros(14))
    with pytest.raises(InputError, match="reset_mask"):
        envs.reset(options={"mask": 1})


def test_a_seed_repeats_all_that_follows_and_no_seed_goes_on():
    def played(envs, seed):
        return np.stack([envs.reset(seed=seed)[0], *(envs.step(action)[0] for action in ACTIONS)])

    envs = make()
    first = played(envs, 5)
    assert not np.array_equal(played(envs, None)[0], first[0]) and not np.array_equal(played(envs, 6)[0], first[0])
    np.testing.assert_array_equal(played(envs, 5), first)
    np.testing.assert_array_equal(played(make(seed=9), 5), first)


def test_episodes_last_their_whole_time_and_end_on_their_own_last_observation():
    envs, endless = make(), make(**{"task.episode_s": 100.0})
    for each in (envs, endless):
        each.reset(seed=2)
    for tick in range(30):
        (obs, _, terminated, truncated, info), (going_on, *_) = (each.step(0 * ACTIONS[0]) for each in (envs, endless))
        assert not terminated.any() or tick > 20
        assert truncated.any() == (tick == 29) and not (terminated & truncated).any()
    assert truncated.sum() > 8 and np.array_equal(info["_final_obs"], terminated | truncated)
    np.testing.assert_array_equal(np.stack(info["final_obs"][truncated]), going_on[truncated])
    assert np.abs(obs[truncated, 6:20]).max() < 0.02 < np.abs(going_on[truncated, 6:20]).max()


def test_it_steps_as_the_environment_that_training_has():
    chosen = config(changes={"task.episode_s": 0.6})
    envs, ours, ends = sim2real.make_gym_env(chosen), sim2real.make_env(chosen), 0
    for action in ACTIONS:
        obs, reward, terminated, truncated, info = envs.step(action)
        our_obs, our_reward, done, extras = ours.step(torch.tensor(action))
        for got, wanted in zip(
            (obs, info["privileged"], reward, terminated | truncated, truncated),
            (our_obs["actor"], our_obs["privileged"], our_reward, done, extras["time_outs"]),
            strict=True,
        ):
            np.testing.assert_array_equal(got, wanted)
        ends += terminated.sum()
    assert ends > 0


def test_a_mask_resets_only_those_robots():
    envs, untouched, mask = make(), make(), np.arange(16) < 4
    for each in (envs, untouched):
        each.reset(seed=3)
        before = [each.step(action)[0] for action in 0.2 * ACTIONS[:5]][-1]
    after, _ = envs.reset(options={"reset_mask": mask})
    assert np.array_equal(after[~mask], before[~mask]) and not after[mask, 34:48].any()
    np.testing.assert_array_equal(*(each.step(ACTIONS[5])[0][~mask] for each in (envs, untouched)))


def test_gymnasiums_own_statistics_count_its_episodes():
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(make())
    envs.reset(seed=0)
    returns, lengths, counted = np.zeros(16), np.zeros(16), 0
    for action in ACTIONS:
        _, reward, terminated, truncated, info = envs.step(action)
        returns, lengths, ended = returns + reward, lengths + 1, terminated | truncated
        if ended.any():
            np.testing.assert_allclose(info["episode"]["r"][ended], returns[ended])
            np.testing.assert_array_equal(info["episode"]["l"][ended], lengths[ended])
            returns[ended], lengths[ended], counted = 0, 0, counted + ended.sum()
    assert counted >= 32


def test_stable_baselines_improves_its_reward_on_it():
    learn = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "stable_baselines.py"))["learn"]
    per_second, per_episode = learn(300_000)
    assert per_episode[-1] > 1.5 * per_episode[0] and per_second[-1] > per_second[0]
