"""Stacked matrix products for narrow layers on a CPU.

A BLAS first clears the result and repacks both operands, which at these widths costs half as much as the product, and
torch's leaves the widest registers of AMD processors unused. This kernel reads its operands in place and holds a tile
of the result in registers.
"""

from functools import cache
from typing import Any

import torch
import warp as wp

from sim2real.compute.batch import kernel, native_width
from sim2real.spatial.scalar import LANES

NATIVE_WIDTH = native_width()
COLUMN_GRAIN = 16  # The result's width must be a multiple of the widest register's.
DEPTH = 128  # of the inner axis at a time, so that this much of both operands stays in the first cache

# Rows past the end repeat the last one, and store its result again.
_TILES = """
for (; j + {vectors} * {width} <= n; j += {vectors} * {width}) {{
    V sum[{rows}][{vectors}];
    EACH(r, {rows}) EACH(v, {vectors}) sum[r][v] = k0 || add ? *(V*)(c_row[r] + j + v * {width}) : (V)0.0f;
    for (long k = k0; k < k1; ++k)
        EACH(r, {rows}) EACH(v, {vectors}) sum[r][v] += a_row[r][k * a_step] * *(V*)(b + k * n + j + v * {width});
    EACH(r, {rows}) EACH(v, {vectors}) *(V*)(c_row[r] + j + v * {width}) = sum[r][v];
}}
"""
_PRODUCT = """
#pragma clang fp contract(fast)
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < count; ++i)
typedef float V {lanes};
const long m = left.shape[1], depth = left.shape[2], n = right.shape[2];
const long a_stride = left.strides[1] / 4, a_step = left.strides[2] / 4;
float *a = left.data + (long)part * left.strides[0] / 4, *b = right.data + (long)part * right.strides[0] / 4;
float *c = out.data + part * m * n;
for (long k0 = 0; k0 < depth; k0 += {depth}) for (long i = 0; i < m; i += {rows}) {{
    const long k1 = k0 + {depth} < depth ? k0 + {depth} : depth;
    float *a_row[{rows}], *c_row[{rows}];
    EACH(r, {rows}) {{ long row = i + r < m ? i + r : m - 1; a_row[r] = a + row * a_stride; c_row[r] = c + row * n; }}
    long j = 0;
    {tiles}
}}
#undef EACH
"""


@cache
def product_kernel(Real: Any) -> wp.Kernel:
    """For one scalar. A tile fills half of the 32 registers that come with 16 lanes, or three quarters of 16."""
    width = wp.types.type_size(Real)
    lanes = f"__attribute__((ext_vector_type({width}), aligned(4)))" if width > 1 else ""
    shape = {"width": width, "rows": 8 if width == 16 else 6}
    tiles = "".join(_TILES.format(vectors=vectors, **shape) for vectors in (2, 1))

    @wp.func_native(_PRODUCT.format(tiles=tiles, lanes=lanes, depth=DEPTH, **shape))
    def multiply(
        left: wp.array3d[float], right: wp.array3d[float], out: wp.array3d[float], add: bool, part: int
    ) -> None: ...

    def products(left: wp.array3d[float], right: wp.array3d[float], out: wp.array3d[float], add: bool) -> None:
        multiply(left, right, out, add, wp.tid())

    return kernel(products)


def multiply_into(
    left: torch.Tensor, right: torch.Tensor, out: torch.Tensor, add: bool = False, width: int = NATIVE_WIDTH
) -> None:
    """out = left @ right, or += with `add`. `out` and each matrix of `right` are contiguous, and whole grains wide."""
    arrays = [wp.from_torch(tensor.detach()) for tensor in (left, right, out)]
    wp.launch(product_kernel(LANES[width]), len(left), [*arrays, add], device="cpu")


def product(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """`torch.bmm` of float32 tensors, by the kernel where it applies. Call it once before threads do: it compiles."""
    if torch.is_grad_enabled() or not left.is_cpu or right.shape[2] % COLUMN_GRAIN:
        return torch.bmm(left, right)
    out = left.new_empty(*left.shape[:2], right.shape[2])
    multiply_into(left, right.contiguous(), out)
    return out
