"""Where a training step's time goes once the robots walk, and what more cores would give.

Arguments are overrides, as for `sim2real train`. A trainer on one thread and one on all take turns, from one state.
"""

import sys
import time
from collections import defaultdict
from statistics import median

from sim2real.experiments.compose import compose_training
from sim2real.experiments.profile import typed
from sim2real.learn.trainer import Trainer

WARM_UP = 2_000_000  # [steps]
TURNS = 20
CORES = (4, 8, 16)


def build(*overrides: str) -> Trainer:
    config = typed(compose_training([*sys.argv[1:], *overrides]))
    return Trainer(config, config.checked_robot())


def timed_iteration(trainer: Trainer) -> dict[str, float]:
    """Microseconds for each step. What is in neither of the two shared sections is serial."""

    def clocks() -> list[float]:
        return [trainer.env.sim.batch.parallel_seconds, trainer.ppo.parallel_seconds, time.perf_counter()]

    steps, before = trainer.steps, clocks()
    trainer.iterate()
    rollout, update, whole = (1e6 * (b - a) / (trainer.steps - steps) for a, b in zip(before, clocks(), strict=True))
    return {"rollout": rollout, "update": update, "serial": whole - rollout - update, "all": whole}


def main() -> None:
    many, one = build(), build("++physics.threads=1")
    while many.steps < WARM_UP:
        many.iterate()
    one.load_state_dict(many.state_dict())
    one.iterate(), many.iterate()

    samples: dict[tuple[int, str], list[float]] = defaultdict(list)
    for _ in range(TURNS):
        for trainer in (one, many):
            for name, value in timed_iteration(trainer).items():
                samples[trainer.threads, name].append(value)
    us = {key: median(values) for key, values in samples.items()}
    print(f"us a step  1 thread  {many.threads} threads  share  ratio")
    for name in ("rollout", "update", "serial", "all"):
        alone, shared = us[1, name], us[many.threads, name]
        print(f"{name:9} {alone:9.2f} {shared:10.2f} {shared / us[many.threads, 'all']:6.1%} {alone / shared:6.2f}")

    # Amdahl's law, with the efficiency that the shared sections have here.
    serial, work = us[many.threads, "serial"], many.threads * (us[many.threads, "rollout"] + us[many.threads, "update"])
    for cores in CORES:
        print(f"estimate on {cores:2} such cores: {1e6 / (serial + work / cores):9,.0f} steps/s, without judging")


if __name__ == "__main__":
    main()
