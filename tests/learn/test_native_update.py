"""The update's kernel against autograd and torch's optimizers, on made-up rollouts."""

import copy
import io
from functools import cache
from types import SimpleNamespace

import pytest
import torch
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict

from sim2real.compute.batch import native_width
from sim2real.compute.devices import start_warp
from sim2real.interface import Mirror
from sim2real.learn.ppo.epochs import AutogradEpochs, NativeEpochs
from sim2real.learn.ppo.mlp import OPTIMIZERS
from sim2real.learn.ppo.native.team import Team
from sim2real.learn.ppo.network import MirrorMlp
from sim2real.learn.ppo.optimizer import BASIS_EVERY

WIDTHS = [4, 8, 16]
SIDES = Mirror((1, 0, 2, 4, 3, 5, 6), (1.0, 1.0, -1.0, -1.0, -1.0, 1.0, 1.0))


@cache
def team(threads=1, width=None):
    return Team(threads, width or native_width())


def learner(optimizer="soap", symmetric=True, hidden=(12, 10), samples=1000, inputs=(14, 18), sides=SIDES, **settings):
    """What the epochs read of a learner, with a rollout of a policy near its actor's."""
    start_warp()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    sizes = dict(zip(("actor", "critic"), inputs, strict=True))
    obs = TensorDict({name: torch.randn(samples, size) for name, size in sizes.items()}, [samples])

    def model(name, mirror, **extra):
        network = {"class_name": MirrorMlp, "hidden": hidden, "mirror": mirror if symmetric else None}
        return MLPModel(obs, {name: [name]}, name, len(mirror.source), network_cfg=network, **extra)

    actor = model("actor", sides, distribution_cfg={"class_name": "GaussianDistribution", "std_type": "log"})
    critic = model("critic", Mirror.in_place(1.0))
    storage = RolloutStorage("rl", samples, 1, obs, [len(sides.source)])
    with torch.no_grad():
        actor.distribution.log_std_param.uniform_(-1.0, 0.0)
        storage.observations[0] = obs
        storage.actions[0] = actor(obs, stochastic_output=True)
        storage.actions_log_prob[0, :, 0] = actor.get_output_log_prob(storage.actions[0]) + 0.1 * torch.randn(samples)
        storage.distribution_params = tuple(values[None].clone() for values in actor.output_distribution_params)
        storage.advantages.normal_(), storage.returns.normal_(1.0)
    usual = {"num_learning_epochs": 2, "num_mini_batches": 2, "clip_param": 0.1, "entropy_coef": 0.02}
    return SimpleNamespace(
        actor=actor,
        critic=critic,
        storage=storage,
        optimizer=OPTIMIZERS[optimizer](actor.parameters(), 1e-3),
        critic_optimizer=OPTIMIZERS[optimizer](critic.parameters(), 2e-3),
        order=torch.randperm(samples),
        **usual | {"max_grad_norm": 0.5} | settings,
    )


def parameters(ppo):
    return [*ppo.actor.parameters(), *ppo.critic.parameters()]


def weights(ppo):
    return torch.cat([parameter.detach().flatten() for parameter in parameters(ppo)])


def states(ppo):
    return [(ppo.optimizer.state | ppo.critic_optimizer.state)[parameter] for parameter in parameters(ppo)]


def assert_same_update(ours, theirs, width):
    starts = [parameter.detach().clone() for parameter in parameters(ours)]
    losses = NativeEpochs(ours, team(2, width))(ours.order)
    assert losses == pytest.approx(AutogradEpochs(theirs)(theirs.order), rel=1e-4, abs=1e-7)
    for start, our, their in zip(starts, parameters(ours), parameters(theirs), strict=True):
        assert (our - their).norm() <= 1e-3 * (their - start).norm()
    for our, their in zip(states(ours), states(theirs), strict=True):
        assert our.keys() == their.keys()
        for name in our.keys() - {"left", "right"}:  # An eigenvector's sign is free.
            mine, expected = torch.as_tensor(our[name]).float(), torch.as_tensor(their[name]).float()
            assert mine.shape == expected.shape and (mine - expected).norm() <= 1e-3 * expected.norm(), name


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize(
    "case",
    [
        {"hidden": (128, 128), "inputs": (64, 86)},
        {"hidden": (6,), "samples": 7, "max_grad_norm": 100.0},
        {"hidden": (34, 6, 166, 50), "samples": 443, "sides": Mirror.in_place(*[1.0, -1.0, 1.0] * 13)},
        {"hidden": (4,), "samples": 13001, "num_mini_batches": 1, "sides": Mirror.in_place(-1.0)},
    ],
    ids=["shipped", "tiny", "ragged", "long"],
)
def test_an_update_with_adam_is_autograds(width, symmetric, case):
    assert_same_update(*(learner("adam", symmetric, **case) for _ in range(2)), width)


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("symmetric", [True, False])
def test_soap_goes_on_from_torchs_state_as_torch_does_and_back(width, symmetric):
    """Past the first steps, whose moments have too low a rank to determine the bases."""
    ours, theirs = (learner(symmetric=symmetric, num_mini_batches=BASIS_EVERY * 3 // 4) for _ in range(2))
    for ppo in (ours, theirs):
        AutogradEpochs(ppo)(ppo.order)
    assert_same_update(ours, theirs, width)
    start = weights(theirs)
    for ppo in (ours, theirs):
        ppo.num_learning_epochs = 1
        AutogradEpochs(ppo)(ppo.order)
    assert (weights(ours) - weights(theirs)).norm() < 1e-2 * (weights(theirs) - start).norm()


@pytest.mark.parametrize("steps", [1, BASIS_EVERY + 1])
def test_the_bases_are_the_moments_eigenvectors_in_rising_order_at_any_rank(steps):
    ppo = learner(hidden=(128, 70), num_learning_epochs=1, num_mini_batches=steps)
    NativeEpochs(ppo, team())(ppo.order)
    for state in (state for state in states(ppo) if "left" in state):
        for side in ("left", "right"):
            basis, moment = state[side].double(), state[f"{side}_moment"].double()
            assert (basis.mT @ basis - torch.eye(basis.shape[1])).abs().max() < 1e-6
            error = basis.mT @ moment @ basis - torch.linalg.eigvalsh(moment).diag_embed()
            assert error.abs().max() <= 1e-6 * moment.norm()


def trained(threads, share=None, **case):
    ppo = learner(hidden=(64, 32), samples=4000, num_mini_batches=6, **case)
    epochs = NativeEpochs(ppo, team(threads), share)
    return [epochs(ppo.order) for _ in range(2)], weights(ppo).tolist()


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_the_number_of_threads_changes_no_bit(optimizer):
    assert trained(1, optimizer=optimizer) == trained(2, optimizer=optimizer) == trained(16, optimizer=optimizer)


def test_stopping_to_share_each_gradient_changes_no_bit():
    seen = []
    assert trained(3, lambda gradient: seen.append(gradient.norm())) == trained(1)
    assert len(seen) == 2 * 2 * 12 and all(seen)


def test_both_forms_clip_and_descend_the_gradient_that_was_shared():
    def share(gradient):
        gradient.mul_(-0.7)

    ours, theirs = learner("adam"), learner("adam")
    start = weights(ours)
    NativeEpochs(ours, team(2), share)(ours.order)
    AutogradEpochs(theirs, share)(theirs.order)
    assert (weights(ours) - weights(theirs)).norm() < 1e-3 * (weights(theirs) - start).norm()


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_saved_state_goes_on_bit_for_bit(optimizer):
    whole, resumed = learner(optimizer), learner(optimizer)
    epochs, later = NativeEpochs(whole, team()), NativeEpochs(resumed, team(2))
    epochs(whole.order), later(resumed.order.flip(0))
    for name in ("actor", "critic", "optimizer", "critic_optimizer"):
        torch.save(getattr(whole, name).state_dict(), file := io.BytesIO())
        getattr(resumed, name).load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    assert epochs(whole.order) == later(whole.order)
    assert torch.equal(weights(whole), weights(resumed))


def test_the_critic_alone_learns_as_it_does_beside_the_actor():
    both, alone = learner(), learner()
    actor = copy.deepcopy(alone.actor.state_dict())
    losses = NativeEpochs(both, team(2))(both.order)
    assert NativeEpochs(alone, team(2))(alone.order, with_actor=False) == {"value": losses["value"]}
    torch.testing.assert_close(alone.critic.state_dict(), both.critic.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(alone.actor.state_dict(), actor, rtol=0, atol=0)
    assert not alone.optimizer.state


def test_an_update_on_a_nan_ends_and_shows_it():
    ppo = learner()
    ppo.storage.returns[0, 3] = ppo.storage.advantages[0, 3] = torch.nan
    assert torch.tensor(list(NativeEpochs(ppo, team(2))(ppo.order).values())).isnan().all()


def test_a_rollout_that_cannot_be_read_in_place_is_refused():
    ppo = learner()
    ppo.storage.actions = ppo.storage.actions.mT.contiguous().mT
    with pytest.raises(ValueError, match="'actions' as a contiguous"):
        NativeEpochs(ppo, team())(ppo.order)


def test_autograd_reads_back_once_in_an_update(monkeypatch):
    ppo, reads = learner(), []
    for name in ("item", "tolist", "__bool__", "__float__"):
        read = getattr(torch.Tensor, name)
        monkeypatch.setattr(torch.Tensor, name, lambda self, read=read: (reads.append(read), read(self))[1])
    AutogradEpochs(ppo)(ppo.order)
    assert len(reads) == 1
