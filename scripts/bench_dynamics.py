"""Times the dynamics against the number of joints, beside Pinocchio's, on one thread and the same random trees.

Both are timed through their Python interfaces over a whole batch, copies in and out included. Pinocchio runs its
batched functions, which loop in C++, in float64; ours compute in float32, several states to a SIMD register. Pinocchio
has no batched inverse inertia, so that is one call for each state.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pinocchio as pin

from sim2real.dynamics import Dynamics

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from random_trees import Twin, random_poses, random_tree


def microseconds(call: Callable[[], object], states: int, repeats: int) -> float:
    """For each state, in the fastest of `repeats` calls after a first."""
    seconds = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - began)
    return 1e6 * min(seconds[1:]) / states


def measure(joints: int, states: int, lanes: int | None, repeats: int) -> tuple[dict[str, float], list[float]]:
    """The times, and each form's largest difference from Pinocchio's accelerations as a share of the largest."""
    rng = np.random.default_rng(joints)
    model = random_tree(rng, joints, floating=False, plain=True)
    qpos = random_poses(rng, model, states).astype(np.float32)
    qvel, effort = rng.normal(size=(2, states, joints)).astype(np.float32)
    ours, twin = Dynamics(model, states, lanes=lanes, threads=1), Twin(model)
    pool = pin.ModelPool(twin.model, 1)
    q, v, tau = (np.asfortranarray(values.T, float) for values in (qpos - model.qpos0, qvel, effort))

    calls: dict[str, Callable[[], object]] = {
        "forward, world": lambda: ours.forward(qpos, qvel, effort),
        "forward, link": lambda: ours.forward(qpos, qvel, effort, frame="link"),
        "Pinocchio aba": lambda: pin.abaInParallel(1, pool, q, v, tau),
        "inverse": lambda: ours.inverse(qpos, qvel, effort),
        "Pinocchio rnea": lambda: pin.rneaInParallel(1, pool, q, v, tau),
        "inverse inertia": lambda: ours.inverse_inertia(qpos),
        "Pinocchio Minv": lambda: [pin.computeMinverse(twin.model, twin.data, pose) for pose in q.T],
    }
    expected = pin.abaInParallel(1, pool, q, v, tau).T
    results = [ours.forward(qpos, qvel, effort).qacc, ours.forward(qpos, qvel, effort, frame="link").qacc]
    errors = [np.abs(result - expected).max() / np.abs(expected).max() for result in results]
    return {name: microseconds(call, states, repeats) for name, call in calls.items()}, errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--joints", type=int, nargs="+", default=[8, 16, 32, 64, 128])
    parser.add_argument("--states", type=int, default=1024)
    parser.add_argument("--lanes", type=int)
    parser.add_argument("--repeats", type=int, default=10)
    args = parser.parse_args()

    times, errors = zip(*(measure(n, args.states, args.lanes, args.repeats) for n in args.joints), strict=True)
    print(f"Microseconds for each of {args.states} states, on one thread. The exponent p fits time = c joints^p.")
    print(f"{'joints':16}" + "".join(f"{n:9}" for n in args.joints) + f"{'p':>7}")
    for name in times[0]:
        row = [column[name] for column in times]
        exponent = np.polyfit(np.log(args.joints), np.log(row), 1)[0] if len(set(args.joints)) > 1 else np.nan
        print(f"{name:16}" + "".join(f"{value:9.2f}" for value in row) + f"{exponent:7.2f}")
    for name, row in zip(("error, world", "error, link"), np.transpose(errors), strict=True):
        print(f"{name:16}" + "".join(f"{value:9.0e}" for value in row))


if __name__ == "__main__":
    main()
