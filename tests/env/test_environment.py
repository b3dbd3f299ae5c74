"""The training environment: its agreement with the runtime, its faults, and its use by rsl_rl's own runner."""

import copy

import numpy as np
import pytest
import torch
from made_policies import linear_policy
from rsl_rl.runners import OnPolicyRunner
from training_cases import config, environment, simulation, trainer

from sim2real.evaluate.simulated import SimulatedRobots
from sim2real.interface.metadata import write_metadata
from sim2real.registry import REWARDS
from sim2real.runtime import ControlLoop, Policy

LONG = {"task.episode_s": 1e6}


def noise(env, size=0.1):
    return torch.randn(env.num_envs, env.num_actions) * size


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_actor_sees_the_robots_61_inputs_in_the_daemons_order():
    env = environment("randomization=none", changes=LONG | {"task.commands.head_share": 1.0})
    for _ in range(4):
        speed_before, action = env.state.joint_vel.clone(), noise(env).clamp(-0.25, 0.25)  # within every range
        obs = env.step(action)[0]["actor"]
    robot, qpos = env.sim.robot, env.state.qpos
    w, x, y, z = qpos[:, 3:7].T
    down = -torch.stack([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)], dim=1)
    angles = qpos[:, robot.qpos_index] + qpos[:, robot.play_qpos_index] - env.state.home
    blocks = [env.state.qvel[:, 3:6], down, angles, speed_before, action, env.task.twist, env.task.head]
    assert obs.shape == (16, 61) and all(block.any() for block in blocks)
    torch.testing.assert_close(obs, torch.cat([*blocks, torch.zeros(16, 6)], dim=1), atol=1e-6, rtol=0)


def test_the_trainer_and_the_runtime_agree_on_observations_and_torques():
    """Torch and `aba` on one side, NumPy, ONNX Runtime and MuJoCo on the other, with the same draws and noise."""
    env = environment(changes=LONG)
    sim = simulation(config(changes={"physics.engine": "mujoco"}))
    weight = np.random.default_rng(0).normal(size=(61, 14)).astype(np.float32) * 0.02
    weight[48:] = 0.0  # The daemon smooths its commands, which training draws as steps.
    policy = Policy(linear_policy(weight, batch="batch", metadata=write_metadata(env.interface, {})), "linear")
    daemon = env.chain.daemon.numpy()[:, 0] > 0
    robots, loop, obs = SimulatedRobots(sim, policy.interface), ControlLoop(policy, daemon), env.get_observations()
    assert daemon.any() and not daemon.all()
    for _ in range(8):
        targets = loop.tick(robots.read(), {"twist": env.task.twist.numpy(), "head_command": env.task.head.numpy()})
        np.testing.assert_allclose(loop.observation[:, :48], obs["actor"][:, :48], atol=2e-3)
        np.testing.assert_allclose(loop.observation[~daemon, 48:], obs["actor"][~daemon, 48:], atol=1e-6)
        robots.write(targets)
        obs, _, done, _ = env.step(obs["actor"] @ torch.from_numpy(weight))
        assert not done.any()
        ours, theirs = (s.actuators.signals for s in (env.sim, sim))
        np.testing.assert_allclose(ours.effort.numpy(), theirs.effort.numpy(), atol=2e-4)
        np.testing.assert_allclose(ours.voltage.numpy(), theirs.voltage.numpy(), atol=2e-4)
    assert abs(ours.effort.numpy()).max() > 0.02


def spoil_state(env, action):
    env.sim.arrays.qvel.write(np.array([5]), np.nan)


def spoil_sensor(env, action):
    env.sim.batch.fields["sensors/mounting"].write(np.array([5]), np.nan)


def spoil_encoder(env, action):
    env.sim.parameters["encoder_bias"].write(np.array([5]), np.inf)


def spoil_action(env, action):
    action[5, 3] = np.nan


def spoil_reward(env, action):
    env.task.average_twist[5] = np.nan


@pytest.mark.parametrize("spoil", [spoil_state, spoil_sensor, spoil_encoder, spoil_action, spoil_reward])
def test_a_nan_resets_and_counts_one_environment_and_no_other_feels_it(spoil):
    env = environment(changes=LONG)
    actions, others = [noise(env) for _ in range(4)], np.arange(16) != 5
    start = copy.deepcopy(env.state_dict())
    clean = [env.step(action) for action in actions]
    env.load_state_dict(start)
    spoil(env, actions[0])
    for k, (action, (clean_obs, clean_reward, _, _)) in enumerate(zip(actions, clean, strict=True)):
        obs, reward, done, extras = env.step(action)
        assert done.nonzero().flatten().tolist() == ([] if k else [5]) and not extras["time_outs"].any()
        assert reward.isfinite().all() and all(group.isfinite().all() for group in obs.values())
        assert (obs[others] == clean_obs[others]).all() and (reward == clean_reward)[others].all()
    metrics = env.take_metrics()
    assert metrics["health/faults"] == 1 and np.isfinite(list(metrics.values())).all()


def test_a_nan_does_not_reach_the_weights():
    learner = trainer()
    spoil_state(learner.env, None)
    assert learner.iterate()["health/faults"] == 1
    assert all(
        weight.isfinite().all() for net in (learner.ppo.actor, learner.ppo.critic) for weight in net.parameters()
    )


def test_steps_that_the_engine_did_not_solve_are_in_the_metrics():
    env = environment()
    env.sim.arrays.unsolved.add(np.array([1, 2]), 3.0)
    env.step(noise(env))
    assert env.take_metrics()["health/unsolved_steps"] == 6


def test_a_time_out_is_told_from_a_fall():
    env = environment(changes={"task.episode_s": 1.0})
    env.episode_length_buf[:] = 0
    env.episode_length_buf[[0, 1]] = 49
    env.state.qpos[[1, 2], 2:7] = torch.tensor([0.5, 0.0, 1.0, 0.0, 0.0])  # upside down
    obs, reward, done, extras = env.step(noise(env))
    assert done.nonzero().flatten().tolist() == [0, 1, 2]
    assert extras["time_outs"].nonzero().flatten().tolist() == [0]
    assert (reward < 0).nonzero().flatten().tolist() == [1, 2]
    assert not obs["actor"][:3, 34:48].any() and (obs["actor"][:3, 5] < -0.9).all()  # The new episodes' first.


def test_a_step_changes_neither_the_last_observations_nor_the_callers_actions():
    env = environment()
    obs, action = env.get_observations(), noise(env, 10.0)
    kept = obs.clone(), action.clone()
    env.step(action)
    assert (obs == kept[0]).all() and (action == kept[1]).all()


def test_penalties_are_never_positive_and_parameters_do_not_drift():
    """10,000 steps of thrashing, in which no episode ends."""
    env = environment("randomization=wide", changes=LONG)
    env.task.fallen = lambda: torch.zeros(16, dtype=torch.bool)
    fields = env.sim.batch.fields
    model = ("body_mass", "body_ipos", "body_inertia", "dof_armature", "jnt_range", "geom_friction")
    kept = {k: f.numpy().copy() for k, f in fields.items() if k in model or "parameters/" in k or k.endswith("/table")}
    penalties = {name: term for name, term in env.config.rewards.items() if term and term.weight < 0}
    assert penalties and all(term.at(0.0) <= 0 for term in penalties.values())
    for k in range(625):
        env.step(noise(env, 3.0))
        for name, term in penalties.items() if k % 10 == 0 else ():
            assert (REWARDS[name](env, **term.model_extra) >= 0).all(), name
    assert env.faults == 0 and env.state.height.min() > 0
    np.testing.assert_equal({name: fields[name].numpy() for name in kept}, kept)


@pytest.mark.parametrize(("threshold", "steps", "difficulty"), [(0.0, 1600, 0.1), (0.0, 80, 1.0), (0.9, 80, 0.0)])
def test_difficulty_rises_only_with_measured_progress(threshold, steps, difficulty):
    env = environment(changes={"task.curriculum": {"threshold": threshold, "steps": steps}}, difficulty=0.0)
    measure = env.task.measure
    env.task.measure = lambda: measure() | {"progress": torch.tensor(0.5)}
    for _ in range(10):
        env.step(noise(env))
    assert env.take_metrics()["task/difficulty"] == pytest.approx(difficulty)


def test_rsl_rls_own_runner_trains_on_it(tmp_path):
    env = environment(changes={"task.episode_s": 0.2})
    model = {"class_name": "MLPModel", "hidden_dims": [16], "obs_normalization": True}
    settings = {
        "num_steps_per_env": 8,
        "save_interval": 10,
        "obs_groups": {"actor": ["actor"], "critic": ["actor", "privileged"]},
        "algorithm": {"class_name": "PPO"},
        "actor": model | {"distribution_cfg": {"class_name": "GaussianDistribution", "init_std": 0.3}},
        "critic": model,
    }
    runner = OnPolicyRunner(env, settings, str(tmp_path))
    untrained = copy.deepcopy(list(runner.alg.actor.parameters()))
    runner.learn(2, init_at_random_ep_len=True)
    runner.learn(1)
    assert all((new != old).any() for new, old in zip(runner.alg.actor.parameters(), untrained, strict=True))
    assert (tmp_path / "model_2.pt").is_file() and env.episode_length_buf.max() < 10
    env.step(noise(env))  # Outside the runner's inference mode too.
    assert env.take_metrics()["reward/upright"] > 0
