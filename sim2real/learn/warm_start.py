"""Begins a run from an exported policy.

Our own MLPs are copied weight for weight where they fit. Any other policy is imitated. Either way the critic then
learns what that actor earns before the actor moves, since advantages from an untrained critic would undo it.
"""

from collections.abc import Iterator

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from tensordict import TensorDict

from sim2real.env import Environment, TaskConfig
from sim2real.errors import InputError
from sim2real.learn.ppo.config import AlgorithmConfig
from sim2real.learn.ppo.mlp import ThreadedPPO
from sim2real.learn.ppo.network import Encoder, MirrorMlp
from sim2real.learn.ppo.optimizer import Soap
from sim2real.learn.teacher import Teacher, check_policy
from sim2real.messages import say
from sim2real.robot import Robot
from sim2real.runtime import Policy

COPY_TOLERANCE = 1e-3
IMITATION_ROUNDS = 6  # The teacher acts in the first. The student acts in the others, and learns from its own mistakes.
IMITATION_TICKS = 25  # in each round
IMITATION_UPDATES = 200  # in each round
IMITATION_BATCH = 1024
IMITATION_NOISE = 0.15
CRITIC_HORIZONS = 12  # for which the critic watches before the actor moves
LONGEST_HORIZON = 100  # [ticks]


def load_source(source: str, robot: Robot, task: TaskConfig) -> Policy:
    """The policy that `init_from` names, if it suits `robot`."""
    try:
        policy = check_policy(Policy.load(source), robot, task)
    except InputError as error:
        raise InputError(f"init_from: {error} To train from scratch, add init_from=null.") from None
    if policy.recurrent:
        raise InputError(f"init_from: {policy.name} is an LSTM. Give a feed-forward policy.")
    return policy


@torch.no_grad()
def adopt(ppo: ThreadedPPO, env: Environment, policy: Policy) -> str:
    """Make the actor act as `policy` does. Return how, in words."""
    for note in policy.notes:
        say(f"init_from: {note}")
    teacher, encoder, actor = Teacher(policy, env), ppo.encoders["actor"], ppo.actor.mlp
    assert isinstance(encoder, Encoder)
    untrained = {key: value.clone() for key, value in actor.state_dict().items()}
    # Commands are left out: the two may limit them differently. The robots are upright: a walker rests otherwise.
    probe = torch.randn(256, env.interface.layout.size, device=env.device).clamp_(-3, 3) * 0.1
    for name, where in env.interface.layout.slices.items():
        probe[:, where] *= (name not in env.interface.sources) * (0.3 if name == "projected_gravity" else 1.0)
    probe += env.tensor(env.actor_inputs.centre)
    remembers = policy.new_memory(1).size > 0
    within = env.tensor(env.interface.action_bounds)  # A file keeps to the joints' ranges, and an actor need not.
    if (
        not (remembers or env.task.script)
        and _copy(policy, encoder, actor)
        and torch.allclose(actor(encoder(probe)).clamp(*within), teacher(probe).clamp(*within), atol=COPY_TOLERANCE)
    ):
        how = "copied"
    else:
        actor.load_state_dict(untrained)
        how = f"imitated, to {_imitate(teacher, env, encoder, actor):.3f} RMS of an action"
    return how


def fit_critic(ppo: ThreadedPPO, env: Environment, algorithm: AlgorithmConfig) -> None:
    """Leave the actor as it is, and the curriculum at its start.

    Each update carries values back by less than a rollout, so a longer horizon takes more of them.
    """
    horizon = 1 / max(1 - algorithm.gamma, 1 / LONGEST_HORIZON)  # [ticks]
    for _ in range(round(CRITIC_HORIZONS * horizon / algorithm.num_steps_per_env)):
        ppo.collect()
        ppo.update_critic_alone()
    env.begin_afresh()


def _copy(policy: Policy, encoder: Encoder, actor: MirrorMlp) -> bool:
    """Invert `plain_layers` on a file that `export_policy` wrote. A wider actor's spare units start without effect."""
    constants = {tensor.name: tensor for tensor in onnx.load_from_string(policy.content).graph.initializer}
    names = [f"layer{k}.{part}" for k in range(len(actor.weights)) for part in ("weight", "bias")]
    if not constants.keys() >= {*names} or f"layer{len(actor.weights)}.weight" in constants:
        return False
    first, first_bias, *others = (numpy_helper.to_array(constants[name]).astype(float) for name in names)
    parts = actor.parts
    to_parts = np.array([[1.0, 1.0], [1.0, -1.0]]) if parts == 2 else np.ones((1, 1))
    encoding = torch.vstack([encoder.matrix, encoder.offset]).double().cpu().numpy()
    basis = actor.output_basis.cpu().numpy()

    def split(matrix: np.ndarray) -> np.ndarray:
        return matrix.reshape(parts, len(matrix) // parts, parts, -1)

    try:
        first = np.linalg.lstsq(encoding, np.vstack([first, first_bias]), rcond=1e-6)[0]
        blocks = [np.einsum("pivo,pv->pio", split(first), to_parts) / parts]
        blocks += [np.einsum("pu,uivo,pv->pio", to_parts, split(layer), to_parts) / parts for layer in others[:-2:2]]
        blocks.append(np.einsum("pu,uia,poa->pio", to_parts, others[-2].reshape(parts, -1, basis.shape[2]), basis))
        bias = basis[0] @ others[-1]
    except ValueError:  # Its sizes are not this robot's, or do not pair up.
        return False
    if any(np.greater(block.shape, weight.shape).any() for block, weight in zip(blocks, actor.weights, strict=True)):
        return False
    for block, weight in zip(blocks, actor.weights, strict=True):
        weight[:, :, : block.shape[2]] = 0.0
        weight[:, : block.shape[1], : block.shape[2]] = weight.new_tensor(block)
    actor.bias.copy_(actor.bias.new_tensor(bias))
    return True


def _imitate(teacher: Teacher, env: Environment, encoder: Encoder, actor: MirrorMlp) -> float:
    """DAgger (Ross, Gordon and Bagnell, 2011). Return the RMS error that is left."""
    fresh = np.ones(env.num_envs, bool)

    def rollout(by_student: bool) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        obs: TensorDict = env.get_observations()
        for _ in range(IMITATION_TICKS):
            encoded, wanted = encoder(obs["actor"]), teacher(obs["actor"], fresh)
            if env.task.feedforward is not None:
                wanted = wanted - env.task.feedforward
            yield encoded, wanted
            action = (actor(encoded) if by_student else wanted) + IMITATION_NOISE * torch.randn_like(wanted)
            obs, _, done, _ = env.step(action)
            fresh[:] = done.cpu().numpy()

    optimizer, samples = Soap(actor.parameters(), 0.0), list[tuple[torch.Tensor, torch.Tensor]]()
    for turn in range(IMITATION_ROUNDS):
        samples += rollout(by_student=turn > 0)
        inputs, targets = (torch.cat(column) for column in zip(*samples, strict=True))
        for rate in np.geomspace(5e-3, 3e-4, IMITATION_UPDATES):
            rows = torch.randint(len(inputs), (IMITATION_BATCH,), device=env.device)
            optimizer.param_groups[0]["lr"] = float(rate)
            optimizer.zero_grad()
            with torch.enable_grad():
                loss = (actor(inputs[rows]) - targets[rows]).square().mean()
                loss.backward()
            optimizer.step()
    return float(loss.sqrt())
