"""Per-environment storage, and kernels launched over it on lanes and threads.

Storage has the environment as its fastest axis, so that neighbouring environments fill a lane, and coalesce on a
GPU. Kernels index it `[..., e]`. Outside kernels it is seen as (num_envs, ...), with no lanes and no padding.

On CUDA, programs run on torch's default stream, in order with the tensor operations on their fields. Only
`Field.numpy` and `Field.read` wait for the GPU.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib import import_module
from itertools import groupby, pairwise
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import numpy.typing as npt
import warp as wp

from sim2real.compute.devices import can_capture, start_warp
from sim2real.errors import InputError
from sim2real.spatial.scalar import LANES

CACHE_LINE = 16  # [environments]; threads never share one
BLOCK = 64  # [CUDA threads]; small, so that a few thousand environments spread over the multiprocessors
_WIDTHS = {"AVX": 8, "X86_V3": 8, "AVX512F": 16, "X86_V4": 16}  # NumPy names levels from 2.4 on.


def kernel(function: Callable[..., None]) -> wp.Kernel:
    """Declare a kernel that compiles on its own. With arrays of `Any` it runs on lanes, otherwise per environment."""
    return wp.kernel(function, module="unique", enable_backward=False)


@kernel
def _count(change: int, left: wp.array[int]) -> None:
    left[0] = left[0] + change


@cache
def on_floats(generic: wp.Kernel) -> wp.Kernel:
    """A copy of a kernel for plain floats alone. Warp compiles all overloads together, and lanes fail on CUDA."""
    return wp.kernel(generic.func, name=f"{generic.key}_on_floats", module="unique", enable_backward=False)


def available_cores() -> int:
    """The number of cores that this process may use, within its affinity and its container's CPU quota."""
    import joblib  # It is slow to import, and a batch of one slice never asks.

    return int(joblib.cpu_count())


def native_width() -> int:
    """The number of float32 values in this processor's widest SIMD register."""
    extensions = np.show_config("dicts")["SIMD Extensions"]
    usable = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    return max((width for name, width in _WIDTHS.items() if name in usable), default=4)


@cache
def _differentiable(forward: wp.Kernel) -> wp.Kernel:
    return wp.kernel(forward.func, name=f"{forward.key}_with_gradients", module="unique", enable_backward=True)


class Tracing:
    """What a trace of code on a batch needs; see `compute.trace`.

    Attributes:
        recorder: The one at work, or None.
        fields: All of the batch's, named or not, by their addresses.
    """

    def __init__(self) -> None:
        self.recorder: Any = None
        self.fields: WeakValueDictionary[int | None, Field] = WeakValueDictionary()


class Field:
    """One quantity of every environment. While code is traced, its methods act on symbolic values."""

    def __init__(self, batch: "Batch", initial: np.ndarray) -> None:
        self.shape = initial.shape
        # Rows a large power of two apart would all compete for the same few cache sets.
        self.stride = batch.padded + (CACHE_LINE if batch.padded % (2 * CACHE_LINE) == 0 else 0)
        self.storage = wp.array(np.repeat(initial[..., None], self.stride, axis=-1), device=batch.device)
        self.holds_floats = initial.dtype == np.float32
        self._tracing = batch.tracing
        self._tracing.fields[self.storage.ptr] = self
        self._columns: dict[tuple[int, int, int], wp.array] = {}
        self._num_envs, self._dtype = batch.num_envs, initial.dtype
        self._host = self._public(self.storage.numpy()) if self.storage.device.is_cpu else None

    def _public(self, stored: np.ndarray) -> np.ndarray:
        return np.moveaxis(stored[..., : self._num_envs], -1, 0)

    def numpy(self) -> np.ndarray:
        """The values, (num_envs, *shape): a live view on the CPU, a copy from a GPU."""
        return self._public(self.storage.numpy()) if (live := self._live) is None else live

    def torch(self) -> Any:
        """A live torch view, (num_envs, *shape). Unsigned integers appear as signed."""
        return self._live if self._tracing.recorder else self._tensor

    @property
    def _live(self) -> np.ndarray | None:
        """A view that NumPy can use, unless the values are on a GPU."""
        return self._tracing.recorder.view(self) if self._tracing.recorder else self._host

    def read(self, ids: np.ndarray) -> np.ndarray:
        """A copy of the values of the environments `ids`."""
        if (live := self._live) is not None:
            return live[ids]
        return self._tensor[self._index(ids)].cpu().numpy().view(self._dtype)

    def write(self, ids: np.ndarray | slice, values: npt.ArrayLike) -> None:
        """Set the environments `ids` to `values`, which broadcast to (len(ids), *shape)."""
        if (live := self._live) is not None:
            live[ids] = values
        elif self.storage.size:
            self._tensor[self._index(ids)] = self._upload(values)

    def add(self, ids: np.ndarray | slice, values: npt.ArrayLike) -> None:
        """Add `values` in the distinct environments `ids`."""
        if (live := self._live) is not None:
            live[ids] += values
        else:
            self._tensor[self._index(ids)] += self._upload(values)

    def fill(self, value: float) -> None:
        """Set every environment, and the padding too."""
        if self._tracing.recorder:
            self.write(slice(None), value)
        else:
            self.storage.fill_(value)

    @cached_property
    def _tensor(self) -> Any:
        whole = self.storage.view(wp.int32) if self.storage.dtype is wp.uint32 else self.storage
        return wp.to_torch(whole)[..., : self._num_envs].movedim(-1, 0)

    def _index(self, ids: np.ndarray | slice) -> Any:
        return ids if isinstance(ids, slice) else self._sent(np.arange(self._num_envs)[ids])

    def _upload(self, values: npt.ArrayLike) -> Any:
        cast = np.array(np.asarray(values), self._dtype, order="C")
        return self._sent(cast.view(np.int32) if self._dtype == np.uint32 else cast)

    def _sent(self, values: np.ndarray) -> Any:
        """Through pinned memory, since torch waits for the stream after any other copy to a GPU."""
        torch = import_module("torch")  # Not at the top: on a CPU, a simulation needs no torch.
        host = torch.from_numpy(values)
        return host.pin_memory().to(self._tensor.device, non_blocking=True) if self._tensor.is_cuda else host

    def columns(self, start: int, stop: int, width: int) -> wp.array:
        """Environments start to stop as a kernel sees them, `width` to an element, with no gradient attached."""
        whole = self.storage
        if (start, stop, width) not in self._columns:
            size = whole.strides[-1]
            self._columns[start, stop, width] = wp.array(
                ptr=(whole.ptr or 0) + start * size,
                dtype=LANES[width] if width > 1 else whole.dtype,
                shape=(*self.shape, (stop - start) // width),
                strides=(*whole.strides[:-1], size * width),
                device=whole.device,
            )
        return self._columns[start, stop, width]


@dataclass(frozen=True)
class Launch:
    """A kernel with its arguments. Its thread index is the environment, or (row, environment) if `rows` is set."""

    kernel: wp.Kernel
    arguments: Sequence[Any]
    rows: int | None = None
    width: int | None = None  # of its lanes, if not the batch's
    keeps: Any = None  # alive: whatever the kernel reaches by its address

    @property
    def fields(self) -> list[Field]:
        return [argument for argument in self.arguments if isinstance(argument, Field)]


@dataclass(frozen=True)
class Whole:
    """Warp calls over all environments at once, such as another library's. They are recorded once, and replayed."""

    issue: Callable[[], None]


@dataclass(frozen=True)
class Repeat:
    """Stages that run `count` times over."""

    count: int
    stages: Sequence["Stage"]


# A callable runs on the calling thread, once every earlier stage has ended. On CUDA it splits the graph in two.
Stage = Launch | Whole | Repeat | Callable[[], None]


class Batch:
    """A number of environments on a device: allocates their fields and runs stages over them.

    Args:
        width: Environments per lane: 1 (plain floats), 4, 8 or 16. The default suits the device.
        threads: CPU threads, each with its own slice of environments. Results do not depend on it.

    Attributes:
        fields: All state, by name.
        parallel_seconds: The time so far in stages that all threads share.
    """

    def __init__(
        self, num_envs: int, device: str = "cpu", width: int | None = None, threads: int | None = None
    ) -> None:
        start_warp()
        self.num_envs = num_envs
        self.device = wp.get_device(device)
        self.width = width or (native_width() if self.device.is_cpu else 1)
        if self.width != 1 and (self.width not in LANES or not self.device.is_cpu):
            raise InputError(f"A lane width of {width} is not possible on {device}. Use 1, or 4, 8 or 16 on a CPU.")
        self.scalar = LANES.get(self.width, wp.float32)
        lines = -(-num_envs // CACHE_LINE)
        self.padded = lines * CACHE_LINE
        self.threads = min(threads or available_cores(), lines) if self.device.is_cpu and lines > 1 else 1
        self._pool = ThreadPoolExecutor(max(self.threads - 1, 1), thread_name_prefix="physics")
        self.parallel_seconds = 0.0
        self.tracing = Tracing()
        self.fields: dict[str, Field] = {}
        self._prefix = ""
        self.ids = Field(self, np.array(-1, np.int32))  # Each environment's own index; -1 in the padding.
        self.ids.write(slice(None), np.arange(num_envs))

    def field(self, name: str, initial: npt.ArrayLike = 0.0, dtype: npt.DTypeLike = np.float32) -> Field:
        """Allocate a field that starts at `initial` in every environment. Checkpoints store it under `name`."""
        name = self._prefix + name
        if name in self.fields:
            raise ValueError(f"The batch already has a field named '{name}'.")
        self.fields[name] = Field(self, np.asarray(initial, dtype))
        return self.fields[name]

    @contextmanager
    def scope(self, prefix: str) -> Iterator[None]:
        """Fields that are allocated in here have `prefix` before their names, so a part can be built twice."""
        outer, self._prefix = self._prefix, self._prefix + prefix
        try:
            yield
        finally:
            self._prefix = outer

    def shared(self, values: Any, dtype: Any) -> wp.array:
        """Put values that all environments share on the device."""
        return wp.array(values, dtype=dtype, device=self.device)

    def program(self, stages: Sequence[Stage], block: int | None = None) -> Callable[[], None]:
        """Compile `stages` into one call. Threads meet only around stages that are not launches, and at the end.

        With `block`, a CPU thread takes about so many environments at a time through the launches, so that they stay in
        its cache, and a thread that is held up leaves more to the others.
        """

        def kind(stage: Stage) -> type | None:
            if isinstance(stage, Whole):
                return Whole if self.threads > 1 or block else Launch
            return Launch if isinstance(stage, Launch | Repeat) else None

        steps: list[Callable[[], None]] = []
        for recorded, run in groupby(map(self._loop_on_host, stages), key=kind):
            group: list[Any] = list(run)
            if recorded and not can_capture(self.device):
                steps.extend(self._commands(group, 0, self.padded))
            elif recorded:
                spans = self._spans(block) if recorded is Launch else [(0, self.padded)]
                steps.append(partial(self._replay, [self._capture(group, *span) for span in spans]))
            else:
                steps.extend(group)

        def run_all() -> None:
            if self.tracing.recorder:
                self.tracing.recorder.launch(stages)
                return
            for step in steps:
                step()

        return run_all

    def _loop_on_host(self, stage: Stage) -> Stage:
        """A loop is part of a graph only on the CPU, and only if it holds nothing but launches."""
        if not isinstance(stage, Repeat) or (self.device.is_cpu and all(isinstance(s, Launch) for s in stage.stages)):
            return stage
        once = self.program(stage.stages)

        def loop() -> None:
            for _ in range(stage.count):
                once()

        return loop

    def _spans(self, block: int | None) -> list[tuple[int, int]]:
        """As many for each thread."""
        lines, each = self.padded // CACHE_LINE, self.padded // (self.threads * block) if block else 1
        count = min(self.threads * max(each, 1), lines) if self.device.is_cpu else 1
        return list(pairwise(lines * k // count * CACHE_LINE for k in range(count + 1)))

    def form(self, generic: wp.Kernel, gradients: bool = False) -> wp.Kernel:
        """The form of a kernel that this batch launches."""
        if gradients:
            return _differentiable(generic)
        return on_floats(generic) if generic.is_generic and self.width == 1 else generic

    def bind(self, launch: Launch, start: int, stop: int, gradients: bool = False) -> Callable[..., Any]:
        """A call that runs `launch` over the environments from start to stop, or to the end of the last one's lane.

        With `gradients`, a tape can differentiate it. That needs a width of 1 and a start of 0.
        """
        width = (launch.width or self.width) if launch.kernel.is_generic else 1
        count = -(-(stop - start) // width)
        arrays = {}
        for field in launch.fields:
            if gradients and field.storage.dtype is wp.float32 and not field.storage.requires_grad:
                field.storage.requires_grad = True
            arrays[field] = field.storage if gradients else field.columns(start, start + count * width, width)
        inputs = [arrays[a] if isinstance(a, Field) else a for a in launch.arguments]
        dim = count if launch.rows is None else (launch.rows, count)
        return partial(wp.launch, self.form(launch.kernel, gradients), dim, inputs, device=self.device, block_dim=BLOCK)

    def compiled(self, launch: Launch, start: int, stop: int, gradients: bool = False) -> Callable[..., Any]:
        """As `bind`, with the kernel compiled now, which is not allowed during a capture."""
        command = self.bind(launch, start, stop, gradients)
        command(record_cmd=True)
        return command

    def _commands(self, stages: Sequence[Any], start: int, stop: int) -> list[Callable[..., Any]]:
        def command(stage: Launch | Whole | Repeat) -> Callable[..., Any]:
            if isinstance(stage, Repeat):
                return self._loop(stage.count, self._commands(stage.stages, start, stop))
            return stage.issue if isinstance(stage, Whole) else self.compiled(stage, start, stop)

        return [command(stage) for stage in stages]

    def _loop(self, count: int, commands: Sequence[Callable[..., Any]]) -> Callable[[], None]:
        """A call that records the commands once, as the body of a loop."""
        left = self.shared([0], int)
        count_by = partial(wp.launch, _count, 1, device=self.device)
        count_by([0, left])  # Compiles.

        def body() -> None:
            for command in commands:
                command()
            count_by([-1, left])

        def record() -> None:
            count_by([count, left])
            wp.capture_while(left, body)

        return record

    def _capture(self, stages: Sequence[Any], start: int, stop: int) -> tuple[wp.Graph, Any]:
        """Record stages over one slice. A graph replays without the GIL; the commands keep its arrays alive."""
        commands = self._commands(stages, start, stop)
        with wp.ScopedDevice(self.device), wp.ScopedCapture(self.device, force_module_load=False) as capture:
            for command in commands:
                command()
        return capture.graph, (commands, stages)

    def _replay(self, graphs: Sequence[tuple[wp.Graph, Any]]) -> None:
        if self.device.is_cuda:
            with wp.ScopedDevice(self.device):
                wp.capture_launch(graphs[0][0], stream=self.device.null_stream)
            return
        began, waiting = time.perf_counter(), iter(graphs)

        def work() -> None:
            for graph, _ in waiting:
                wp.capture_launch(graph)

        others = [self._pool.submit(work) for _ in range(min(self.threads, len(graphs)) - 1)]
        work()
        for other in others:
            other.result()
        self.parallel_seconds += time.perf_counter() - began
