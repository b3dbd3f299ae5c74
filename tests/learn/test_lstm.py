import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tensordict import TensorDict
from torch.distributions import Normal, kl_divergence

from sim2real.env.inputs import Inputs
from sim2real.errors import InputError
from sim2real.experiments.compose import compose_training
from sim2real.learn.checkpoints import load_checkpoint, save_checkpoint
from sim2real.learn.config import TrainConfig
from sim2real.learn.export import export_policy
from sim2real.learn.ppo.lstm import RecurrentPPO
from sim2real.learn.trainer import Trainer
from sim2real.runtime import Policy


def config(*overrides):
    values = compose_training(
        ["algorithm=lstm", "num_envs=16", "algorithm.num_mini_batches=2", "task.episode_s=0.3", *overrides]
    )
    return TrainConfig.parse({key: value for key, value in values.items() if key not in ("run_dir", "resume")})


def trainer(*overrides):
    chosen = config(*overrides)
    return Trainer(chosen, chosen.checked_robot())


def test_it_learns_to_repeat_what_it_saw_a_tick_ago():
    """Without a memory the best mean squared error is 1."""
    torch.manual_seed(0)
    inputs = Inputs(np.array([-9.0]), np.array([9.0]), np.zeros(1), np.ones(1), None)
    env = SimpleNamespace(actor_inputs=inputs, privileged_inputs=inputs, num_envs=128, num_actions=1, device="cpu")
    env.sim = SimpleNamespace(robot=SimpleNamespace(head_slots=[]))
    small = ("lstm_hidden=16", "actor_hidden=[16]", "critic_hidden=[16]", "num_mini_batches=2", "gamma=0.0")
    ppo = RecurrentPPO(env, config(*(f"algorithm.{setting}" for setting in small)).algorithm)
    obs, never = TensorDict({"actor": torch.ones(128, 1), "privileged": torch.ones(128, 1)}, [128]), torch.zeros(128)
    for _ in range(60):
        with torch.no_grad():
            for _ in range(8):
                reward = -(ppo.act(obs) - obs["privileged"]).square()[:, 0]
                error = (ppo.actor.output_mean - obs["privileged"]).square().mean()
                obs = TensorDict({"actor": torch.randn(128, 1).sign(), "privileged": obs["actor"]}, [128])
                ppo.process_env_step(obs, reward, never, {})
            ppo.compute_returns(obs)
        losses, _ = ppo.update()
    assert error < 0.1
    assert losses["value"] < 0.5


def test_a_resumed_run_equals_an_unbroken_one_bit_for_bit(tmp_path):
    whole = trainer()
    for k in range(4):
        whole.iterate()
        if k == 1:
            save_checkpoint(tmp_path / "last.pt", whole.state_dict())
            export_policy(whole.networks())  # Evaluations must not shift training's draws.
    resumed = trainer()
    resumed.load_state_dict(load_checkpoint(tmp_path / "last.pt"))
    for _ in range(2):
        resumed.iterate()
    for part in ("actor_state_dict", "critic_state_dict", "memory"):
        torch.testing.assert_close(resumed.ppo.save()[part], whole.ppo.save()[part], rtol=0, atol=0)


def test_the_rate_adapts_once_in_an_iteration_to_the_last_mini_batchs_divergence():
    learner = trainer("algorithm.desired_kl=0.2", "algorithm.num_mini_batches=3")
    ppo, start, rates, actors = learner.ppo, learner.config.algorithm.learning_rate, [], []

    def note(optimizer, *_):
        rates.append(optimizer.param_groups[0]["lr"])
        actors.append(copy.deepcopy(ppo.actor.state_dict()))

    ppo.optimizer.register_step_pre_hook(note)
    metrics = learner.iterate()
    assert rates == [start] * 6
    assert ppo.optimizer.param_groups[0]["lr"] == pytest.approx(start * (0.2 / metrics["ppo/kl"]) ** 0.25)

    *_, last = ppo.storage.recurrent_mini_batch_generator(3, 1)
    ppo.actor.load_state_dict(actors[-1])
    ppo.actor(last.observations, last.masks, last.hidden_states[0], stochastic_output=True)
    old, new = Normal(*last.old_distribution_params), Normal(*ppo.actor.output_distribution_params)
    assert metrics["ppo/kl"] == pytest.approx(kl_divergence(old, new).sum(-1).mean().item(), rel=1e-5)


def test_the_exported_file_follows_the_trained_actor_through_episode_ends():
    learner = trainer("algorithm.weight_averaging=0")
    learner.iterate()
    policy = Policy(export_policy(learner.networks()), "lstm")
    env, ppo, ended = learner.env, learner.ppo, 0
    memory = ppo.save()["memory"].permute(2, 0, 1, 3).numpy().copy()
    assert policy.recurrent and memory.any()
    with torch.no_grad():
        for _ in range(8):
            obs = env.get_observations()
            obs_after, rewards, dones, extras = env.step(ppo.act(obs))
            np.testing.assert_allclose(policy(obs["actor"].numpy(), memory), ppo.actor.output_mean, atol=1e-5)
            ppo.process_env_step(obs_after, rewards, dones, extras)
            memory[dones.numpy()] = 0.0
            ended += int(dones.sum())
    assert ended


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("algorithm.symmetric=true", "symmetric=false"),
        ("algorithm.optimizer=soap", "optimizer=adam"),
        ("algorithm.num_mini_batches=17", "Raise num_envs"),
    ],
)
def test_settings_that_cannot_act_are_refused(override, message):
    with pytest.raises(InputError, match=message):
        config(override)


@pytest.mark.parametrize("algorithm", ["ppo", "lstm"])
def test_a_checkpoint_that_lacks_something_gives_one_line(algorithm):
    learner = trainer(f"algorithm={algorithm}")
    damages = {
        "has no 'learner'": lambda c: c.pop("learner"),
        "has no 'metadata'": lambda c: c.pop("metadata"),
        "has no 'actor.low'": lambda c: c["learner"]["encoders"].pop("actor.low"),
        "do not fit": lambda c: c["learner"]["encoders"].update({"actor.offset": torch.zeros(2)}),
        "parts do not fit": lambda c: c.update(learner=[1]),
        "not finite": lambda c: list(c["learner"]["actor_state_dict"].values())[-1].fill_(np.nan),
        "does not say how it is to be run": lambda c: c.update(metadata={}),
    }
    for message, damage in damages.items():
        checkpoint = learner.networks()
        damage(checkpoint)
        with pytest.raises(InputError, match=f"^best.pt [^\n]*{message}[^\n]*$"):
            export_policy(checkpoint, "best.pt")
