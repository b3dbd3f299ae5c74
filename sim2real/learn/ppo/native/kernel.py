"""The update's kernel: the C++ files beside this one, and the records through which they find their data."""

import ctypes
from ctypes import POINTER, Structure, c_double, c_float, c_int64, c_void_p
from functools import cache
from importlib import resources
from typing import Any

import warp as wp

from sim2real.compute.batch import kernel

BLOCK = 96  # [samples] that go through the layers together
SOURCES = ("products.h", "gradient.h", "eigenvectors.h", "descent.h", "tasks.h")

Floats, Ints = POINTER(c_float), POINTER(c_int64)


class Parameter(Structure):
    """One part of a layer's weights, or a vector as one row. All but `value` have rows padded to whole vectors."""

    _fields_ = (
        ("rows", c_int64),
        ("columns", c_int64),
        ("offset", c_int64),  # in the network's gradient, and in each chunk's sums
        ("summed_transposed", c_int64),  # The output layer is narrower than a vector, and its transpose is not.
        ("value", Floats),  # torch's own memory
        ("padded", Floats),
        ("transposed", Floats),  # null where no gradient passes back through it
        ("mean", Floats),
        ("variance", Floats),
        # SOAP's, and null for plain Adam:
        ("left", Floats),
        ("right", Floats),
        ("left_moment", Floats),
        ("right_moment", Floats),
        ("right_transposed", Floats),
        ("rotated_mean", Floats),
    )


class Network(Structure):
    """A `MirrorMlp` with its loss, its optimizer and the progress of its update."""

    _fields_ = (
        ("parameters", POINTER(Parameter)),  # Each layer's parts, the bias, and an actor's log_std.
        ("count", c_int64),  # of the parameters
        ("layers", c_int64),
        ("parts", c_int64),
        ("outputs", c_int64),
        ("widest", c_int64),  # No layer's input or output is wider, with its padding.
        ("basis", Floats),  # of the output
        ("basis_transposed", Floats),
        # The rollout, with a row for each sample:
        ("inputs", Floats),
        ("targets", Floats),  # advantages or returns
        ("actions", Floats),  # null for a critic, as are the next three
        ("old_mean", Floats),
        ("old_log_prob", Floats),
        ("old_log_std", Floats),  # one row for all
        ("clip", c_double),
        ("entropy_coef", c_double),
        # The mini-batches:
        ("order", Ints),  # of the rows
        ("mini_batches", c_int64),
        ("batch_size", c_int64),
        ("chunks", c_int64),  # in a mini-batch
        ("chunk_size", c_int64),
        ("steps", c_int64),
        # The optimizer:
        ("steps_before", c_int64),
        ("max_grad_norm", c_double),
        ("learning_rate", c_double),
        ("momentum", c_double),
        ("variance_memory", c_double),
        ("epsilon", c_double),
        ("unbiases_first", c_int64),  # Whether epsilon is added to the unbiased deviation, or to the running one.
        ("basis_every", c_int64),
        # The work:
        ("sums", Floats),  # (chunks, sums_size)
        ("gradient", Floats),  # (sums_size,)
        ("sums_size", c_int64),
        ("losses", Floats),  # (steps, chunks, 2): the loss, and in an actor's last step the KL divergence
        ("scratch", Floats),  # (threads, scratch_size)
        ("scratch_size", c_int64),
        ("claimed", Ints),  # tasks
        ("done", Ints),
        ("stop", c_int64),  # The first task that is left for another launch.
    )


class Job(Structure):
    _fields_ = (("networks", POINTER(Network)), ("count", c_int64), ("sched_yield", c_void_p))


def _c_type(kind: Any) -> str:
    if issubclass(kind, ctypes._Pointer):
        return f"{_c_type(kind._type_)}*"
    return {c_int64: "Int", c_float: "float", c_double: "double", c_void_p: "void*"}.get(kind, str(kind.__name__))


def _declaration(record: Any) -> str:
    return f"struct {record.__name__} {{ {' '.join(f'{_c_type(kind)} {name};' for name, kind in record._fields_)} }};"


@cache
def update_kernel(Real: Any) -> wp.Kernel:
    """For one width of lanes. It takes the address of a `Job`, and the number of the thread that launches it."""
    lines = [
        "#ifndef __CUDA_ARCH__",  # A GPU takes autograd.
        "#pragma clang fp contract(fast)",
        f"#define WIDTH {wp.types.type_size(Real)}",
        f"enum {{ BLOCK = {BLOCK} }};",
        "typedef wp::int64 Int;",
        *map(_declaration, (Parameter, Network, Job)),
        *(resources.files(__package__).joinpath(name).read_text() for name in SOURCES),
        "#endif\n",
    ]

    @wp.func_native("\n".join(lines))
    def work(job: wp.uint64, thread: int) -> None: ...

    def ppo_update(job: wp.uint64, thread: int) -> None:
        work(job, thread)

    return kernel(ppo_update)
