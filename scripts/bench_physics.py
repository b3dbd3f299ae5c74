"""Times the `aba` engine against `mujoco.batch` on the same model, states and threads, in one run.

A policy walks the robots first, so that the states have the contacts and sticking joints of real training. Both
engines then replay the same joint forces from those states. Both run without self-collision, whose cost
bench_contacts.py has. MuJoCo is given the bare model (no sensors or visual shapes) and is timed inside
`Batch.step` only.
"""

import argparse
import time

import mujoco
import mujoco.batch
import numpy as np

from sim2real.evaluate.scorecard import as_trained
from sim2real.evaluate.simulated import SimulatedRobots
from sim2real.physics import PhysicsConfig, Simulation
from sim2real.runtime import ControlLoop, Policy


def walking_robots(policy: Policy, num_envs: int, physics: PhysicsConfig) -> Simulation:
    config = as_trained(policy)
    sim = Simulation(config.checked_robot(), config.actuator, config.randomization, num_envs, physics)
    robots, loop = SimulatedRobots(sim, policy.interface), ControlLoop(policy, np.zeros(num_envs))
    twist = np.random.default_rng(0).uniform((-0.2, -0.1, -1), (0.4, 0.1, 1), (num_envs, 3))
    for _ in range(100):
        robots.write(loop.tick(robots.read(), {"twist": twist}))
    return sim


def bare_mujoco(sim: Simulation) -> mujoco.batch.Batch:
    spec = sim.robot.spec.copy()
    for geom in spec.geoms:
        if not geom.contype and not geom.conaffinity:
            spec.delete(geom)
        elif geom.type != mujoco.mjtGeom.mjGEOM_PLANE:
            geom.conaffinity = 0
    model = spec.compile()
    model.vis.global_.bvactive = 0
    model.dof_armature[:] = sim.model.dof_armature
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return mujoco.batch.Batch(model, sim.num_envs, sim.batch.threads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="velocity")
    parser.add_argument("--num-envs", type=int, default=4096)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--lanes", type=int)
    parser.add_argument("--steps", type=int, default=40, help="physics steps to time")
    args = parser.parse_args()

    physics = PhysicsConfig.parse(
        {"engine": "aba", "self_collision": False, "lanes": args.lanes, "threads": args.threads}
    )
    sim = walking_robots(Policy.load(args.policy), args.num_envs, physics)
    reference, arrays = bare_mujoco(sim), sim.arrays
    actuators, engine = sim.batch.program(sim.actuators.stages), sim.batch.program(sim.engine.step(False))
    inputs = [(reference.bind(name), getattr(arrays, name)) for name in ("qpos", "qvel")]
    inputs += [(reference.bind("qfrc_applied"), arrays.effort)]
    inputs += [
        (reference.expand("dof_frictionloss"), arrays.friction),
        (reference.expand("dof_damping"), arrays.damping),
    ]

    seconds = np.zeros((args.steps, 2))
    for step in range(args.steps):
        actuators()
        for values, field in inputs:
            values[:] = field.numpy()
        for column, advance in enumerate((engine, reference.step)):
            began = time.perf_counter()
            advance()
            seconds[step, column] = time.perf_counter() - began
    gap = np.abs(reference.qvel - arrays.qvel.numpy()).max()

    ours, theirs = args.num_envs / sim.robot.config.decimation / np.median(seconds, axis=0)
    print(f"{args.num_envs} environments, {sim.model.nv} DOFs, {sim.batch.threads} threads, {sim.batch.width} lanes")
    print(f"aba           {ours:9,.0f} control steps/s")
    print(f"mujoco.batch  {theirs:9,.0f} control steps/s")
    print(f"ratio         {ours / theirs:9.1f}")
    print(f"largest difference in speed after the last step: {gap:.1e}")


if __name__ == "__main__":
    main()
