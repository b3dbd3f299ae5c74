"""Gradients through kernels that overwrite their own inputs.

A `wp.Tape` keeps no values: its backward pass reads the arrays as they are by then. So each launch's fields are copied
first, and a kernel whose adjoint does the copying puts them back when the backward pass reaches that launch.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import warp as wp

from sim2real.compute.batch import Field

_ASKING = threading.Lock()  # Warp has one tape for all threads, so one thread's question must not answer another's.


@wp.func_native("", adj_snippet="target.data[i] = source.data[i];")
def _copy_in_adjoint(source: wp.array[int], target: wp.array[int], i: int) -> None: ...


@wp.kernel(module="unique", enable_backward=True)
def _copy_when_going_back(source: wp.array[int], target: wp.array[int]) -> None:
    _copy_in_adjoint(source, target, wp.tid())


def tape_is_recording() -> bool:
    """Warp names no current tape, but it refuses a second one."""
    try:
        with _ASKING, wp.Tape():
            return False
    except RuntimeError:
        return True


def run_on_tape(launches: Sequence[tuple[Callable[[], Any], Sequence[Field]]]) -> None:
    """Run calls, each with the fields that it touches. A backward pass leaves the fields as it found them."""
    live = {field: _words(field) for _, fields in launches for field in fields if field.storage.size}
    found = [(wp.empty_like(words), words) for words in live.values()]
    _when_going_back(found)
    for launch, fields in launches:
        seen = [(wp.clone(live[field]), live[field]) for field in fields if field in live]
        launch()
        _when_going_back(seen)
    _when_going_back([(words, copy) for copy, words in found])


def _when_going_back(copies: Sequence[tuple[wp.array, wp.array]]) -> None:
    for source, target in copies:
        wp.launch(_copy_when_going_back, source.size, [source, target], device=source.device)


def _words(field: Field) -> wp.array:
    """The field's memory as flat integers, which have no gradients."""
    whole = field.storage
    size = whole.size * wp.types.type_size_in_bytes(whole.dtype) // 4
    return wp.array(ptr=whole.ptr, dtype=wp.int32, shape=size, device=whole.device)
