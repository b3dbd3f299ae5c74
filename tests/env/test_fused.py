"""The fused tick against the torch code that it is traced from."""

import re

import numpy as np
import pytest
import torch
from scipy import stats
from training_cases import environment

from sim2real.env import fusable, reward
from sim2real.env.fused import Tick


def fused(env):
    tick = Tick(env)
    assert tick.unfused is None
    run = env.sim.batch.program(tick.stages)

    def step(actions):
        tick.action.torch().copy_(actions)
        tick.begin()
        run()
        tick.settle(1)
        return [field.torch() for field in (tick.reward, tick.done, tick.timed_out)]

    return step


def fields(env):
    return {name: field.numpy().astype(float) for name, field in env.sim.batch.fields.items() if "random/" not in name}


@pytest.mark.parametrize(
    ("task", "robot"),
    [
        *((task, "microduck") for task in ("velocity", "velstand", "sitstand", "ground_pick", "ball_kick")),
        ("velocity", "quadruped"),
    ],
)
def test_a_fused_tick_is_the_torch_tick(task, robot):
    """Each tick begins from one state. The two draw other numbers, so only environments that draw none compare."""
    ours, theirs = (environment(f"task={task}", f"robot={robot}", "num_envs=40", difficulty=0.6) for _ in range(2))
    step, rng, ended = fused(ours), np.random.default_rng(0), np.zeros(2)
    for _ in range(60):
        ours.load_state_dict(theirs.state_dict())
        actions = torch.tensor(rng.normal(0, 0.5, (40, ours.num_actions)), dtype=torch.float32)
        before = fields(theirs)
        unpushed = before["next_push"] > 1.01 * theirs.dt
        earned, done, timed_out = step(actions)
        _, *expected, extras = theirs.step(actions)
        np.testing.assert_allclose(earned[unpushed], expected[0][unpushed], atol=2e-4)
        assert torch.equal(done[unpushed] > 0, expected[1][unpushed])
        assert torch.equal(timed_out[unpushed] > 0, extras["time_outs"][unpushed])
        ended += [(done > timed_out).sum(), timed_out.sum()]

        time_left = before.get("env/command_time_left", np.ones((1, 1)))[:, 0]
        same = unpushed & ~expected[1].numpy() & (time_left > 1.01 * theirs.dt)
        got = fields(ours)
        for name, values in fields(theirs).items():
            if not name.startswith("aba/"):  # The engine's own are of whole lanes.
                np.testing.assert_allclose(got[name][same], values[same], rtol=1e-3, atol=2e-3, err_msg=name)
        metrics = ours.take_metrics(), theirs.take_metrics()
        if unpushed.all():
            assert metrics[0] == pytest.approx(metrics[1], rel=1e-3, abs=1e-4)
    assert ended[1] > 0 and (ended[0] > 0) == (task != "velstand")


@pytest.mark.parametrize(
    ("task", "difficulty"),
    [("velocity", 0.0), *((task, 1.0) for task in ("velocity", "sitstand", "ground_pick", "ball_kick"))],
)
def test_a_fused_reset_draws_every_field_as_the_torch_one_does(task, difficulty):
    samples = []
    for form in (fused, lambda env: env.step):
        env = environment(f"task={task}", "num_envs=1500", difficulty=difficulty)
        step = form(env)
        env.episode_length_buf.fill_(env.max_episode_length)
        step(torch.zeros(1500, 14))
        assert not env.episode_length_buf.any()
        samples.append({name: values.reshape(1500, -1).round(5) for name, values in fields(env).items()})
    ours, theirs = samples
    pvalues = {
        name: stats.ks_2samp(ours[name], theirs[name], method="asymp").pvalue for name in ours if ours[name].size
    }
    assert not [name for name, each in pvalues.items() if each.min() < 1e-5 and not name.startswith("aba/")]
    assert ours["parameters/trunk_com"].max() == pytest.approx(0.0045 + 0.0105 * difficulty, rel=0.01)


def test_a_fused_tick_ends_and_counts_a_faulty_episode_and_spares_the_others():
    env = environment()
    step, actions = fused(env), torch.zeros(16, 14)
    actions[3, 2], env.state.qvel[9, 7] = torch.nan, torch.inf
    env.episode_length_buf.zero_()
    earned, done, timed_out = step(actions)
    assert np.flatnonzero(done).tolist() == [3, 9] and not timed_out.any() and env.faults == 2
    assert not earned[[3, 9]].any() and all(np.isfinite(list(env.take_metrics().values())))
    assert all(values.isfinite().all() for values in env.observations.values()) and not step(actions * 0 != 0)[1][9]


@reward
def counted_calls(env):
    counted_calls.count = getattr(counted_calls, "count", 0) + 1
    return env.state.height * 0 + counted_calls.count


@reward
@fusable
def above_the_mean(env):
    return env.state.height - env.state.height.mean()


@pytest.mark.parametrize(
    ("term", "why"),
    [
        ("counted_calls", "the reward term 'counted_calls' is not marked @fusable"),
        ("above_the_mean", "in above_the_mean, test_fused.py line .*, one environment's value depends on the others"),
    ],
)
def test_a_term_that_cannot_be_fused_is_named_and_runs_in_torch(term, why):
    ours, theirs = (environment(f"+task.rewards.{term}.weight=1") for _ in range(2))
    tick = Tick(ours)
    assert re.fullmatch(why, tick.unfused)
    run = ours.sim.batch.program(tick.stages)
    for _ in range(3):
        counted_calls.count = 0
        run()
        counted_calls.count = 0
        assert torch.equal(tick.reward.torch(), theirs.step(torch.zeros(16, 14))[1])
    assert ours.take_metrics() == theirs.take_metrics()
