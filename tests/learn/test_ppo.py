"""The learner: its update against rsl_rl's, its settings, and that it learns."""

import copy
import itertools
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from rsl_rl.algorithms import PPO
from training_cases import config, trainer

from sim2real.interface import Mirror
from sim2real.learn.export import export_policy
from sim2real.learn.ppo.epochs import AutogradEpochs
from sim2real.learn.ppo.lstm import LstmConfig
from sim2real.learn.ppo.mlp import ThreadedPPO
from sim2real.runtime import Policy

USUAL_KL = {"ppo": 0.01, "lstm": 0.1}  # near each one's first, so that the rate's change is not at its limit


def collect(learner):
    env, ppo = learner.env, learner.ppo
    with torch.no_grad():
        obs = env.get_observations()
        for _ in range(learner.config.algorithm.num_steps_per_env):
            obs, *outcome = env.step(ppo.act(obs))
            ppo.process_env_step(obs, *outcome)
        ppo.compute_returns(obs)


def weights(ppo):
    return torch.cat([weight.detach().flatten() for net in (ppo.actor, ppo.critic) for weight in net.parameters()])


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("symmetric", [True, False])
def test_an_update_is_rsl_rls(symmetric, native):
    shared = {"learning_rate": 3e-3, "clip_param": 0.1, "entropy_coef": 0.02, "max_grad_norm": 0.5}
    shared |= {"num_learning_epochs": 3, "num_mini_batches": 4, "optimizer": "adam", "desired_kl": None}
    own = {"kl_half_life": None, "critic_learning_rate": 3e-3, "symmetric": symmetric}
    own |= {"actor_hidden": [64, 32], "critic_hidden": [32, 96]}
    results = []
    for theirs in (False, True):
        learner = trainer("num_envs=300", changes={f"algorithm.{key}": value for key, value in (shared | own).items()})
        if not native:
            learner.ppo._epochs = AutogradEpochs(learner.ppo)
        collect(learner)
        ppo, start = learner.ppo, weights(learner.ppo)
        if theirs:
            ppo = PPO(ppo.actor, ppo.critic, ppo.storage, schedule="fixed", use_clipped_value_loss=False, **shared)
        losses, _ = ppo.update()
        results.append((weights(ppo) - start, [losses["surrogate"], losses["value"]]))
    (our_step, our_losses), (their_step, their_losses) = results
    assert (our_step - their_step).norm() < 1e-3 * their_step.norm()
    np.testing.assert_allclose(our_losses, their_losses, rtol=1e-4)


@cache
def trained_actions(algorithm, *changes):
    adapting = {"algorithm.desired_kl": USUAL_KL[algorithm], "algorithm.kl_half_life": None}
    learner = trainer(f"algorithm={algorithm}", changes=adapting | dict(changes))
    for _ in range(2):
        learner.iterate()
    return Policy(export_policy(learner.networks()), "policy")(np.full((1, 61), 0.1))


def another(key, value):
    if "kl" in key:
        return {"desired_kl": 1e-6, "kl_half_life": 4}[key]
    if isinstance(value, tuple):
        return tuple(width // 2 for width in value)
    if isinstance(value, bool | str):
        return {"soap": "adam", True: False}[value]
    return value + 2 if isinstance(value, int) else (value or 1.0) / 20


@pytest.mark.parametrize("algorithm", ["ppo", "lstm"])
def test_every_setting_changes_the_trained_policy(algorithm):
    settings = config(f"algorithm={algorithm}").algorithm
    refused = ("symmetric", "optimizer") if isinstance(settings, LstmConfig) else ()
    for key, value in settings:
        if key not in refused:
            changed = trained_actions(algorithm, (f"algorithm.{key}", another(key, value)))
            assert (changed != trained_actions(algorithm)).any(), key


def test_the_number_of_threads_changes_no_bit():
    results = [trained_actions("ppo", ("num_envs", 48), ("physics.threads", threads)) for threads in (1, 3)]
    np.testing.assert_array_equal(*results)


def test_a_run_resumes_as_it_was_trained_after_its_inputs_mirror_has_changed():
    whole = trainer()
    whole.iterate()
    state = copy.deepcopy(whole.state_dict())
    whole.iterate()

    resumed = trainer()
    inputs = resumed.env.actor_inputs
    resumed.env.actor_inputs = replace(inputs, mirror=Mirror.in_place(*[1.0] * len(inputs.scale)))
    resumed.ppo = ThreadedPPO(resumed.env, resumed.config.algorithm, 1)
    assert all(resumed.ppo.encoders[name].size != whole.ppo.encoders[name].size for name in ("actor", "critic"))
    resumed.load_state_dict(state)
    resumed.iterate()
    assert torch.equal(weights(resumed.ppo), weights(whole.ppo))
    assert export_policy(resumed.networks()) == export_policy(whole.networks())


def test_the_encoders_of_other_inputs_are_refused():
    learner = trainer()
    state = copy.deepcopy(learner.ppo.save())
    for name in ("low", "high", "matrix"):
        state["encoders"][f"critic.{name}"] = state["encoders"][f"critic.{name}"][1:]
    with pytest.raises(ValueError, match="not one of"):
        learner.ppo.load(state)


def noise_free_rollout(learner):
    """The exported policy's reward per second, and its falls, over 3 s in new environments."""
    policy, env = Policy(export_policy(learner.networks()), "policy"), trainer("seed=1", "num_envs=64").env
    reward = falls = 0.0
    for _ in range(150):
        _, earned, done, extras = env.step(torch.from_numpy(policy(env.get_observations()["actor"].numpy())))
        reward, falls = reward + float(earned.mean()) / 3, falls + int((done & ~extras["time_outs"]).sum())
    return reward, falls


def while_learning(every, **changes):
    """`noise_free_rollout` at the start, and then after each `every` steps."""
    learner = trainer("num_envs=512", "algorithm.num_mini_batches=4", changes=changes)
    for steps in itertools.count(0, every):
        while learner.steps < steps:
            learner.iterate()
        yield noise_free_rollout(learner)


def test_a_short_run_on_the_walking_reward_earns_more_without_noise():
    (before, _), (after, _) = itertools.islice(while_learning(400_000), 2)
    assert after > 1.15 * before


def test_a_short_run_that_is_paid_for_balance_learns_to_stay_up():
    """Under the walk's short horizon and wide noise, whether it finds its balance turns on the processor's rounding."""
    changes = {"task.rewards": {"upright": {"weight": 10.0, "width": 0.2}}, "task.episode_s": 10.0}
    changes |= {"algorithm.gamma": 0.98, "algorithm.init_std": 0.3, "algorithm.desired_kl": 0.04}
    falls = (count for _, count in itertools.islice(while_learning(400_000, **changes), 5))
    before = next(falls)
    assert any(after < before / 3 for after in falls)
