"""A model and its optimizer, laid out for the kernel."""

import ctypes
from collections.abc import Mapping
from typing import Any

import torch
from rsl_rl.models import MLPModel

from sim2real.learn.ppo import optimizer as soap
from sim2real.learn.ppo.native.kernel import BLOCK, Floats, Ints, Network, Parameter

CHUNK_BLOCKS = 2  # Small chunks serve many threads, but each has sums of its own to write and to add.
MAX_CHUNKS = 64
CACHE_LINE = 16  # [floats]
ADAM_NAMES = {"mean": "exp_avg", "variance": "exp_avg_sq"}
DTYPES: dict[type, torch.dtype] = {Floats: torch.float32, Ints: torch.int64}


def _rounded_up(count: int, grain: int) -> int:
    return -(-count // grain) * grain


def _fill(record: Any, values: Mapping[str, Any]) -> None:
    """Tensors become pointers, so the caller keeps them alive."""
    for name, value in values.items():
        if isinstance(value, torch.Tensor):
            kind = type(getattr(record, name))
            if not (value.is_cpu and value.is_contiguous() and value.dtype == DTYPES[kind]):
                raise ValueError(f"The update needs '{name}' as a contiguous {DTYPES[kind]} tensor on the CPU.")
            value = ctypes.cast(value.data_ptr(), kind)
        setattr(record, name, value)


class NativeModel:
    """The kernel's record of one model, and the memory that it points to.

    The parameters are updated where they are. The optimizer's state becomes views of padded arrays, under the keys
    that the optimizer itself uses, so it is saved and loaded as usual and either form can take the next step.
    """

    def __init__(self, model: MLPModel, optimizer: torch.optim.Optimizer, threads: int, width: int) -> None:
        self._optimizer, self._width = optimizer, width
        self._is_soap = isinstance(optimizer, soap.Soap)
        self._states: dict[torch.Tensor, dict[str, torch.Tensor]] = {}
        self._parts: list[dict[str, Any]] = []
        self._sums_size = 0
        weights = list(model.mlp.weights)
        for layer, weight in enumerate(weights):
            self._add(weight, passes_back=layer > 0, is_output=weight is weights[-1])
        self._add(model.mlp.bias)
        if model.distribution is not None:
            self._add(model.distribution.log_std_param)
        parameters = (Parameter * len(self._parts))()
        for record, values in zip(parameters, self._parts, strict=True):
            _fill(record, values)

        self._basis = model.mlp.output_basis
        parts, _, outputs = self._basis.shape
        side = _rounded_up(max(max(weight.shape[1:]) for weight in weights), CACHE_LINE)
        widest = parts * side
        for_gradient = BLOCK * widest * (5 + len(weights))  # Six buffers, and one for each hidden layer.
        for_descent = 6 * side * (side + 1)  # Two matrices, and in float64 two more with three vectors.
        scratch = torch.zeros(threads, max(for_gradient, for_descent))
        self.gradient = torch.zeros(self._sums_size)
        self._progress = torch.zeros(2, CACHE_LINE, dtype=torch.int64)
        self._fixed = {
            "parameters": parameters,
            "count": len(parameters),
            "layers": len(weights),
            "parts": parts,
            "outputs": outputs,
            "widest": widest,
            "gradient": self.gradient,
            "sums_size": self._sums_size,
            "scratch": scratch,
            "scratch_size": scratch.shape[1],
            "claimed": self._progress[0],
            "done": self._progress[1],
        }
        self.record = Network()
        _fill(self.record, self._fixed)
        self._sums = torch.zeros(0)

    def _add(self, parameter: torch.Tensor, passes_back: bool = False, is_output: bool = False) -> None:
        value = parameter.detach() if parameter.ndim == 3 else parameter.detach().view(1, 1, -1)
        parts, rows, columns = value.shape
        same, left, right = (rows, columns), (rows, rows), (columns, columns)
        state, derived = {"mean": same, "variance": same}, {"padded": same}
        if passes_back:
            derived["transposed"] = (columns, rows)
        if self._is_soap and parameter.ndim == 3:
            state |= {"left_moment": left, "left": left, "right_moment": right, "right": right}
            derived |= {"right_transposed": right, "rotated_mean": same}
        arrays = {
            name: torch.zeros(parts, m, _rounded_up(n, self._width)) for name, (m, n) in (state | derived).items()
        }
        views = {name: arrays[name][..., :n] for name, (_, n) in state.items()}
        self._states[parameter] = {
            name if self._is_soap else ADAM_NAMES[name]: view if parameter.ndim == 3 else view[0, 0]
            for name, view in views.items()
        }
        size = max(rows * _rounded_up(columns, self._width), is_output * columns * _rounded_up(rows, self._width))
        for part in range(parts):
            shape = {"rows": rows, "columns": columns, "offset": self._sums_size, "summed_transposed": is_output}
            self._parts.append(shape | {name: array[part] for name, array in (arrays | {"value": value}).items()})
            self._sums_size += _rounded_up(size, CACHE_LINE)

    def begin(self, order: torch.Tensor, mini_batches: int, steps: int, loss: Mapping[str, Any]) -> None:
        """Set up an update. `loss` has the fields of `Network` that give the rollout, the loss and `max_grad_norm`."""
        batch_size = len(order) // mini_batches
        chunk_size = BLOCK * max(CHUNK_BLOCKS, -(-batch_size // (BLOCK * MAX_CHUNKS)))
        chunks = -(-batch_size // chunk_size)
        if len(self._sums) != chunks:
            self._sums = torch.zeros(chunks, self._sums_size)
        self._losses = torch.zeros(steps, chunks, 2)
        self._progress.zero_()
        self._current = {
            **loss,
            **self._settings(),
            **self._padded_basis(),
            "order": order,
            "mini_batches": mini_batches,
            "batch_size": batch_size,
            "chunks": chunks,
            "chunk_size": chunk_size,
            "steps": steps,
            "steps_before": self._adopt_state(),
            "sums": self._sums,
            "losses": self._losses,
        }
        _fill(self.record, self._current)

    def _padded_basis(self) -> dict[str, torch.Tensor]:
        """Anew for each update, since a checkpoint brings its own."""
        _, size, outputs = self._basis.shape
        basis = torch.nn.functional.pad(self._basis, (0, -outputs % self._width, 0, -size % self._width)).flatten(0, 1)
        return {"basis": basis, "basis_transposed": basis.T.contiguous()}

    def _settings(self) -> dict[str, Any]:
        (group,) = self._optimizer.param_groups
        momentum, variance_memory = (soap.MOMENTUM, soap.VARIANCE_MEMORY) if self._is_soap else group["betas"]
        return {
            "learning_rate": group["lr"],
            "momentum": momentum,
            "variance_memory": variance_memory,
            "epsilon": soap.EPSILON if self._is_soap else group["eps"],
            "unbiases_first": not self._is_soap,
            "basis_every": soap.BASIS_EVERY,
        }

    def _adopt_state(self) -> int:
        """Take over whatever the optimizer has loaded or made itself. Return the steps that it has taken."""
        for parameter, views in self._states.items():
            state = self._optimizer.state[parameter]
            for name, view in views.items():
                if state.get(name) is not view:
                    state[name] = view.copy_(state[name]) if name in state else view.zero_()
        return int(state.get("count" if self._is_soap else "step", 0))

    def stop_before_descent(self, step: int) -> None:
        """End the next launch when `gradient` is that of mini-batch `step`."""
        self.record.stop = (step + 1) * (self.record.chunks + 2 * self.record.count)

    def stop_at_end(self) -> None:
        self.stop_before_descent(self.record.steps - 1)
        self.record.stop += self.record.count

    def finish(self) -> tuple[float, float]:
        """Count the steps. Return the mean loss, and an actor's KL divergence in the last mini-batch."""
        count = self.record.steps_before + self.record.steps
        for parameter in self._states:
            self._optimizer.state[parameter] |= (
                {"count": count} if self._is_soap else {"step": torch.tensor(1.0 * count)}
            )
        losses = self._losses.numpy().sum(1, dtype=float)
        return float(losses[:, 0].mean()), float(losses[-1, 1])
