"""`init_from`: the actor begins as another policy, and the curricula begin afresh."""

import numpy as np
import pytest
import torch
from foreign_policies import JOINTS, foreign_policy, mjlab_metadata
from made_policies import linear_policy
from training_cases import SMALL, refusal, trainer

from sim2real.learn.export import export_policy
from sim2real.learn.warm_start import adopt
from sim2real.runtime import Policy
from sim2real.runtime.graph import action_bounds_at


def exported(made):
    return Policy(export_policy(made.networks()), "student")


def observations(made):
    """Of robots in their task, with commands of zero: two policies may limit theirs differently."""
    obs = made.env.get_observations()["actor"].numpy().copy()
    obs[:, 48:] = 0.0
    return obs


@pytest.mark.parametrize("overrides", [["task=velocity_rough"], ["task=velstand", "algorithm.symmetric=false"]])
def test_our_own_policy_is_copied_and_every_curriculum_is_at_its_start(overrides):
    made = trainer(*overrides, "task.curriculum.threshold=0.0", "task.episode_s=0.5")
    critic = torch.cat([p.flatten() for p in made.ppo.critic.parameters()]).clone()
    assert made.warm_start() == "copied"
    obs = observations(made)
    within_the_stops = Policy.load(made.config.init_from)(obs).clip(
        *action_bounds_at(made.env.interface, np.asarray(obs))
    )
    np.testing.assert_allclose(exported(made)(obs), within_the_stops, atol=1e-3)
    assert not torch.equal(critic, torch.cat([p.flatten() for p in made.ppo.critic.parameters()]))
    assert (made.steps, made.env.sim.difficulty, made.env.progress) == (0, 0.0, 0.0)
    assert not getattr(made.env.task, "level", torch.zeros(1)).any()
    assert exported(made).training["init_from"] == made.config.init_from


@pytest.mark.parametrize("seed", range(4))
def test_a_policy_that_aims_past_a_stop_is_copied_whatever_the_seed(seed):
    made = trainer("task=velstand", f"seed={seed}")
    assert adopt(made.ppo, made.env, Policy.load("velstand")) == "copied"


def test_the_critic_knows_a_long_horizons_return_before_the_actor_moves():
    """A steady walker's value is its mean reward over 1 - gamma."""
    made = trainer("experiment=polish", "num_envs=64", "algorithm.gamma=0.985", "algorithm.num_mini_batches=12")
    made.warm_start()
    made.ppo.collect()
    value, reward = (float(each.mean()) for each in (made.ppo.storage.values, made.ppo.storage.rewards))
    assert value == pytest.approx(reward / 0.015, rel=0.3)


def test_the_first_update_moves_a_copied_policy_no_further_than_later_ones_may():
    made = trainer("experiment=polish", "num_envs=256")
    made.warm_start()
    assert made.iterate()["ppo/kl"] < 2 * made.config.algorithm.desired_kl


def test_another_trainers_policy_is_imitated_through_its_joint_order_and_scale(tmp_path):
    """It holds the neck 0.2 rad forward, with its joints listed backwards and half our action scale."""
    theirs = mjlab_metadata()
    backwards = {key: ",".join(theirs[key].split(",")[::-1]) for key in ("joint_names", "default_joint_pos")}
    bias = 0.4 * (np.array(JOINTS[::-1]) == "neck_pitch")
    path = tmp_path / "theirs.onnx"
    path.write_bytes(linear_policy(np.zeros((61, 14)), bias, metadata=mjlab_metadata(**backwards, action_scale="0.5")))
    made = trainer(changes={"init_from": str(path)})
    assert made.warm_start().startswith("imitated")
    expected = np.tile(0.2 * (np.array(JOINTS) == "neck_pitch"), (16, 1))
    for _ in range(5):
        made.env.step(made.env.tensor(expected))
    np.testing.assert_allclose(np.median(exported(made)(observations(made)), axis=0), expected[0], atol=0.02)
    assert exported(made).training["init_from"] == "theirs.onnx"


@pytest.mark.parametrize(
    ("content", "overrides", "message"),
    [
        (lambda: b"not a policy", [], "init_from: "),
        (lambda: foreign_policy(memory="lstm")[1], [], "is an LSTM"),
        (lambda: foreign_policy(joint_names=",".join(["tail", *JOINTS[1:]]))[1], [], "only the policy has tail"),
        (lambda: foreign_policy()[1], ["algorithm=lstm"], "an LSTM cannot start from"),
    ],
)
def test_what_cannot_be_started_from_is_refused_before_a_run_exists(tmp_path, capsys, content, overrides, message):
    (path := tmp_path / "source.onnx").write_bytes(content())
    run = tmp_path / "run"
    assert message in refusal(capsys, "train", *SMALL, *overrides, f"init_from={path}", f"run_dir={run}")
    assert not run.exists()
