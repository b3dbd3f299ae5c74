"""Runs array code once on symbolic values, and makes stages that do the same to every environment.

The code may read and write a batch's fields, through their methods or through torch views of them, and run the batch's
programs. What lies between two programs, a segment, becomes one kernel. All else that the code reads is taken as a
constant, and all else that it changes stays as the trace left it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
import warp as wp
from torch.overrides import TorchFunctionMode

from sim2real.compute.batch import Batch, Field, Stage
from sim2real.compute.trace.draws import Draws, Stream
from sim2real.compute.trace.functions import as_cells, functions
from sim2real.compute.trace.nodes import TWINS, WHOLE_BATCH, Node, Untraceable, Value, apply, first_twin, on_host
from sim2real.compute.trace.source import Cell, needed, segment_launch
from sim2real.compute.trace.symbolic import Ids, Symbolic, call

FILLS = {"zeros": 0.0, "ones": 1.0, "empty": 0.0}


class Recorder(TorchFunctionMode):
    """Trace inside `with`, then take the `recording`. Nothing in the fields changes until its stages run.

    Attributes:
        rng: For the code to draw from.
        segment: How many programs the code has run.
    """

    def __init__(self, batch: Batch, stream: Stream) -> None:
        super().__init__()
        self.batch, self._stream, self.functions = batch, stream, functions(batch.num_envs)
        self.rng = Draws(self)
        self._programs: list[Sequence[Stage]] = []
        self._stores: list[dict[Cell, Value]] = []
        self._shadows: dict[Field, tuple[np.ndarray, np.ndarray]] = {}  # (rows, twins): now, and as they were loaded
        self._settings: list[float] = []
        self._looking = False  # at a real tensor, for the recorder's own sake

    def __enter__(self) -> "Recorder":
        super().__enter__()
        self.batch.tracing.recorder = self
        return self

    def __exit__(self, *error: Any) -> None:
        self.batch.tracing.recorder = None
        super().__exit__(*error)

    @property
    def segment(self) -> int:
        return len(self._programs)

    def live(self, values: Any) -> Any:
        """Numbers that all environments share and that may change between runs; `Recording.settings` has them."""
        values, first = np.asarray(values, float), len(self._settings)
        self._settings += values.ravel().tolist()
        nodes = [Node("setting", detail=k) for k in range(first, len(self._settings))]
        return Symbolic(self, as_cells(nodes).reshape(values.shape))

    def view(self, field: Field) -> Any:
        """The field's values, (twins, *shape)."""
        return Symbolic(self, np.moveaxis(self._shadow(field).reshape(*field.shape, TWINS), -1, 0))

    def launch(self, stages: Sequence[Stage]) -> None:
        """The code runs a program here, which may change any field."""
        self._end_segment()
        self._programs.append(stages)
        for field, (now, loaded) in self._shadows.items():
            now[...] = loaded[...] = self._loads(field)

    def filled(self, shape: Any, value: float) -> Symbolic:
        shape = [int(length) for length in np.ravel(shape)]
        if self.batch.num_envs in shape:
            shape[shape.index(self.batch.num_envs)] = TWINS
        return Symbolic(self, np.full(shape, value, object))

    def cells(self, value: Any) -> Any:
        if isinstance(value, Symbolic):
            return value.cells
        if isinstance(value, torch.Tensor):
            self._looking = True
            try:
                return self._tensor_cells(value)
            finally:
                self._looking = False
        if isinstance(value, list | tuple):
            parts = [self.cells(part) for part in value]
            parts = [part[()] if isinstance(part, np.ndarray) and not part.ndim else part for part in parts]
            return parts if isinstance(value, list) else tuple(parts)
        return value

    def _tensor_cells(self, tensor: torch.Tensor) -> np.ndarray:
        if self._is_empty_view(tensor):
            return self.filled(tensor.shape, 0.0).cells
        field = self.batch.tracing.fields.get(tensor.untyped_storage().data_ptr())
        if field is None:
            constant = tensor.detach().cpu().numpy().view()
            constant.flags.writeable = False
            return constant
        shadow, axes = self._shadow(field), list(zip(tensor.shape, tensor.stride(), strict=True))
        row, column = divmod(int(tensor.storage_offset()), field.stride)
        if column or (self.batch.num_envs, 1) not in axes:
            raise Untraceable("a view has only some of the environments")
        envs = axes.index((self.batch.num_envs, 1))
        shape = [TWINS if k == envs else length for k, (length, _) in enumerate(axes)]
        steps = [1 if k == envs else stride // field.stride * TWINS for k, (_, stride) in enumerate(axes)]
        return np.lib.stride_tricks.as_strided(shadow[row:], shape, [step * shadow.itemsize for step in steps])

    def _is_empty_view(self, tensor: torch.Tensor) -> bool:
        """Of a field with no values, such as a headless robot's head command. It has no storage to be known by."""
        return 0 in tensor.shape and self.batch.num_envs in tensor.shape

    def _is_traced(self, value: Any) -> bool:
        if isinstance(value, list | tuple):
            return any(map(self._is_traced, value))
        if isinstance(value, torch.Tensor):
            field = self.batch.tracing.fields.get(value.untyped_storage().data_ptr())
            return field is not None or self._is_empty_view(value)
        return isinstance(value, Symbolic | Ids)

    def __torch_function__(self, function: Any, _: Any, args: Any = (), options: Any = None) -> Any:
        name, options = function.__name__, options or {}
        if name in FILLS and self.batch.num_envs in np.ravel(args):
            return self.filled(args, FILLS[name])
        if self._looking or not self._is_traced([*args, *options.values()]):
            return function(*args, **options)
        if not isinstance(args[0], torch.Tensor | Symbolic):
            return call(self, name, *args, **options)
        first = Symbolic(self, self.cells(args[0]))
        if not self._is_traced(args[0]):
            first.cells.flags.writeable = False  # A change to it would be lost.
        if name == "__get__":
            attribute = function.__self__.__name__
            return function(*args) if attribute in ("device", "dtype") else getattr(first, attribute)
        if name == "where" and function is not torch.where:
            return call(self, name, args[1], first, *args[2:], **options)
        return getattr(first, name)(*args[1:], **options)

    def _loads(self, field: Field) -> np.ndarray:
        rows = range(int(np.prod(field.shape)))
        nodes = [[Node("load", (), env, self.segment, (field, row)) for env in range(TWINS)] for row in rows]
        return as_cells(nodes).reshape(-1, TWINS)

    def _shadow(self, field: Field) -> np.ndarray:
        if field not in self._shadows:
            loaded = self._loads(field)
            self._shadows[field] = loaded.copy(), loaded
        return self._shadows[field][0]

    def _end_segment(self) -> None:
        self._stores.append(
            {
                (field, row): first_twin([v if isinstance(v, Node) else float(v) for v in now[row]])
                for field, (now, loaded) in self._shadows.items()
                for row in np.flatnonzero((now != loaded).any(axis=1)).tolist()
            }
        )

    def recording(self, figures: Mapping[str, Any] | None = None) -> "Recording":
        """`figures` are traced values of the whole batch, such as means over the environments."""
        self._end_segment()
        wanted = {name: as_cells(self.cells(value)) for name, value in (figures or {}).items()}
        return Recording(self.batch, self._stream, self._stores, self._programs, self._settings, wanted)


class Recording:
    """A trace as stages.

    Attributes:
        settings: The `live` numbers in the order of their making, on the device. Write to it between runs.
    """

    def __init__(
        self,
        batch: Batch,
        stream: Stream,
        stores: list[dict[Cell, Value]],
        programs: Sequence[Sequence[Stage]],
        settings: Sequence[float],
        figures: Mapping[str, np.ndarray],
    ) -> None:
        self.settings = torch.tensor([*settings, 0.0], device=str(batch.device))[:-1]
        self._figures = figures
        values = [value for cells in figures.values() for value in cells.flat]
        if any(getattr(value, "env", None) not in (None, WHOLE_BATCH) for value in values):
            raise Untraceable("a figure to log is not one number for the whole batch")
        means = [node for node in needed(values) if node.op == "mean"]
        self._rows = {node: row for row, node in enumerate(means)}
        self._sums = Field(batch, np.zeros(len(means), np.float32))
        for node, row in self._rows.items():
            so_far = Node("load", (), 0, node.segment, (self._sums, row))
            stores[node.segment][self._sums, row] = apply("add", so_far, node.args[0])

        kept: dict[Node, Cell] = {}
        for segment in reversed(range(len(stores))):
            for node in needed(stores[segment].values(), segment=segment):
                if node.env is not None and node.segment < segment and node not in kept:
                    kept[node] = Field(batch, np.zeros((), np.float32)), 0
                    stores[node.segment][kept[node]] = node

        shared, last = wp.from_torch(self.settings), len(programs)
        self.stages: list[Stage] = []
        for segment, (each, program) in enumerate(zip(stores, [*programs, ()], strict=True)):
            if each or segment == last:
                self.stages.append(segment_launch(batch, segment, each, kept, shared, stream, segment == last))
            self.stages += program

    def take_figures(self, runs: int) -> dict[str, np.ndarray]:
        """The figures, from their means over the environments and the `runs` since the last call."""
        means, settings = self._sums.numpy().mean(axis=0) / runs, self.settings.tolist()
        self._sums.write(slice(None), 0.0)

        def leaf(node: Node) -> float:
            return float(means[self._rows[node]] if node.op == "mean" else settings[node.detail])

        evaluate: Callable[[np.ndarray], Any] = np.frompyfunc(lambda value: on_host(value, leaf), 1, 1)
        with np.errstate(all="ignore"):
            return {name: np.asarray(evaluate(cells), float) for name, cells in self._figures.items()}
