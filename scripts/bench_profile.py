"""Where a training step's time goes once the robots walk, and what more cores would give.

Arguments are overrides, as for `sim2real train`. A trainer on one thread and one on all take turns, from one state.
So do as many separate one-thread trainers as there are threads, all at once: they show what the cores can give.
"""

import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from statistics import median, quantiles

from sim2real.experiments.compose import compose_training
from sim2real.experiments.profile import typed
from sim2real.learn.trainer import Trainer

WARM_UP = 2_000_000  # [steps]
TURNS = 60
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


def timed_together(trainers: list[Trainer], pool: ThreadPoolExecutor) -> float:
    """Microseconds for each step of them all."""
    steps, began = sum(each.steps for each in trainers), time.perf_counter()
    list(pool.map(Trainer.iterate, trainers))
    return 1e6 * (time.perf_counter() - began) / (sum(each.steps for each in trainers) - steps)


def main() -> None:
    many = build()
    separate = [build("++physics.threads=1") for _ in range(many.threads)]
    while many.steps < WARM_UP:
        many.iterate()
    for trainer in separate:
        trainer.load_state_dict(many.state_dict())
        trainer.iterate()

    samples: dict[tuple[int, str], list[float]] = defaultdict(list)
    with ThreadPoolExecutor(many.threads) as pool:
        for _ in range(TURNS):
            for trainer in (separate[0], many):
                for name, value in timed_iteration(trainer).items():
                    samples[trainer.threads, name].append(value)
            samples[many.threads, "separate"].append(timed_together(separate, pool))
    us = {key: median(values) for key, values in samples.items()}
    print(f"us a step  1 thread  {many.threads} threads  share  ratio")
    for name in ("rollout", "update", "serial", "all"):
        alone, shared = us[1, name], us[many.threads, name]
        print(f"{name:9} {alone:9.2f} {shared:10.2f} {shared / us[many.threads, 'all']:6.1%} {alone / shared:6.2f}")
    quick = {key: quantiles(values, n=10)[0] for key, values in samples.items()}  # when the host disturbs least
    for label, times in (("median", us), ("first decile", quick)):
        ours, ceiling = (times[1, "all"] / times[many.threads, name] for name in ("all", "separate"))
        print(f"{label}: {many.threads} threads give {ours:.2f} times one, and separate trainers {ceiling:.2f}")

    # Amdahl's law, with the efficiency that the shared sections have here.
    serial, work = us[many.threads, "serial"], many.threads * (us[many.threads, "rollout"] + us[many.threads, "update"])
    for cores in CORES:
        print(f"estimate on {cores:2} such cores: {1e6 / (serial + work / cores):9,.0f} steps/s, without judging")


if __name__ == "__main__":
    main()
