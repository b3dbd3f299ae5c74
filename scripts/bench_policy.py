"""Judges a walker beyond its scorecard: at a crawl and at a run, and under pushes. All in the scorecard's MuJoCo."""

import argparse

import numpy as np

from sim2real.evaluate import Bench, EvalConfig
from sim2real.evaluate.bench import CHAINS
from sim2real.evaluate.scorecard import as_trained
from sim2real.runtime import Policy
from sim2real.tasks.common.trials import fell
from sim2real.tasks.velocity.scorecard import COMMANDS, SECONDS, SETTLING

SPEEDS = (0.05, 0.5)  # [m/s]
TRIALS = 10  # of each speed on each chain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", nargs="?", default="velocity")
    parser.add_argument("--push", type=float, default=0.3, help="the most that a push adds along x and y [m/s]")
    parser.add_argument("--pushed-trials", type=int, default=500)
    parser.add_argument("--engine", default="mujoco")
    args = parser.parse_args()
    policy = Policy.load(args.policy)
    conditions = as_trained(policy).plain()
    conditions["physics"]["engine"] = args.engine

    bench = Bench(EvalConfig.parse(conditions))
    cases = [(speed, chain) for speed in SPEEDS for chain in CHAINS]
    twist = np.repeat([(speed, 0.0, 0.0) for speed, _ in cases], TRIALS, axis=0)
    daemon = np.repeat([chain == "daemon" for _, chain in cases], TRIALS)
    trace = bench.run(policy, lambda _: {"twist": twist}, daemon, SECONDS)
    achieved = trace.twist[bench.robot.ticks(SETTLING) :, :, 0].mean(axis=0).reshape(-1, TRIALS).mean(axis=1)
    falls = fell(trace, bench.robot).reshape(-1, TRIALS).sum(axis=1)
    for (speed, chain), result, count in zip(cases, achieved, falls, strict=True):
        print(f"{speed:4} m/s, {chain:6}: {result:.3f} m/s ({result / speed:.0%}), {count} of {TRIALS} fell")

    conditions["randomization"]["push_speed"] = args.push
    trials = np.arange(args.pushed_trials)
    twist = np.array(COMMANDS)[trials // 2 % len(COMMANDS)]
    trace = Bench(EvalConfig.parse(conditions)).run(policy, lambda _: {"twist": twist}, trials % 2 == 1, SECONDS)
    down = fell(trace, bench.robot)
    print(f"pushes of {args.push} m/s: {down.sum()} of {len(trials)} fell ({down.mean():.1%})")
    for command in np.unique(twist[down], axis=0):
        print(f"  {(twist[down] == command).all(axis=1).sum()} at {command}")


if __name__ == "__main__":
    main()
