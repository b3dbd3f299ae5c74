"""The rollout as one program: against rsl_rl's own, on any number of threads, and without Python or a read-back."""

import numpy as np
import pytest
import torch
import warp as wp
from rsl_rl.algorithms import PPO
from tensordict import TensorDict
from training_cases import trainer

from sim2real.compute.batch import Field
from sim2real.env import Environment


@pytest.mark.parametrize(
    "changes",
    [{}, {"algorithm.symmetric": False, "algorithm.actor_hidden": [21, 40, 7], "physics.lanes": 1}],
    ids=["symmetric", "plain"],
)
@torch.no_grad()
def test_the_storage_is_filled_as_rsl_rl_fills_it(changes):
    learner = trainer("num_envs=37", changes={"task.episode_s": 0.12, **changes})
    env, ppo, storage = learner.env, learner.ppo, learner.ppo.storage
    for weight in (*ppo.actor.parameters(), *ppo.critic.parameters()):
        weight += 0.03 * torch.randn_like(weight)
    first, start = ppo.encoded(env.get_observations()), env.state_dict()
    ppo.collect()
    close = lambda ours, theirs: np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)  # noqa: E731

    for name in ("actor", "critic"):
        close(storage.observations[name][0], first[name])
    seen = TensorDict(storage.observations.flatten(0, 1))
    close(storage.values.flatten(0, 1), ppo.critic(seen))
    ppo.actor(seen, stochastic_output=True)
    for stored, theirs in zip(storage.distribution_params, ppo.actor.output_distribution_params, strict=True):
        close(stored.flatten(0, 1), theirs)
    close(storage.actions_log_prob.flatten(), ppo.actor.get_output_log_prob(storage.actions.flatten(0, 1)))
    noise = (storage.actions - storage.distribution_params[0]) / storage.distribution_params[1]
    assert abs(noise.mean()) < 0.05 and abs(noise.std() - 1) < 0.05 and not torch.equal(noise[0], noise[1])

    ours = storage.returns.clone(), storage.advantages.clone()
    PPO.compute_returns(ppo, ppo.encoded(env.get_observations()))
    close(ours[0], storage.returns)
    close(ours[1], storage.advantages)

    env.load_state_dict(start)
    _, earned, done, extras = env.step(storage.actions[0])
    assert torch.equal(done, storage.dones[0, :, 0] > 0) and 0 < extras["time_outs"].sum() < 37
    close(storage.rewards[0, :, 0], earned + ppo.gamma * storage.values[0, :, 0] * extras["time_outs"])


def test_sixteen_threads_train_to_the_same_bits_as_one():
    states = []
    for threads in (1, 16):
        learner = trainer("num_envs=600", changes={"physics.threads": threads, "task.episode_s": 0.2})
        assert learner.env.sim.batch.threads == threads
        metrics = [learner.iterate() for _ in range(3)]
        weights = [*learner.ppo.actor.parameters(), *learner.ppo.critic.parameters()]
        states.append((metrics, [each.detach().numpy() for each in weights], learner.env.state_dict()["sim"]["fields"]))
    np.testing.assert_equal(*states)


@pytest.mark.parametrize("engine", ["aba", "mujoco_warp"])
def test_a_rollout_runs_no_tick_in_python_and_reads_back_only_its_metrics(engine, monkeypatch):
    changes = {"physics.lanes": 1, "task.episode_s": 0.06, "randomization.push_interval_range": [0.02, 0.05]}
    learner = trainer(f"physics={engine}", changes=changes)
    learner.iterate()
    events, replay, read = [], wp.capture_launch, Field.numpy
    monkeypatch.setattr(wp, "capture_launch", lambda graph: (events.append("graph"), replay(graph)))
    monkeypatch.setattr(Field, "numpy", lambda field: (events.append("read"), read(field))[1])
    for owner, name in [
        (Environment, "tick"),
        (Field, "read"),
        (wp.array, "numpy"),
        (wp, "launch"),
        (wp, "synchronize"),
    ]:
        monkeypatch.setattr(owner, name, lambda *_, name=name, **__: pytest.fail(f"The rollout called {name}."))
    learner.ppo.collect()
    assert events == ["graph"] * (1 if engine == "aba" else 9) + ["read"]
    assert learner.ppo.storage.dones.any(dim=0).all()
