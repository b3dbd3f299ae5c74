"""Measures a simulation's speed and memory. Use a process for each measurement: memory is the whole process's."""

import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import warp as wp

from sim2real.compute.devices import free_memory
from sim2real.physics.simulation import Simulation

WARM_ENVS, WARM_TICKS = 32, 25
LEAST_TICKS = 3
WIGGLE = 0.1  # of the commands about home [rad]
TIPPED = -0.6  # gravity's z in the trunk's frame


def measure(build: Callable[[int], Simulation], num_envs: int, seconds: float) -> tuple[float, int]:
    """Control ticks of all environments per second, from the median tick; and the peak memory that they add [bytes].

    A tick is the actuators, the engine and the sensors. The robots stand under random commands, and start from states
    that a small batch has reached, so that even a few ticks have real contacts. Resets are not timed.
    """
    small = build(WARM_ENVS)
    for _ in range(WARM_TICKS):
        _tick(small)
    device = str(small.batch.device)
    _forget_peak()
    before = _memory(device)

    sim = build(num_envs)
    for name in ("qpos", "qvel"):
        getattr(sim.arrays, name).write(slice(None), getattr(small.arrays, name).read(np.arange(num_envs) % WARM_ENVS))
    _tick(sim)
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < LEAST_TICKS or time.perf_counter() < deadline:
        times.append(_tick(sim))
    return num_envs / float(np.median(times)), max(_memory(device) - before, 0)


def _tick(sim: Simulation) -> float:
    if len(tipped := np.flatnonzero(~(sim.sensors.true_gravity_b.numpy()[:, 2] < TIPPED))):
        sim.reset(tipped)
    home = sim.robot.home
    sim.actuators.signals.command.write(slice(None), sim.rng.normal(home, WIGGLE, (sim.num_envs, len(home))))
    wp.synchronize_device(sim.batch.device)
    began = time.perf_counter()
    sim.step()
    wp.synchronize_device(sim.batch.device)
    return time.perf_counter() - began


def _forget_peak() -> None:
    """The compiler's peak can exceed a small simulation's."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def _memory(device: str) -> int:
    """A figure whose rise is the memory taken [bytes]."""
    if device != "cpu":
        return -free_memory(device)
    with suppress(OSError, IndexError):
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
    if sys.platform == "win32":
        import psutil

        return int(psutil.Process().memory_info().peak_wset)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
