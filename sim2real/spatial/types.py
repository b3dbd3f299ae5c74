"""Small structs over any scalar, with their constructors and operators.

`TYPES[scalar]` names the structs, for declaring storage. Generic code builds values with the constructors, which
choose the struct from their arguments. Every struct has `+`, `-`, and `*` by a scalar on its right.
"""

from types import SimpleNamespace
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


def _define_sums(Vec3: Any, Mat3: Any, Sym3: Any, Spatial: Any, Sym6: Any) -> None:
    """Each operator acts field by field."""

    @wp.func
    def add_vec3(a: Vec3, b: Vec3) -> Vec3:
        return vec3(a.x + b.x, a.y + b.y, a.z + b.z)

    @wp.func
    def sub_vec3(a: Vec3, b: Vec3) -> Vec3:
        return vec3(a.x - b.x, a.y - b.y, a.z - b.z)

    @wp.func
    def add_mat3(a: Mat3, b: Mat3) -> Mat3:
        return mat3(a.x + b.x, a.y + b.y, a.z + b.z)

    @wp.func
    def sub_mat3(a: Mat3, b: Mat3) -> Mat3:
        return mat3(a.x - b.x, a.y - b.y, a.z - b.z)

    @wp.func
    def add_sym3(a: Sym3, b: Sym3) -> Sym3:
        return sym3(a.diagonal + b.diagonal, a.off + b.off)

    @wp.func
    def sub_sym3(a: Sym3, b: Sym3) -> Sym3:
        return sym3(a.diagonal - b.diagonal, a.off - b.off)

    @wp.func
    def add_spatial(a: Spatial, b: Spatial) -> Spatial:
        return spatial(a.angular + b.angular, a.linear + b.linear)

    @wp.func
    def sub_spatial(a: Spatial, b: Spatial) -> Spatial:
        return spatial(a.angular - b.angular, a.linear - b.linear)

    @wp.func
    def add_sym6(a: Sym6, b: Sym6) -> Sym6:
        return sym6(a.angular + b.angular, a.coupling + b.coupling, a.linear + b.linear)

    @wp.func
    def sub_sym6(a: Sym6, b: Sym6) -> Sym6:
        return sym6(a.angular - b.angular, a.coupling - b.coupling, a.linear - b.linear)

    overloaded([add, add_vec3, add_mat3, add_sym3, add_spatial, add_sym6])
    overloaded([sub, sub_vec3, sub_mat3, sub_sym3, sub_spatial, sub_sym6])


def _define_products(Vec3: Any, Mat3: Any, Sym3: Any, Spatial: Any, Sym6: Any, Factor: Any) -> None:
    @wp.func
    def mul_vec3(a: Vec3, b: Factor) -> Vec3:
        return vec3(a.x * b, a.y * b, a.z * b)

    @wp.func
    def mul_mat3(a: Mat3, b: Factor) -> Mat3:
        return mat3(a.x * b, a.y * b, a.z * b)

    @wp.func
    def mul_sym3(a: Sym3, b: Factor) -> Sym3:
        return sym3(a.diagonal * b, a.off * b)

    @wp.func
    def mul_spatial(a: Spatial, b: Factor) -> Spatial:
        return spatial(a.angular * b, a.linear * b)

    @wp.func
    def mul_sym6(a: Sym6, b: Factor) -> Sym6:
        return sym6(a.angular * b, a.coupling * b, a.linear * b)

    overloaded([mul, mul_vec3, mul_mat3, mul_sym3, mul_spatial, mul_sym6])


for _scalar, _types in TYPES.items():
    _structs = _types.Vec3, _types.Mat3, _types.Sym3, _types.Spatial, _types.Sym6
    _define_sums(*_structs)
    for _factor in dict.fromkeys((_scalar, wp.float32)):
        _define_products(*_structs, _factor)
