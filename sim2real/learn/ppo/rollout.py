"""PPO's rollout as one program: the networks, the exploration noise, the ticks, and the returns.

With a fused tick, a CPU thread takes a block of environments through all of it without returning to Python, and a GPU
is never waited for.
"""

import math

import numpy as np
import torch
import warp as wp
from rsl_rl.algorithms import PPO

from sim2real.compute.batch import Field, Launch, Repeat, kernel
from sim2real.compute.trace.recorder import Recorder
from sim2real.env import Environment
from sim2real.env.fused import Tick
from sim2real.learn.ppo.forward import Forward
from sim2real.learn.ppo.network import Encoder

BLOCK = 256  # [environments]; enough to hide the cost of a launch, and few enough to stay in the caches


@wp.func_native("""
const long size = storage.shape[2], stride = values.strides[0] / 4;
float* row = storage.data + ((long)t * storage.shape[1] + i) * size;
for (long k = 0; k < size; ++k) row[k] = values.data[k * stride + e];
""")
def _copy_column(values: wp.array2d[float], e: int, storage: wp.array3d[float], t: int, i: int) -> None:
    """storage[t, i, :] = values[:, e], without Warp's arithmetic on each index."""


@kernel
def _store(ids: wp.array[int], slot: wp.array[int], values: wp.array2d[float], storage: wp.array3d[float]) -> None:
    e = wp.tid()
    if ids[e] >= 0:
        _copy_column(values, e, storage, slot[e], ids[e])


@kernel
def _store_outcome(
    gamma: float, ids: wp.array[int], reward: wp.array[float], done: wp.array[float], timed_out: wp.array[float],
    value: wp.array2d[float], log_prob: wp.array[float], slot: wp.array[int], rewards: wp.array3d[float],
    dones: wp.array3d[wp.uint8], values: wp.array3d[float], log_probs: wp.array3d[float],
) -> None:  # fmt: skip
    """An episode that was cut short would have gone on to earn its value. This ends the slot."""
    e = wp.tid()
    t, i = slot[e], ids[e]
    if i >= 0:
        rewards[t, i, 0] = reward[e] + gamma * value[0, e] * timed_out[e]
        dones[t, i, 0] = wp.uint8(done[e])
        values[t, i, 0] = value[0, e]
        log_probs[t, i, 0] = log_prob[e]
    slot[e] = (t + 1) % rewards.shape[0]


@kernel
def _estimate_advantages(
    gamma: float, lam: float, ids: wp.array[int], last_value: wp.array2d[float], rewards: wp.array3d[float],
    dones: wp.array3d[wp.uint8], values: wp.array3d[float], advantages: wp.array3d[float], returns: wp.array3d[float],
) -> None:  # fmt: skip
    """GAE (Schulman et al., 2016): A_t = r_t + gamma V_t+1 - V_t + gamma lam A_t+1, within an episode."""
    e = wp.tid()
    i = ids[e]
    if i < 0:
        return
    ahead = last_value[0, e]
    for t in range(rewards.shape[0] - 1, -1, -1):
        advantage = rewards[t, i, 0] + wp.where(dones[t, i, 0] == wp.uint8(0), gamma * ahead, 0.0) - values[t, i, 0]
        advantages[t, i, 0] = advantage
        returns[t, i, 0] = values[t, i, 0] + advantage
        ahead = values[t, i, 0] + lam * advantage


class Rollout:
    """A call fills the storage of `ppo` as its own `act`, `process_env_step` and `compute_returns` would."""

    def __init__(self, ppo: PPO, encoders: dict[str, Encoder], env: Environment, tick: Tick) -> None:
        self._ppo, self._env, self._tick = ppo, env, tick
        batch, storage = env.sim.batch, ppo.storage
        storage.distribution_params = (torch.zeros_like(storage.actions), torch.zeros_like(storage.actions))
        self._networks = {"actor": ppo.actor.mlp, "critic": ppo.critic.mlp}
        self._forwards = {name: Forward(batch, network) for name, network in self._networks.items()}
        actor, critic = self._forwards.values()
        mean, value = (Field(batch, np.zeros(size, np.float32)) for size in (env.num_actions, 1))
        log_prob, slot = Field(batch, np.zeros((), np.float32)), Field(batch, np.zeros((), np.int32))

        with torch.no_grad(), Recorder(batch, env.stream) as recorder:
            seen, privileged = env.observations.values()
            actor.inputs.torch().copy_(encoders["actor"](seen))
            critic.inputs.torch().copy_(encoders["critic"](torch.hstack([seen, privileged])))
        encode = recorder.recording().stages

        with torch.no_grad(), Recorder(batch, env.stream) as recorder:
            actor_bias, critic_bias, log_std = (recorder.live(np.zeros(len(each))) for each in self._live())
            mean.torch().copy_(self._networks["actor"].output(actor.parts.torch(), actor_bias))
            value.torch().copy_(self._networks["critic"].output(critic.parts.torch(), critic_bias))
            noise = recorder.rng.normal(size=(env.num_envs, env.num_actions))
            tick.action.torch().copy_(mean.torch() + noise * log_std.exp())
            log_prob.torch().copy_(-(noise.square() / 2 + log_std + math.log(2 * math.pi) / 2).sum(dim=1))
        self._sampling = recorder.recording()

        def store(field: Field, where: torch.Tensor) -> Launch:
            return Launch(_store, [batch.ids, slot, field, wp.from_torch(where)])

        rewards, dones, values, log_probs, advantages, returns = (
            wp.from_torch(getattr(storage, name))
            for name in ("rewards", "dones", "values", "actions_log_prob", "advantages", "returns")
        )
        outcome = [tick.reward, tick.done, tick.timed_out, value, log_prob]
        step = [
            *encode,
            actor.stage,
            critic.stage,
            *self._sampling.stages,
            *(store(forward.inputs, storage.observations[name]) for name, forward in self._forwards.items()),
            store(mean, storage.distribution_params[0]),
            store(tick.action, storage.actions),
            *tick.stages,
            Launch(_store_outcome, [ppo.gamma, batch.ids, *outcome, slot, rewards, dones, values, log_probs]),
        ]
        last_value = [*encode, critic.stage, *self._sampling.stages]
        estimate = [ppo.gamma, ppo.lam, batch.ids, value, rewards, dones, values, advantages, returns]
        stages = [Repeat(storage.num_transitions_per_env, step), *last_value, Launch(_estimate_advantages, estimate)]
        self._run = batch.program(stages, BLOCK)

    def _live(self) -> list[torch.Tensor]:
        return [*(network.bias for network in self._networks.values()), self._ppo.actor.distribution.log_std_param]

    @torch.no_grad()
    def __call__(self) -> None:
        storage = self._ppo.storage
        for forward in self._forwards.values():
            forward.refresh()
        torch.cat(self._live(), out=self._sampling.settings)
        self._tick.begin()
        self._run()
        storage.step = storage.num_transitions_per_env
        storage.distribution_params[1].copy_(self._ppo.actor.distribution.log_std_param.exp())
        spread, mean = torch.std_mean(storage.advantages)
        storage.advantages.sub_(mean).div_(spread + 1e-8)
        self._tick.settle(storage.step)
