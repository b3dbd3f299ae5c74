"""The threads that run the update's kernel."""

import ctypes
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch
import warp as wp

from sim2real.learn.ppo.native.kernel import Job, Network, update_kernel
from sim2real.learn.ppo.native.model import NativeModel
from sim2real.spatial.scalar import LANES


class Team:
    """Each of `threads` launches the kernel once for a whole update, and leaves the interpreter free meanwhile."""

    def __init__(self, threads: int, width: int) -> None:
        self.threads, self.width = threads, width
        self.seconds = 0.0  # spent in launches so far, by the clock
        give_way = ctypes.CDLL("kernel32").SwitchToThread if os.name == "nt" else ctypes.CDLL(None).sched_yield
        self._job = Job(sched_yield=ctypes.cast(give_way, ctypes.c_void_p))
        address, kernel = ctypes.addressof(self._job), update_kernel(LANES[width])
        self._launches = [wp.launch(kernel, 1, [address, k], device="cpu", record_cmd=True) for k in range(threads)]
        self._pool = ThreadPoolExecutor(max(threads - 1, 1), thread_name_prefix="update")

    def update(self, models: Sequence[NativeModel], share: Callable[[torch.Tensor], None] | None = None) -> None:
        """Take all steps of models that have begun. `share` may change each gradient in place before it is used."""
        if share:
            for step in range(models[0].record.steps):
                for model in models:
                    model.stop_before_descent(step)
                self._run(models)
                for model in models:
                    share(model.gradient)
        for model in models:
            model.stop_at_end()
        self._run(models)

    def _run(self, models: Sequence[NativeModel]) -> None:
        self._job.networks = (Network * len(models))(*(model.record for model in models))
        self._job.count = len(models)
        start = time.perf_counter()
        others = [self._pool.submit(launch.launch) for launch in self._launches[1:]]
        try:
            self._launches[0].launch()
        finally:  # After Ctrl-C too: the others write to the models' memory.
            for other in others:
                other.result()
        self.seconds += time.perf_counter() - start
