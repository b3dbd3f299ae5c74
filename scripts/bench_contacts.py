"""What contacts between moving bodies cost on `aba`, and what they gain. Each ratio's two sides take turns.

python scripts/bench_contacts.py walking   # training and physics, with self-collision and without
python scripts/bench_contacts.py kick      # training the kick on aba and on MuJoCo
python scripts/bench_contacts.py health    # unsolved steps and dropped contacts in each shipped task

Further arguments are overrides for `sim2real train`.
"""

import argparse
import time
from collections.abc import Callable, Sequence

import numpy as np

from sim2real.experiments.compose import compose_training
from sim2real.experiments.profile import typed
from sim2real.learn.trainer import Trainer

TASKS = ("velocity", "velocity_rough", "velstand", "sitstand", "ground_pick", "ball_kick")


def build(*overrides: str) -> Trainer:
    config = typed(compose_training(overrides))
    trainer = Trainer(config, config.checked_robot())
    if config.init_from:
        trainer.warm_start()
    return trainer


def timed(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def rates(trainers: Sequence[Trainer], steps: float) -> np.ndarray:
    """Of each, as they train on to `steps`: the median iteration's [steps/s]."""
    seconds, first = [], trainers[0].steps
    while trainers[0].steps < steps:
        seconds.append([timed(trainer.iterate) for trainer in trainers])
    return np.asarray((trainers[0].steps - first) / len(seconds) / np.median(seconds, axis=0))


def physics_rates(trainers: Sequence[Trainer]) -> np.ndarray:
    """Of each engine alone, over one tick from each of 40 states of the first's training [steps/s]."""
    sims, seconds = [trainer.env.sim for trainer in trainers], []
    programs = [(sim.batch.program(sim.actuators.stages), sim.batch.program(sim.engine.step(False))) for sim in sims]
    for _ in range(40):
        trainers[0].iterate()
        state, row = sims[0].state_dict(), []
        for sim, (actuate, advance) in zip(sims, programs, strict=True):
            sim.load_state_dict(state)
            row.append(sum((actuate(), timed(advance))[1] for _ in range(sim.robot.config.decimation)))
        seconds.append(row)
        sims[0].load_state_dict(state)
    return np.asarray(sims[0].num_envs / np.median(seconds, axis=0))


def walking(overrides: Sequence[str]) -> None:
    trainers = [build(*overrides, f"physics.self_collision={colliding}") for colliding in (True, False)]
    print("| Steps per second | With self-collision | Without | Cost |\n|---|---|---|---|")

    def show(what: str, figures: np.ndarray) -> None:
        print(f"| {what} | {figures[0]:,.0f} | {figures[1]:,.0f} | {1 - figures[0] / figures[1]:.1%} |", flush=True)

    show("Training, the first 2M steps", rates(trainers, 2e6))
    show("Training, from 2M to 6M", rates(trainers, 6e6))
    show("The engine alone, after that", physics_rates(trainers))


def kick(overrides: Sequence[str]) -> None:
    trainers = [build("task=ball_kick", *overrides, f"physics={engine}") for engine in ("aba", "mujoco")]
    ours, theirs = rates(trainers, 5e5)
    print(f"aba {ours:,.0f} steps/s, mujoco {theirs:,.0f}: {ours / theirs:.1f} times")


def health(overrides: Sequence[str]) -> None:
    """From the start of training, when the robots thrash most."""
    print("| Task | Engine | Physics steps | Unsolved | Of those, with dropped contacts |\n|---|---|---|---|---|")
    for task in TASKS:
        trainer = build(f"task={task}", *overrides)
        while trainer.steps < 2e6:
            metrics = trainer.iterate()
        sim = trainer.env.sim
        counts = " | ".join(f"{metrics[f'health/{name}_steps']:.0f}" for name in ("unsolved", "dropped_contact"))
        print(
            f"| {task} | {sim.engine_name} | {trainer.steps * sim.robot.config.decimation:,} | {counts} |", flush=True
        )


def main() -> None:
    benchmarks = {benchmark.__name__: benchmark for benchmark in (walking, kick, health)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    args = parser.parse_args()
    benchmarks[args.benchmark](args.overrides)


if __name__ == "__main__":
    main()
