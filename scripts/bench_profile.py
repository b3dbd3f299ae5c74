"""Where a training step's time goes, once the robots walk. Arguments are overrides, as for `sim2real train`."""

import sys
import time
from collections import defaultdict
from typing import Any

from sim2real.experiments.compose import compose_training
from sim2real.learn.config import TrainConfig
from sim2real.learn.trainer import Trainer

WARM_UP, MEASURED = 2_500_000, 1_000_000  # [steps]


def time_calls(owner: object, method: str, seconds: dict[str, float], name: str) -> None:
    original = getattr(owner, method)

    def timed(*args: Any) -> Any:
        began = time.perf_counter()
        result = original(*args)
        seconds[name] += time.perf_counter() - began
        return result

    setattr(owner, method, timed)


def main() -> None:
    values = compose_training(sys.argv[1:])
    config = TrainConfig.parse({key: value for key, value in values.items() if key not in ("run_dir", "resume")})
    trainer = Trainer(config, config.checked_robot())
    while trainer.steps < WARM_UP:
        trainer.iterate()

    seconds: dict[str, float] = defaultdict(float)
    time_calls(trainer.env.sim, "step", seconds, "physics, servos and sensors")
    time_calls(trainer.env, "step", seconds, "rewards, inputs and resets")
    time_calls(trainer.ppo, "act", seconds, "actions and values")
    time_calls(trainer.ppo, "update", seconds, "PPO's update")
    time_calls(trainer, "iterate", seconds, "all")
    start = trainer.steps
    while trainer.steps < start + MEASURED:
        trainer.iterate()

    seconds["rewards, inputs and resets"] -= seconds["physics, servos and sensors"]
    whole = seconds.pop("all")
    for name, spent in {**seconds, "the rest": whole - sum(seconds.values()), "all": whole}.items():
        print(f"{name:28} {1e6 * spent / (trainer.steps - start):5.1f} us a step  {spent / whole:4.0%}")


if __name__ == "__main__":
    main()
