"""Small structs over any scalar, with their constructors and operators.

`TYPES[scalar]` names the structs, for declaring storage. Generic code builds values with the constructors, which
choose the struct from their arguments. Every struct has `+`, `-`, and `*` by a scalar on its right.
"""

from types import FunctionType, SimpleNamespace
from typing import Any

import warp as wp

from sim2real.spatial.scalar import SCALARS, add, mul, overloaded, sub


def _define_structs(Real: Any) -> SimpleNamespace:
    @wp.struct
    class Vec3:
        x: Real
        y: Real
        z: Real

    @wp.struct
    class Mat3:
        """Three columns."""

        x: Vec3
        y: Vec3
        z: Vec3

    @wp.struct
    class Sym3:
        diagonal: Vec3  # xx, yy, zz
        off: Vec3  # yz, zx, xy

    @wp.struct
    class Spatial:
        """A motion (angular, linear velocity of the point at the origin) or a force (moment about it, force)."""

        angular: Vec3
        linear: Vec3

    @wp.struct
    class Sym6:
        """[[angular, coupling], [coupling', linear]]: a spatial inertia or its inverse."""

        angular: Sym3
        coupling: Mat3
        linear: Sym3

    @wp.func
    def vec3(x: Real, y: Real, z: Real) -> Vec3:
        return Vec3(x, y, z)  # type: ignore[call-arg]

    @wp.func
    def mat3(x: Vec3, y: Vec3, z: Vec3) -> Mat3:
        return Mat3(x, y, z)  # type: ignore[call-arg]

    @wp.func
    def sym3(diagonal: Vec3, off: Vec3) -> Sym3:
        return Sym3(diagonal, off)  # type: ignore[call-arg]

    @wp.func
    def spatial(angular: Vec3, linear: Vec3) -> Spatial:
        return Spatial(angular, linear)  # type: ignore[call-arg]

    @wp.func
    def sym6(angular: Sym3, coupling: Mat3, linear: Sym3) -> Sym6:
        return Sym6(angular, coupling, linear)  # type: ignore[call-arg]

    return SimpleNamespace(**locals())


TYPES = {scalar: _define_structs(scalar) for scalar in SCALARS}

vec3, mat3, sym3, spatial, sym6 = (
    overloaded(getattr(types, name) for types in TYPES.values()) for name in ("vec3", "mat3", "sym3", "spatial", "sym6")
)


# Each operator acts field by field. These are templates: below, each is typed for every scalar.
def _add_vec3(a: Any, b: Any) -> Any:
    return vec3(a.x + b.x, a.y + b.y, a.z + b.z)


def _sub_vec3(a: Any, b: Any) -> Any:
    return vec3(a.x - b.x, a.y - b.y, a.z - b.z)


def _mul_vec3(a: Any, b: Any) -> Any:
    return vec3(a.x * b, a.y * b, a.z * b)


def _add_mat3(a: Any, b: Any) -> Any:
    return mat3(a.x + b.x, a.y + b.y, a.z + b.z)


def _sub_mat3(a: Any, b: Any) -> Any:
    return mat3(a.x - b.x, a.y - b.y, a.z - b.z)


def _mul_mat3(a: Any, b: Any) -> Any:
    return mat3(a.x * b, a.y * b, a.z * b)


def _add_sym3(a: Any, b: Any) -> Any:
    return sym3(a.diagonal + b.diagonal, a.off + b.off)


def _sub_sym3(a: Any, b: Any) -> Any:
    return sym3(a.diagonal - b.diagonal, a.off - b.off)


def _mul_sym3(a: Any, b: Any) -> Any:
    return sym3(a.diagonal * b, a.off * b)


def _add_spatial(a: Any, b: Any) -> Any:
    return spatial(a.angular + b.angular, a.linear + b.linear)


def _sub_spatial(a: Any, b: Any) -> Any:
    return spatial(a.angular - b.angular, a.linear - b.linear)


def _mul_spatial(a: Any, b: Any) -> Any:
    return spatial(a.angular * b, a.linear * b)


def _add_sym6(a: Any, b: Any) -> Any:
    return sym6(a.angular + b.angular, a.coupling + b.coupling, a.linear + b.linear)


def _sub_sym6(a: Any, b: Any) -> Any:
    return sym6(a.angular - b.angular, a.coupling - b.coupling, a.linear - b.linear)


def _mul_sym6(a: Any, b: Any) -> Any:
    return sym6(a.angular * b, a.coupling * b, a.linear * b)


_TEMPLATES = {
    "Vec3": (_add_vec3, _sub_vec3, _mul_vec3),
    "Mat3": (_add_mat3, _sub_mat3, _mul_mat3),
    "Sym3": (_add_sym3, _sub_sym3, _mul_sym3),
    "Spatial": (_add_spatial, _sub_spatial, _mul_spatial),
    "Sym6": (_add_sym6, _sub_sym6, _mul_sym6),
}


def _typed(template: Any, a: Any, b: Any) -> wp.Function:
    function = FunctionType(template.__code__, globals())
    function.__annotations__ = {"a": a, "b": b, "return": a}
    return wp.func(function)


for _scalar, _types in TYPES.items():
    for _name, (_add, _sub, _mul) in _TEMPLATES.items():
        _struct = getattr(_types, _name)
        add.add_overload(_typed(_add, _struct, _struct))
        sub.add_overload(_typed(_sub, _struct, _struct))
        for _factor in {_scalar: None, wp.float32: None}:
            mul.add_overload(_typed(_mul, _struct, _factor))
