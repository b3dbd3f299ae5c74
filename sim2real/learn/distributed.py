"""One training over the processes that `torchrun` starts.

Each process simulates its share of the environments. They average their gradients, and so keep the same networks.
The first leads: it alone logs, judges and writes, and it tells the others when to iterate, save and load.
"""

import io
import os
import signal
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from sim2real.compute.batch import available_cores
from sim2real.errors import InputError
from sim2real.learn.config import TrainConfig
from sim2real.learn.ppo.base import EncodedPPO
from sim2real.learn.ppo.lstm import LstmConfig, RecurrentPPO
from sim2real.learn.ppo.mlp import ThreadedPPO
from sim2real.learn.trainer import Trainer
from sim2real.robot import Robot


class _SharedRate(EncodedPPO):
    """Adapts to the mean of all processes' KL divergences, so that they keep the same learning rate."""

    def _adapt_learning_rate(self, kl: float) -> None:
        super()._adapt_learning_rate(_mean(torch.tensor(kl)).item())


class _SharedRecurrentPPO(_SharedRate, RecurrentPPO):
    def _build(self) -> None:
        super()._build()
        # With these, rsl_rl's update averages the gradients.
        self.is_multi_gpu, self.gpu_global_rank, self.gpu_world_size = True, dist.get_rank(), dist.get_world_size()


class _SharedThreadedPPO(_SharedRate, ThreadedPPO):
    pass


def _share_gradient(gradient: torch.Tensor) -> None:
    gradient.copy_(_mean(gradient))


def _mean(values: torch.Tensor) -> torch.Tensor:
    dist.all_reduce(values)
    return values / dist.get_world_size()


def own_share(config: TrainConfig, rank: int, processes: int, local_rank: int, local_processes: int) -> TrainConfig:
    """The config of one process, such that all together train as `config` says."""
    if config.num_envs % processes:
        raise InputError(f"num_envs={config.num_envs} does not divide among {processes} processes. Choose a multiple.")
    if config.device.startswith("cuda:"):
        raise InputError("Under torchrun each process takes the GPU of its rank. Use device=cuda.")
    values = config.plain()
    values["num_envs"] //= processes
    values["task"]["curriculum"]["steps"] = max(1, values["task"]["curriculum"]["steps"] // processes)
    values["seed"] = int(np.random.default_rng([config.seed, rank]).integers(1 << 62))
    values["physics"]["threads"] = config.physics.threads or max(1, available_cores() // local_processes)
    values["device"] = f"cuda:{local_rank}" if config.device == "cuda" else config.device
    return TrainConfig.parse(values, f"Each of {processes} processes")


def _this_share(config: TrainConfig) -> TrainConfig:
    here = int(os.environ["LOCAL_RANK"]), int(os.environ["LOCAL_WORLD_SIZE"])
    return own_share(config, dist.get_rank(), dist.get_world_size(), *here)


class Member(Trainer):
    """Every process must make the same calls."""

    def __init__(self, config: TrainConfig, robot: Robot) -> None:
        share = _this_share(config)
        if share.device != "cpu":
            torch.cuda.set_device(share.device)
        super().__init__(share, robot)
        self.config, self.processes = config, dist.get_world_size()
        self._share_networks()

    def _share_networks(self) -> None:
        self.ppo.broadcast_parameters()

    def _learner(self, threads: int) -> RecurrentPPO | ThreadedPPO:
        algorithm = self.config.algorithm
        if isinstance(algorithm, LstmConfig):
            return _SharedRecurrentPPO(self.env, algorithm)
        return _SharedThreadedPPO(self.env, algorithm, threads, _share_gradient)

    def iterate(self) -> dict[str, float]:
        each = self._gathered(super().iterate())
        return {
            name: sum(metrics[name] for metrics in each) / (1 if name.startswith("health/") else len(each))
            for name in each[0]
        }

    def state_dict(self) -> dict[str, Any]:
        first, *others = self._gathered(super().state_dict())
        return dict(first) | {"peers": dict(enumerate(others, 1))}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        rank = dist.get_rank()
        super().load_state_dict({**state, **state["peers"][rank]} if rank else state)

    def _gathered(self, own: Any) -> list[Any]:
        each: list[Any] = [None] * self.processes
        dist.all_gather_object(each, _packed(own))
        return [_unpacked(content) for content in each]


def _packed(value: Any) -> bytes:
    """Plain pickling, as in torch's collectives, keeps a tensor on its sender's GPU and fails on unsigned ones."""
    torch.save(value, content := io.BytesIO())
    return content.getvalue()


def _unpacked(content: bytes) -> Any:
    return torch.load(io.BytesIO(content), map_location="cpu", weights_only=False)


class Leader(Member):
    """Used like a `Trainer`, while the other processes `follow`."""

    def __init__(self, config: TrainConfig, robot: Robot) -> None:
        _this_share(config)  # Only one process reports a mistake.
        _order("begin", config.plain())
        super().__init__(config, robot)

    def warm_start(self) -> str:
        _order("warm_start")
        return super().warm_start()

    def set_weight_factors(self, factors: Mapping[str, float]) -> None:
        _order("set_weight_factors", factors)
        super().set_weight_factors(factors)

    def iterate(self) -> dict[str, float]:
        _order("iterate")
        return super().iterate()

    def state_dict(self) -> dict[str, Any]:
        _order("state_dict")
        return super().state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        _order("load_state_dict", state)


def _order(*message: Any) -> tuple[Any, ...]:
    """The leader's message, in every process."""
    box = [_packed(message)]
    dist.broadcast_object_list(box)
    return tuple(_unpacked(box[0]))


def follow() -> None:
    """Do what the leader does, until it leaves. Its exit status is the run's."""
    for number in (signal.SIGINT, signal.SIGTERM):  # The leader needs this process for its last checkpoint.
        signal.signal(number, signal.SIG_IGN)
    member = None
    while True:
        try:
            name, *arguments = _order()
        except RuntimeError:  # The connection closed.
            return
        if member is None:
            config = TrainConfig.parse(arguments[0])
            member = Member(config, config.checked_robot())
        else:
            getattr(member, name)(*arguments)


@contextmanager
def joined() -> Iterator[int]:
    """Join the other processes, and give this one's rank. On one machine they listen on loopback only."""
    rank, processes = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    store = None
    if processes == int(os.environ["LOCAL_WORLD_SIZE"]):
        loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
        for library in ("GLOO", "NCCL"):
            os.environ.setdefault(f"{library}_SOCKET_IFNAME", loopback)
        if os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True":  # torch's own store would listen everywhere.
            address = ("127.0.0.1", int(os.environ["MASTER_PORT"]))
            listener = None if rank else socket.create_server(address).detach()
            store = dist.TCPStore(*address, processes, rank == 0, master_listen_fd=listener)
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() and dist.is_nccl_available() else "gloo"
    dist.init_process_group(backend, store=store, rank=rank, world_size=processes)
    try:
        yield rank
    finally:
        dist.destroy_process_group()
