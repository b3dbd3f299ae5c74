"""A neural drive's network as plain numbers, and its import from the ONNX files that Newton's neural drives use."""

import difflib
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic

from sim2real.actuators.neural.reader import Reader, check_size
from sim2real.errors import InputError
from sim2real.files import MEGABYTE, parse_json, read_bytes, user_path
from sim2real.settings import Positive, Settings

FILE_LIMIT = 16 * MEGABYTE
MAX_HISTORY = 256  # [steps]
SAME_STEP = 1e-5  # Steps that differ by less than this share are equal.

Activation = Literal["none", "relu", "elu", "tanh", "sigmoid", "softsign", "lstm"]


class Layer(Settings):
    """activation(weight x + bias). An LSTM's x ends with its hidden state, and its rows are the gates i, o, f, c."""

    weight: tuple[tuple[float, ...], ...]  # (outputs, inputs)
    bias: tuple[float, ...]
    activation: Activation = "none"

    @property
    def hidden(self) -> int:
        """The size of an LSTM's state; otherwise 0."""
        return len(self.bias) // 4 if self.activation == "lstm" else 0

    @property
    def outputs(self) -> int:
        return self.hidden or len(self.bias)


class Network(Settings):
    """One joint's effort from its position errors and speeds of `input_idx` steps ago."""

    layers: Annotated[tuple[Layer, ...], pydantic.Field(min_length=1, max_length=64)]
    input_order: Literal["pos_vel", "vel_pos"] = "pos_vel"  # all errors and then all speeds, or the reverse
    input_idx: Annotated[
        tuple[Annotated[int, pydantic.Field(ge=0, le=MAX_HISTORY)], ...], pydantic.Field(min_length=1)
    ] = (0,)
    pos_scale: float = 1.0  # multiplies the errors [1/rad]
    vel_scale: float = 1.0  # multiplies the speeds [s/rad]
    effort_scale: float = 1.0  # multiplies the output [N m]
    dt: Positive | None = None  # the step that it was made for, if its file says [s]

    @pydantic.model_validator(mode="after")
    def _fits_together(self) -> Self:
        if 0 in (self.pos_scale, self.vel_scale, self.effort_scale):
            raise ValueError("pos_scale, vel_scale and effort_scale must not be 0")
        check_size(sum(len(row) for layer in self.layers for row in layer.weight))
        width, source = 2 * len(self.input_idx), f"input_idx {list(self.input_idx)}"
        for index, layer in enumerate(self.layers):
            rows, columns = len(layer.weight), {len(row) - layer.hidden for row in layer.weight}
            if rows != len(layer.bias) or len(columns) != 1 or (layer.activation == "lstm" and rows % 4):
                raise ValueError(f"wrong shape: layer {index} needs equal rows, a bias for each, and 4 per LSTM unit")
            if columns != {width}:
                raise ValueError(
                    f"wrong shape: layer {index} takes {columns.pop()} inputs, and {source} gives {width}. "
                    "Export the network again with matching sizes"
                )
            width, source = layer.outputs, f"layer {index}"
        if width != 1:
            raise ValueError(f"wrong shape: the network has {width} outputs. It must give one joint's effort")
        return self

    def at_step(self, made_for: float, dt: float) -> "Network":
        """The network that, run every `dt`, looks as far back as this one does when run every `made_for` [s].

        An age between two steps is interpolated linearly, within the first layer's weights.
        """
        if math.isclose(made_for, dt, rel_tol=SAME_STEP):
            return self
        remedy = f"Simulate at {1 / made_for:g} Hz or, if it was made for another step, set the drive's dt"
        if any(layer.hidden for layer in self.layers):
            raise InputError(f"An LSTM drive for steps of {made_for:g} s cannot run every {dt:g} s. {remedy}.")
        ages = np.array(self.input_idx) * made_for / dt
        if ages.max() > MAX_HISTORY:
            raise InputError(f"A neural drive would look back over {MAX_HISTORY} steps of {dt:g} s. {remedy}.")
        if np.allclose(ages, ages.round(), rtol=SAME_STEP):
            return self.model_copy(update={"input_idx": tuple(map(int, ages.round())), "dt": dt})
        steps = np.unique([np.floor(ages), np.ceil(ages)])
        shares = np.maximum(1 - np.abs(ages[:, None] - steps), 0)
        weight = np.array(self.layers[0].weight) @ np.kron(np.eye(2), shares)
        first = self.layers[0].model_copy(update={"weight": tuple(map(tuple, weight.tolist()))})
        changes = {"layers": (first, *self.layers[1:]), "input_idx": tuple(map(int, steps)), "dt": dt}
        return self.model_copy(update=changes)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read an MLP or LSTM, with its settings in the file's metadata, and check it against ONNX Runtime."""
        import onnx

        path = user_path(path)
        content = read_bytes(path, FILE_LIMIT)
        try:
            model = onnx.load_model_from_string(content)
        except Exception:  # Protobuf's errors share no base class.
            model = onnx.ModelProto()
        if not model.graph.output:
            raise InputError(f"{path} is not a whole ONNX file. Export the network to ONNX again.")
        metadata = _metadata({entry.key: entry.value for entry in model.metadata_props}, path)
        ages = metadata.get("input_idx")
        with _reading(path):
            output = metadata.get("output_name", model.graph.output[0].name)
            reader = Reader(model, output, 2 * len(ages) if isinstance(ages, list) else 2)
            layers = reader.layers()

        aliased = {"effort_scale": metadata.get("torque_scale", 1.0), "dt": metadata.get("sample_dt_s")}
        values = {**aliased, **metadata, "layers": layers}
        network = cls.parse({key: value for key, value in values.items() if key in cls.model_fields}, str(path))
        states = [layer.hidden for layer in network.layers if layer.hidden]
        for key, found in (("num_layers", [len(states)]), ("hidden_size", states)):
            if states and any(metadata.get(key, size) != size for size in found):
                raise InputError(f"{path}: wrong shape: its metadata has {key} {metadata[key]}, and its graph {found}.")
        with _reading(path):
            reader.original.check(network.layers, metadata)
        return network


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, TypeError, LookupError, RuntimeError) as error:
        raise InputError(f"{path} has a tensor of the wrong shape or type ({error}). Export it again.") from None


def _metadata(entries: dict[str, str], path: Path) -> dict[str, Any]:
    """One JSON object in the entry `metadata`, or else an entry for each key. Other tools' keys may stand beside."""
    values: dict[str, Any] = dict(entries)
    if "metadata" in entries:
        values = parse_json(entries["metadata"], f"The metadata of {path}")
    else:
        for key, text in entries.items():
            with suppress(ValueError, RecursionError):
                values[key] = json.loads(text)
    known = [*(Network.model_fields.keys() - {"layers"}), "torque_scale", "output_name", "num_layers", "hidden_size"]
    known.append("sample_dt_s")
    for key in values:
        if key not in known and (meant := difflib.get_close_matches(key.lower(), known, 1, cutoff=0.9)):
            raise InputError(f"{path}: the metadata key '{key}' would do nothing. Name it '{meant[0]}', or drop it.")
    return values
