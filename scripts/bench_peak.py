"""The share of the cores' floating-point peak that the `aba` step reaches, on walking robots.

The peak is measured, as chains of fused multiply-adds on the same lanes and threads. The step's operations are counted
by a second build of the kernel, in which every +, -, *, / and square root on lanes also raises a counter, unless its
result is unused. Comparisons, selects, sines and cosines count as nothing.
"""

import argparse
import ctypes
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from statistics import median
from typing import Any

import warp as wp

NUM_ENVS = 4096
STEPS = 40
ARITHMETIC = ("r = a + b;", "r = a - b;", "r = a * b;", "r = a / b;", "elementwise_sqrt")
# The compiler takes the function for pure, so it drops the calls that it would drop the operations for.
COUNTED = """
struct Counter {{
    __attribute__((const, noinline, optnone)) static V raised(V r) {{ *(long long*){address}ULL += 1; return r; }}
}};
r = Counter::raised(r);
"""
CHAINS, TURNS = 12, 100_000  # Enough independent chains to fill two pipelines, and few enough for 16 registers.
FMA_CHAINS = """
#pragma clang fp contract(fast)
typedef float V __attribute__((ext_vector_type({width})));
V x[{chains}], total = 0.0f;
for (int k = 0; k < {chains}; ++k) {{ __builtin_memcpy(&x[k], &seed, sizeof(V)); x[k] += (float)k; }}
for (int turn = 0; turn < {turns}; ++turn)
    _Pragma("unroll") for (int k = 0; k < {chains}; ++k) x[k] = x[k] * 0.999f + 0.001f;
for (int k = 0; k < {chains}; ++k) total += x[k];
auto out = seed; __builtin_memcpy(&out, &total, sizeof(V)); return out;
"""


def measure_steps(read: Callable[[], float], threads: int | None) -> tuple[Any, list[float]]:
    """The simulation, and how far `read()` moves in each of its engine's steps."""
    from bench_physics import walking_robots

    from sim2real.physics import PhysicsConfig
    from sim2real.runtime import Policy

    sim = walking_robots(Policy.load("velocity"), NUM_ENVS, PhysicsConfig(engine="aba", threads=threads))
    actuators, engine = sim.batch.program(sim.actuators.stages), sim.batch.program(sim.engine.step(False))
    changes = []
    for _ in range(STEPS):
        actuators()
        before = read()
        engine()
        changes.append(read() - before)
    return sim, changes


def count_operations(cache: str) -> float:
    """In a process that has not imported the kernels yet."""
    os.environ["WARP_CACHE_PATH"] = cache
    counter, native = ctypes.c_int64(), wp.func_native

    def counting(snippet: str, **options: Any) -> Any:
        if not any(operation in snippet for operation in ARITHMETIC):
            return native(snippet, **options)
        body, store = snippet.rsplit("\n", 1)
        return native(body + COUNTED.format(address=ctypes.addressof(counter)) + store)

    wp.func_native = counting
    sim, counts = measure_steps(lambda: counter.value, threads=1)
    return float(median(counts) * sim.batch.width)


def peak(threads: int) -> float:
    """[FLOP/s]"""
    from sim2real.compute.batch import Batch, Launch, kernel

    batch = Batch(1024, threads=threads)
    Lanes: Any = batch.scalar

    @wp.func_native(FMA_CHAINS.format(width=batch.width, chains=CHAINS, turns=TURNS))
    def chains(seed: Lanes) -> Lanes: ...

    @kernel
    def burn(values: wp.array[Any]) -> None:
        values[wp.tid()] = chains(values[wp.tid()])

    program, seconds = batch.program([Launch(burn, [batch.field("values", 1.0)])]), []
    for _ in range(STEPS):
        began = time.perf_counter()
        program()
        seconds.append(time.perf_counter() - began)
    return 2 * CHAINS * TURNS * batch.num_envs / min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()

    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(1, spawn) as child:
        operations = child.submit(count_operations, cache).result()
    sim, seconds = measure_steps(time.perf_counter, args.threads)
    reached, most = operations / median(seconds), peak(sim.batch.threads)
    print(f"{sim.batch.threads} threads, {sim.batch.width} lanes")
    print(f"{operations / NUM_ENVS:,.0f} operations per robot and physics step")
    print(f"{reached / 1e9:.0f} of {most / 1e9:.0f} GFLOP/s: {reached / most:.0%} of the peak")


if __name__ == "__main__":
    main()
