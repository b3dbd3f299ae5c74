"""`sim2real gpu`: whether training on a device computes what it does on the CPU, and how fast.

The CPU trains for a few iterations, so that the robots are in motion and the optimizers have their moments. Each engine
on the device then goes on from that state. A fused tick draws the same random numbers everywhere, so the two can be
compared number by number.
"""

import copy
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import torch

from sim2real.compute.devices import check_device
from sim2real.errors import InputError
from sim2real.evaluate.scorecard import Check
from sim2real.experiments.compose import compose_training, search_path
from sim2real.experiments.profile import typed
from sim2real.learn.config import TrainConfig
from sim2real.learn.ppo.lstm import LstmConfig
from sim2real.learn.trainer import Trainer

GPU_VERSION = 1
ENGINES = ("aba", "mujoco_warp")
WARM_ITERATIONS, TIMED_ITERATIONS = 3, 5
SHARE = 0.9  # of the environments that must agree. In the others, one engine may find a contact that another does not.
LIMITS = {"actions": 1e-4, "values": 1e-4, "rewards": 1e-4, "next inputs": 2e-3, "update": 1e-2}
STORED = ("actions", "actions_log_prob", "values", "returns", "advantages")


@dataclass(frozen=True)
class Result:
    device: str
    engine: str
    steps_per_second: float | None = None
    checks: Sequence[dict[str, Any]] = ()
    skipped: str | None = None  # why


class GpuCheck:
    """Checks its settings at once. `device=cpu` runs the GPU's form of the kernels on the CPU."""

    def __init__(self, overrides: Sequence[str], config_dir: Path | None) -> None:
        keys = {override.lstrip("+~").partition("=")[0] for override in overrides}
        self._config = c = typed(compose_training([*overrides, *search_path(config_dir)]))
        self._device = c.device if "device" in keys else "cuda"
        self._engines = ENGINES if c.physics.engine == "auto" else (c.physics.engine,)
        if isinstance(c.algorithm, LstmConfig) or c.physics.engine not in ("auto", *ENGINES):
            raise InputError(f"The check is of algorithm=ppo, on {' or '.join(ENGINES)}. Choose among these.")
        check_device(self._device)

    def _trainer(self, device: str, engine: str, lanes: int | None) -> Trainer:
        physics = self._config.physics.plain() | {"engine": engine, "lanes": lanes}
        config = TrainConfig.parse(self._config.plain() | {"device": device, "physics": physics})
        return Trainer(config, config.checked_robot())

    def results(self) -> Iterator[Result]:
        """The CPU's first."""
        reference = self._trainer("cpu", "auto", None)
        if reference.ppo.tick.unfused:
            raise InputError(f"The check needs a fused tick, but {reference.ppo.tick.unfused}. Use task=velocity.")
        for _ in range(WARM_ITERATIONS):
            reference.iterate()
        start = reference.state_dict()
        reference.ppo.collect()
        rollout, change = copy.deepcopy(reference.ppo.storage), _update(reference)
        yield Result("cpu", reference.env.sim.engine_name, _rate(reference))

        for engine in self._engines:
            try:
                trainer = self._trainer(self._device, engine, 1)
            except InputError as error:
                yield Result(self._device, engine, skipped=str(error))
                continue
            gaps = _rollout_gaps(trainer, start, rollout)
            _replace_rollout(trainer.ppo.storage, rollout)
            gaps["update"] = float((_update(trainer) - change).norm() / change.norm())
            checks = [Check(name, gap, LIMITS[name]).plain() for name, gap in gaps.items()]
            yield Result(self._device, engine, _rate(trainer), checks)


def _rollout_gaps(trainer: Trainer, start: dict[str, Any], theirs: Any) -> dict[str, float]:
    """In the first tick from `start`. Later ones drift apart on any two machines."""
    sim = start["env"]["sim"]
    fields = dict.fromkeys(trainer.env.sim.batch.fields) | sim["fields"]  # An engine's own fields stay as they are.
    trainer.load_state_dict(copy.deepcopy(start | {"env": start["env"] | {"sim": sim | {"fields": fields}}}))
    trainer.ppo.collect()
    ours = trainer.ppo.storage
    pairs = {name: (getattr(ours, name)[0], getattr(theirs, name)[0]) for name in ("actions", "values", "rewards")}
    if ours.num_transitions_per_env > 1:
        pairs["next inputs"] = ours.observations["critic"][1], theirs.observations["critic"][1]
    return {name: float((a.cpu() - b).abs().amax(dim=1).quantile(SHARE)) for name, (a, b) in pairs.items()}


def _replace_rollout(ours: Any, theirs: Any) -> None:
    for name in STORED:
        getattr(ours, name).copy_(getattr(theirs, name))
    for name, inputs in theirs.observations.items():
        ours.observations[name].copy_(inputs)
    ours.distribution_params[0].copy_(theirs.distribution_params[0])


def _update(trainer: Trainer) -> torch.Tensor:
    """The change of all weights."""

    def weights() -> torch.Tensor:
        return torch.nn.utils.parameters_to_vector([*ppo.actor.parameters(), *ppo.critic.parameters()]).detach().cpu()

    ppo = trainer.ppo
    before = weights()
    torch.manual_seed(0)
    ppo.update()
    return weights() - before


def _rate(trainer: Trainer) -> float:
    """Steps per second. An iteration ends by reading its metrics, so the device has finished it."""
    rates = []
    for _ in range(TIMED_ITERATIONS):
        began, before = time.perf_counter(), trainer.steps
        trainer.iterate()
        rates.append((trainer.steps - before) / (time.perf_counter() - began))
    return median(rates)


def passed(results: Sequence[Result]) -> bool:
    checks = [check for result in results for check in result.checks]
    return bool(checks) and all(check["passed"] for check in checks)


def describe(result: Result, reference: Result) -> str:
    start = f"{result.engine} on {result.device}:"
    if result.steps_per_second is None or reference.steps_per_second is None:
        return f"{start} skipped. {result.skipped}"
    ratio = f", {result.steps_per_second / reference.steps_per_second:.2g} times the reference" if result.checks else ""
    lines = [
        f"  {'ok    ' if check['passed'] else 'FAILED'} {check['name']:<12} differ by {check['value']:.1e}, "
        f"of {check['at_most']:g} allowed"
        for check in result.checks
    ]
    return "\n".join([f"{start} trains at {result.steps_per_second:,.0f} steps/s{ratio or ', the reference'}", *lines])
