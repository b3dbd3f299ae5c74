"""Vector and spatial algebra over any scalar. Where a constant makes sense, an operand may be a plain `wp.vec3`."""

from typing import Any

import warp as wp

from sim2real.spatial.scalar import absolute, add, clamp, div, less, maximum, mul, select, splat, sub  # noqa: F401
from sim2real.spatial.types import mat3, spatial, sym3, sym6, vec3


@wp.func
def constant(like: Any, v: Any) -> Any:
    """The plain vector `v` in the scalar type of `like`."""
    return vec3(splat(like, v.x), splat(like, v.y), splat(like, v.z))


@wp.func
def zero3(like: Any) -> Any:
    return constant(like, wp.vec3())


@wp.func
def zero6(like: Any) -> Any:
    return spatial(zero3(like), zero3(like))


@wp.func
def select3(condition: Any, a: Any, b: Any) -> Any:
    return vec3(select(condition, a.x, b.x), select(condition, a.y, b.y), select(condition, a.z, b.z))


@wp.func
def dot(a: Any, b: Any) -> Any:
    return a.x * b.x + a.y * b.y + a.z * b.z


@wp.func
def cross(a: Any, b: Any) -> Any:
    return vec3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


@wp.func
def sign(x: Any) -> Any:
    """-1 or 1, and never 0."""
    return select(less(x, 0.0), -1.0, 1.0)


@wp.func
def reciprocal(x: Any) -> Any:
    """1 / x, which stays finite at 0."""
    return sign(x) / maximum(absolute(x), 1.0e-12)


@wp.func
def absolute3(v: Any) -> Any:
    return vec3(absolute(v.x), absolute(v.y), absolute(v.z))


@wp.func
def largest(v: Any) -> Any:
    return maximum(maximum(v.x, v.y), v.z)


@wp.func
def nearest_in_box(half: Any, point: Any) -> Any:
    """The point of the box from -half to half that is nearest to `point`."""
    return vec3(clamp(point.x, -half.x, half.x), clamp(point.y, -half.y, half.y), clamp(point.z, -half.z, half.z))


@wp.func
def mat_times(m: Any, v: Any) -> Any:
    return m.x * v.x + m.y * v.y + m.z * v.z


@wp.func
def product(a: Any, b: Any) -> Any:
    return mat3(mat_times(a, b.x), mat_times(a, b.y), mat_times(a, b.z))


@wp.func
def transposed_times(m: Any, v: Any) -> Any:
    return vec3(dot(m.x, v), dot(m.y, v), dot(m.z, v))


@wp.func
def transposed(m: Any) -> Any:
    return mat3(vec3(m.x.x, m.y.x, m.z.x), vec3(m.x.y, m.y.y, m.z.y), vec3(m.x.z, m.y.z, m.z.z))


@wp.func
def skew(v: Any) -> Any:
    """The matrix of `cross(v, .)`."""
    zero = splat(v.x, 0.0)
    return mat3(vec3(zero, v.z, zero - v.y), vec3(zero - v.z, zero, v.x), vec3(v.y, zero - v.x, zero))


@wp.func
def quaternion_matrix(w: Any, v: Any) -> Any:
    """The rotation of the unit quaternion (w, v)."""
    d = v + v
    return mat3(
        vec3(1.0 - d.y * v.y - d.z * v.z, d.x * v.y + d.z * w, d.x * v.z - d.y * w),
        vec3(d.x * v.y - d.z * w, 1.0 - d.x * v.x - d.z * v.z, d.y * v.z + d.x * w),
        vec3(d.x * v.z + d.y * w, d.y * v.z - d.x * w, 1.0 - d.x * v.x - d.y * v.y),
    )


@wp.func
def sym3_times(s: Any, v: Any) -> Any:
    return vec3(
        s.diagonal.x * v.x + s.off.z * v.y + s.off.y * v.z,
        s.off.z * v.x + s.diagonal.y * v.y + s.off.x * v.z,
        s.off.y * v.x + s.off.x * v.y + s.diagonal.z * v.z,
    )


@wp.func
def sym3_outer(a: Any, b: Any) -> Any:
    """One triangle of a b'. A sum of these is right whenever the whole sum is symmetric."""
    return sym3(vec3(a.x * b.x, a.y * b.y, a.z * b.z), vec3(a.y * b.z, a.z * b.x, a.x * b.y))


@wp.func
def sym3_congruent(m: Any, s: Any) -> Any:
    """m s m'."""
    x = mat_times(m, vec3(s.diagonal.x, s.off.z, s.off.y))
    y = mat_times(m, vec3(s.off.z, s.diagonal.y, s.off.x))
    z = mat_times(m, vec3(s.off.y, s.off.x, s.diagonal.z))
    return sym3_outer(x, m.x) + sym3_outer(y, m.y) + sym3_outer(z, m.z)


@wp.func
def sym3_inverse(s: Any) -> Any:
    d = s.diagonal
    o = s.off
    diagonal = vec3(d.y * d.z - o.x * o.x, d.z * d.x - o.y * o.y, d.x * d.y - o.z * o.z)
    off = vec3(o.y * o.z - d.x * o.x, o.z * o.x - d.y * o.y, o.x * o.y - d.z * o.z)
    return sym3(diagonal, off) * (1.0 / (d.x * diagonal.x + o.z * off.z + o.y * off.y))


@wp.func
def dot6(a: Any, b: Any) -> Any:
    return dot(a.angular, b.angular) + dot(a.linear, b.linear)


@wp.func
def cross_motion(v: Any, m: Any) -> Any:
    """The rate of change of a motion `m` that is carried along at velocity `v`."""
    return spatial(cross(v.angular, m.angular), cross(v.angular, m.linear) + cross(v.linear, m.angular))


@wp.func
def force_at(point: Any, direction: Any) -> Any:
    """The spatial force of `direction` applied at `point`; also the Jacobian of that point's speed along it."""
    return spatial(cross(point, direction), direction)


@wp.func
def velocity_at(motion: Any, point: Any) -> Any:
    return motion.linear + cross(motion.angular, point)


@wp.func
def sym6_times(s: Any, v: Any) -> Any:
    return spatial(
        sym3_times(s.angular, v.angular) + mat_times(s.coupling, v.linear),
        transposed_times(s.coupling, v.angular) + sym3_times(s.linear, v.linear),
    )


@wp.func
def sym6_outer(a: Any, b: Any) -> Any:
    """One triangle of a b', as `sym3_outer`."""
    coupling = mat3(a.angular * b.linear.x, a.angular * b.linear.y, a.angular * b.linear.z)
    return sym6(sym3_outer(a.angular, b.angular), coupling, sym3_outer(a.linear, b.linear))


@wp.func
def sym6_inverse(s: Any) -> Any:
    """By blocks: with K = coupling linear^-1, the Schur complement is angular - K coupling'."""
    linear = sym3_inverse(s.linear)
    b = transposed(s.coupling)
    k_t = mat3(sym3_times(linear, b.x), sym3_times(linear, b.y), sym3_times(linear, b.z))
    k = transposed(k_t)
    angular = sym3_inverse(s.angular - sym3_congruent(s.coupling, linear))
    coupling = mat3(sym3_times(angular, k.x), sym3_times(angular, k.y), sym3_times(angular, k.z)) * -1.0
    return sym6(angular, coupling, linear + sym3_congruent(k_t, angular))


@wp.func
def sym6_solve(s: Any, f: Any) -> Any:
    """s^-1 f, by the same blocks and in half the operations."""
    linear = sym3_inverse(s.linear)
    schur = s.angular - sym3_congruent(s.coupling, linear)
    angular = sym3_times(sym3_inverse(schur), f.angular - mat_times(s.coupling, sym3_times(linear, f.linear)))
    return spatial(angular, sym3_times(linear, f.linear - transposed_times(s.coupling, angular)))


@wp.func
def shifted_inertia(mass: Any, com: Any) -> Any:
    """The rotational inertia of a point mass at `com` about the origin."""
    h = com * mass
    diagonal = vec3(h.y * com.y + h.z * com.z, h.z * com.z + h.x * com.x, h.x * com.x + h.y * com.y)
    return sym3(diagonal, vec3(h.y * com.z, h.z * com.x, h.x * com.y) * -1.0)


@wp.func
def zero_inertia(like: Any) -> Any:
    zero = zero3(like)
    return sym6(sym3(zero, zero), mat3(zero, zero, zero), sym3(zero, zero))


@wp.func
def with_rigid(s: Any, mass: Any, moment: Any, rotational: Any) -> Any:
    """s + [[rotational, skew(moment)], [skew(moment)', mass]]: a rigid body's spatial inertia, without its zeros."""
    x = vec3(s.coupling.x.x, s.coupling.x.y + moment.z, s.coupling.x.z - moment.y)
    y = vec3(s.coupling.y.x - moment.z, s.coupling.y.y, s.coupling.y.z + moment.x)
    z = vec3(s.coupling.z.x + moment.y, s.coupling.z.y - moment.x, s.coupling.z.z)
    return sym6(s.angular + rotational, mat3(x, y, z), sym3(s.linear.diagonal + vec3(mass, mass, mass), s.linear.off))


@wp.func
def rigid_inertia(mass: Any, com: Any, about_com: Any) -> Any:
    """The spatial inertia of a rigid body about the origin."""
    return with_rigid(zero_inertia(mass), mass, com * mass, about_com + shifted_inertia(mass, com))
