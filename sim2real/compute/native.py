"""Kernels from generated C++, which runs on a batch's lanes or on plain floats alike.

The source sees these names:

    V, I, U          the scalar as floats, ints and unsigned ints; `zero` and `one` are two Vs
    AT(type, k)      the kth of its cells, in this lane's environments
    CONVERT(x, type) x in another of these types
    numbers          floats that were given with it
    settings         floats that may change between launches
    any(x)           whether x is not zero in some lane

and the functions in `BODIES` and `BY_LANE`, with NumPy's names.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import warp as wp

from sim2real.compute.batch import Batch, Field, Launch
from sim2real.spatial.scalar import BODIES

BY_LANE = {"rint": "rintf", "tanh": "tanhf", "arccos": "acosf", "arcsin": "asinf", "arctan2": "atan2f", "power": "powf"}
ON_FLOATS = {"absolute": "fabsf"} | {name: f"{name}f" for name in BODIES if name != "absolute"}

_LANES = """
#pragma clang fp contract(fast)
typedef float V __attribute__((ext_vector_type(WIDTH), aligned(4)));
typedef int I __attribute__((ext_vector_type(WIDTH), aligned(4)));
typedef unsigned U __attribute__((ext_vector_type(WIDTH), aligned(4)));
#define CONVERT(x, type) __builtin_convertvector(x, type)
#define LANE(x) x[k]
auto any = [](V a) { return __builtin_reduce_or(a != 0.0f) != 0; };
"""
_FLOATS = """
typedef float V; typedef int I; typedef unsigned U;
#define CONVERT(x, type) ((type)(x))
#define LANE(x) x
auto any = [](V a) { return a != 0.0f; };
"""
_COMMON = """
#define AT(type, k) (*(type*)(addresses.data[k + 1] + offset))
#define EACH_LANE(value) V r; for (int k = 0; k < WIDTH; ++k) LANE(r) = value; return r;
const wp::uint64 offset = column - addresses.data[0] + (wp::uint64)e * WIDTH * 4;
const float *numbers = constants.data, *settings = live.data;
const V zero = 0.0f, one = 1.0f;
auto lookup = [](const float* table, int size, V i) { EACH_LANE(table[wp::clamp((int)LANE(i), 0, size - 1)]) };
"""


def _functions(width: int) -> str:
    def by_lane(name: str, function: str) -> str:
        names = "ab" if name in ("arctan2", "power") else "a"
        arguments, values = (", ".join(form.format(each) for each in names) for form in ("V {}", "LANE({})"))
        return f"auto {name} = []({arguments}) {{ EACH_LANE({function}({values})) }};"

    on_lanes = [f"auto {name} = [](V a) {{ V r; {body} return r; }};" for name, body in BODIES.items()]
    plain = [by_lane(*named) for named in (BY_LANE if width > 1 else BY_LANE | ON_FLOATS).items()]
    return "\n".join([*plain, *(on_lanes if width > 1 else ())])


@cache
def native_kernel(source: str, width: int) -> wp.Kernel:
    macros = ("WIDTH", "CONVERT", "LANE", "AT", "EACH_LANE")
    parts = [f"#define WIDTH {width}", _LANES if width > 1 else _FLOATS, _COMMON, _functions(width), source]

    @wp.func_native("\n".join([*parts, *(f"#undef {macro}" for macro in macros), ""]))
    def run(
        column: wp.uint64, e: int, addresses: wp.array[wp.uint64], constants: wp.array[float], live: wp.array[float]
    ) -> None: ...

    def generated(
        ids: wp.array[Any], addresses: wp.array[wp.uint64], constants: wp.array[float], live: wp.array[float]
    ) -> None:
        """Only the address of `ids` is read. It tells which of the batch's environments this launch has."""
        run(ids.ptr, wp.tid(), addresses, constants, live)

    # Long straight-line code takes twice as long to compile at the usual level, and runs no faster.
    return wp.kernel(generated, module="unique", enable_backward=False, module_options={"optimization_level": 1})


def native_launch(
    batch: Batch,
    source: str,
    cells: Sequence[tuple[Field, int]],
    numbers: Sequence[float],
    settings: wp.array,
    width: int | None = None,
) -> Launch:
    """`cells` are rows of fields, counted through all their axes."""
    addresses = [batch.ids.storage.ptr, *(field.storage.ptr + 4 * row * field.stride for field, row in cells)]
    tables = batch.shared(addresses, wp.uint64), batch.shared(list(numbers), float), settings
    return Launch(native_kernel(source, width or batch.width), [batch.ids, *tables], width=width, keeps=cells)
