"""Lets laws with plain constants run in float64. To Warp a literal is a float32, and it never mixes the two types."""

from typing import Any

import warp as wp

from sim2real.spatial.scalar import add, div, mul, sub

Double: Any = wp.float64


def _mix_with_constants(operator: wp.Function, builtin: wp.Function) -> None:
    @wp.func
    def constant_right(a: Double, b: float) -> Double:
        return builtin(a, Double(b))

    @wp.func
    def constant_left(a: float, b: Double) -> Double:
        return builtin(Double(a), b)

    operator.add_overload(constant_right)
    operator.add_overload(constant_left)


for _pair in ((add, wp.add), (sub, wp.sub), (mul, wp.mul), (div, wp.div)):
    _mix_with_constants(*_pair)
