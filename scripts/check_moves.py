"""Ask for each move at random speeds and turns, then end as `drive` does; and count the trials that stay upright.

Every trial has its own `Switcher` on a randomized robot, and is judged by the simulation's true pose.
"""

import argparse
import json

import numpy as np

from sim2real.compute.batch import Field
from sim2real.evaluate.simulated import SimulatedRobots
from sim2real.experiments.conditions import conditions_for
from sim2real.interface import Readings
from sim2real.physics import Simulation
from sim2real.physics.measures import Measures
from sim2real.runtime import timing
from sim2real.runtime.falls import FALLEN_GRAVITY_Z
from sim2real.runtime.lowering import Lowering
from sim2real.runtime.repertoire import GAITS, Repertoire
from sim2real.runtime.switcher import Switcher
from sim2real.tasks.common.stance import STANCE_HEIGHT

POLICIES = ("velstand", "sitstand", "ground_pick", "ball_kick")
TWISTS = (-0.32, -0.32, -1.6), (0.42, 0.32, 1.6)  # the whole range that the shipped walkers trained on
MIN_SHARE = 0.98


class Trial:
    """It walks, makes its move with the twist still commanded, and walks on for 2 s. Then it is lowered."""

    def __init__(self, repertoire: Repertoire, move: str, daemon: bool, rng: np.random.Generator) -> None:
        self.move, self._switcher = move, Switcher(repertoire, daemon)
        self._twist = (rng.uniform(*TWISTS) * 1.3).clip(*TWISTS)  # Many are at full speed.
        self._ask_at, self._seated, self._walked = rng.uniform(1.0, 2.0), 0.0, 0.0
        self._lowering: Lowering | None = None
        self._targets = np.zeros(0)
        self.stage, self.waited = "walk", 0.0

    def tick(self, readings: Readings, time: float, dt: float) -> np.ndarray:
        switcher = self._switcher
        if self._lowering:
            self.stage = "limp" if self._lowering.done else "lowering"
            return self._lowering.tick(readings)
        if self.stage == "walk" and time >= self._ask_at:
            self.stage = "asked" if switcher.ask(self.move) is None else "refused"
        self._seated += dt * (switcher.doing == "sit")
        if switcher.doing == "sit" and self._seated >= timing.SIT_SECONDS + 1:
            switcher.ask(self.move)
        self._targets = switcher.tick(readings, {"twist": self._twist})
        self.waited += dt * (self.stage == "asked")
        self.stage = "moved" if switcher.began else "refused" if switcher.dropped else self.stage
        self._walked += dt * (self.stage == "moved" and switcher.doing in GAITS)
        if self.stage == "moved" and self._walked >= 2.0:
            self.stage = "halted"
            switcher.halt()
        if switcher.at_rest and switcher.repertoire.body:
            self._lowering = Lowering(switcher.repertoire.body, switcher.repertoire.resting.interface, self._targets)
        return self._targets


def trials(sources: list[str], count: int, engine: str = "mujoco") -> dict[str, dict[str, float]]:
    """For each move and for the end: the share of good trials, and the worst figures."""
    repertoire, rng = Repertoire.load(sources), np.random.default_rng(0)
    runs = [Trial(repertoire, move, k % 2 > 0, rng) for move in repertoire.moves for k in range(count)]
    config = conditions_for(repertoire.resting, [f"physics={engine}"])
    sim = Simulation(robot := config.checked_robot(), config.actuator, config.randomization, len(runs), config.physics)
    robots, true = SimulatedRobots(sim, repertoire.resting.interface), Measures(sim, Field.numpy, np.asarray)
    stood, fell = np.zeros((2, len(runs)), bool)
    tilt, drop, limp_s = np.zeros((3, len(runs)))
    for tick in range(robot.ticks(30.0)):
        readings, dt = vars(robots.read()).values(), robot.control_dt
        own = [Readings(*(values[k : k + 1] for values in readings)) for k in range(len(runs))]
        targets = np.vstack([run.tick(now, tick * dt, dt) for run, now in zip(runs, own, strict=True)])
        stages = np.array([run.stage for run in runs])
        ending, limp = np.isin(stages, ("lowering", "limp")), stages == "limp"
        sim.actuators.signals.enabled.write(np.flatnonzero(limp), 0.0)
        robots.write(targets)
        bowing = np.array([run.move == "ground_pick" for run in runs]) & (stages == "moved")
        fell |= (true.gravity_b[:, 2] > FALLEN_GRAVITY_Z) & ~bowing & ~ending
        upright = (true.gravity_b[:, 2] < -0.95) & (true.height > STANCE_HEIGHT * robot.home_qpos[2])
        stood = np.where(stages == "halted", upright & (true.force_off_feet() == 0), stood)
        tilt = np.maximum(tilt, ending * np.degrees(np.arccos(np.clip(-true.gravity_b[:, 2], -1, 1))))
        drop, limp_s = np.maximum(drop, ending * -true.qvel[:, 2]), limp_s + limp * dt
        if limp_s.min() >= 2.0:
            break
    good, waits = (stood & ~fell).reshape(-1, count), np.reshape([run.waited for run in runs], (-1, count))
    figures = {
        move: {"share": good[k].mean(), "median_wait_s": np.median(waits[k]), "longest_wait_s": waits[k].max()}
        for k, move in enumerate(repertoire.moves)
    }
    low = (limp_s > 0) & (tilt < 30) & (true.height < 0.64 * robot.home_qpos[2])
    figures["end"] = {"share": low.mean(), "most_tilt_deg": tilt.max(), "fastest_descent_m_s": drop.max()}
    return {name: {key: round(float(value), 3) for key, value in row.items()} for name, row in figures.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="*", default=POLICIES, metavar="POLICY", help="a walker, and the moves")
    parser.add_argument("--trials", type=int, default=100, help="of each move, half of them on each action chain")
    parser.add_argument("--physics", default="mujoco", help="the engine")
    args = parser.parse_args()
    if len(args.policies) < 2 or args.trials < 1:
        parser.error("give a walker and at least one move, and at least one trial")
    figures = trials(args.policies, args.trials, args.physics)
    print(json.dumps(figures, indent=2))
    return 0 if all(row["share"] >= MIN_SHARE for row in figures.values()) else 1


if __name__ == "__main__":
    raise SystemExit(main())
