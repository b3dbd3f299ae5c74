"""The scalars that kernels compute with: plain floats, or lanes that carry several environments at once.

A Warp launch on the CPU is one scalar loop. With lanes as the scalar, each turn of that loop advances 4, 8 or 16
environments in SIMD registers. Code above this file types its arguments `Any`, writes `select` for a branch that
depends on the data, and so serves every scalar. A comparison gives 1 or 0 in the scalar itself.

Lanes exist on the CPU only and have no gradients; the plain floats serve CUDA and differentiation.

Warp finds operator overloads by name, so a module that does arithmetic on these scalars must import `add`, `sub`,
`mul` and `div`, although it never spells them out.
"""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import warp as wp

LANES = {width: wp.types.vector(width, wp.float32) for width in (4, 8, 16)}
FLOATS = (wp.float32, wp.float64)
SCALARS = (*FLOATS, *LANES.values())

# The pragma lets a product and a sum from different operations fuse into one instruction.
_VECTOR_TYPES = """
#pragma clang fp contract(fast)
typedef float V __attribute__((ext_vector_type({width})));
typedef int I __attribute__((ext_vector_type({width})));
typedef unsigned U __attribute__((ext_vector_type({width})));
"""


def overloaded(functions: Iterable[wp.Function]) -> wp.Function:
    """Merge Warp functions into one that is resolved by its argument types."""
    first, *others = functions
    for function in others:
        first.add_overload(function)
    return first


def _less(a: Any, b: Any) -> Any:
    return wp.where(a < b, type(a)(1.0), type(a)(0.0))


def _select(c: Any, a: Any, b: Any) -> Any:
    return wp.where(c != type(c)(0.0), type(c)(a), type(c)(b))


def _minimum(a: Any, b: Any) -> Any:
    return wp.min(a, type(a)(b))


def _maximum(a: Any, b: Any) -> Any:
    return wp.max(a, type(a)(b))


def _splat(like: Any, value: Any) -> Any:
    return type(like)(value)


def _absolute(a: Any) -> Any:
    return wp.abs(a)


def _sqrt(a: Any) -> Any:
    return wp.sqrt(a)


def _floor(a: Any) -> Any:
    return wp.floor(a)


def _gather(table: wp.array[float], index: Any) -> Any:
    return type(index)(table[wp.clamp(int(index), 0, table.shape[0] - 1)])


def _exp(a: Any) -> Any:
    return wp.exp(a)


def _log(a: Any) -> Any:
    return wp.log(a)


def _sin(a: Any) -> Any:
    return wp.sin(a)


def _cos(a: Any) -> Any:
    return wp.cos(a)


def _next_seed(seed: wp.uint32) -> wp.uint32:
    return wp.randu(seed)


def _unit(seed: wp.uint32) -> float:
    return float(seed >> wp.uint32(8)) * 5.9604644775390625e-8


def _select_seed(c: float, a: wp.uint32, b: wp.uint32) -> wp.uint32:
    return wp.where(c != 0.0, a, b)


def _any_lane(a: Any) -> bool:
    return a != type(a)(0.0)


# Adding 1.5 * 2^23 rounds to the nearest integer and leaves that integer in the low bits.
_ROUND = "V shifted = {} + 12582912.0f; V k = shifted - 12582912.0f; I n = (I)shifted;"

# 2^k exp(x) with |x| <= ln(2) / 2, by Taylor's series. The result stays within float32's normal range.
_EXP = f"""
a = a < -80.0f ? (V)-80.0f : a; a = a > 80.0f ? (V)80.0f : a;
{_ROUND.format("a * 1.44269504f")}
V x = a - k * 0.693359375f + k * 2.12194440e-4f;
r = 1 + x * (1 + x * (1.f/2 + x * (1.f/6 + x * (1.f/24 + x * (1.f/120 + x * (1.f/720 + x * (1.f/5040)))))));
r = r * (V)((n << 23) + 0x3f800000);
"""

# k ln(2) + 2 atanh((m - 1) / (m + 1)), with a = 2^k m and m in [sqrt(1/2), sqrt(2)).
_LOG = """
I k = ((I)a - 0x3f3504f3) >> 23;
V m = (V)((I)a - (k << 23)); V s = (m - 1) / (m + 1); V z = s * s;
r = __builtin_convertvector(k, V) * 0.693147181f + s * (2 + z * (2.f/3 + z * (2.f/5 + z * (2.f/7 + z * (2.f/9)))));
"""

# Taylor's series about the nearest multiple of pi; an odd multiple flips the sign.
_HALF_TURNS = _ROUND.format("a * 0.318309886f") + "V x = a - k * 3.140625f - k * 9.67653590e-4f; V z = x * x;"
_FLIP = "r = (V)((I)r ^ (n << 31));"
_SIN = """
r = x + x * z * (-1.f/6 + z * (1.f/120 + z * (-1.f/5040 + z * (1.f/362880 + z * (-1.f/39916800)))));
"""
_COS = """
r = 1 + z * (-1.f/2 + z * (1.f/24 + z * (-1.f/720 + z * (1.f/40320 + z * (-1.f/3628800 + z * (1.f/479001600))))));
"""

# Statements that set the Clang vector `r` from the vector `a`.
BODIES = {
    "absolute": "r = __builtin_elementwise_abs(a);",
    "sqrt": "r = __builtin_elementwise_sqrt(a);",
    "floor": "r = __builtin_elementwise_floor(a);",
    "exp": _EXP,
    "log": _LOG,
    "sin": _HALF_TURNS + _SIN + _FLIP,
    "cos": _HALF_TURNS + _COS + _FLIP,
}
# Warp's generator. A lane holds the bits of each environment's seed.
_NEXT_SEED = """
U b = (U)a * 747796405u + 2891336453u; U c = ((b >> ((b >> 28u) + 4u)) ^ b) * 277803737u; r = (V)((c >> 22u) ^ c);
"""
_UNIT = "r = __builtin_convertvector((I)((U)a >> 8u), V) * 0x1p-24f;"

_ANY = "V v; __builtin_memcpy(&v, &a, sizeof(V)); return __builtin_reduce_or(v != 0.0f) != 0;"
_GATHER = """
wp::vec_t<{width}, float> out;
for (int k = 0; k < {width}; ++k)
    out[k] = table.data[index[k] > 0.0f ? (index[k] < table.shape[0] ? (int)index[k] : table.shape[0] - 1) : 0];
return out;
"""


def _snippets(Lanes: Any, **arguments: Any) -> Callable[[str], str]:
    """Makes whole snippets from bodies that set the Clang vector `r`. The argument `a_` is loaded as the vector `a`."""
    width = wp.types.type_size(Lanes)
    loads = [
        f"V {key}; __builtin_memcpy(&{key}, &{key}_, sizeof(V));" if kind is Lanes else f"V {key} = {key}_;"
        for key, kind in arguments.items()
    ]
    store = f"wp::vec_t<{width}, float> out; __builtin_memcpy(&out, &r, sizeof(V)); return out;"
    return lambda body: "\n".join([_VECTOR_TYPES.format(width=width), *loads, "V r;", body, store])


def _unary(Lanes: Any) -> dict[str, Any]:
    snippet, width = _snippets(Lanes, a=Lanes), wp.types.type_size(Lanes)

    @wp.func_native(snippet(BODIES["absolute"]))
    def absolute(a_: Lanes) -> Lanes: ...

    @wp.func_native(snippet(BODIES["sqrt"]))
    def sqrt(a_: Lanes) -> Lanes: ...

    @wp.func_native(snippet(BODIES["floor"]))
    def floor(a_: Lanes) -> Lanes: ...

    @wp.func_native(snippet(BODIES["exp"]))
    def exp(a_: Lanes) -> Lanes: ...

    @wp.func_native(snippet(BODIES["log"]))
    def log(a_: Lanes) -> Lanes: ...

    @wp.func_native(snippet(BODIES["sin"]))
    def sin(a_: Lanes) -> Lanes: ...

    @wp.func_native(snippet(BODIES["cos"]))
    def cos(a_: Lanes) -> Lanes: ...

    @wp.func_native(snippet(_NEXT_SEED))
    def next_seed(a_: Lanes) -> Lanes: ...

    @wp.func_native(snippet(_UNIT))
    def unit(a_: Lanes) -> Lanes: ...

    @wp.func_native(_VECTOR_TYPES.format(width=width) + _ANY)
    def any_lane(a: Lanes) -> wp.bool: ...

    @wp.func_native(_GATHER.format(width=width))
    def gather(table: wp.array[float], index: Lanes) -> Lanes: ...

    return locals()


def _binary(Lanes: Any, A: Any, B: Any) -> dict[str, Any]:
    snippet = _snippets(Lanes, a=A, b=B)

    @wp.func_native(snippet("r = a + b;"))
    def add(a_: A, b_: B) -> Lanes: ...

    @wp.func_native(snippet("r = a - b;"))
    def sub(a_: A, b_: B) -> Lanes: ...

    @wp.func_native(snippet("r = a * b;"))
    def mul(a_: A, b_: B) -> Lanes: ...

    @wp.func_native(snippet("r = a / b;"))
    def div(a_: A, b_: B) -> Lanes: ...

    @wp.func_native(snippet("r = a < b ? (V)1.0f : (V)0.0f;"))
    def less(a_: A, b_: B) -> Lanes: ...

    @wp.func_native(snippet("r = a < b ? a : b;"))
    def minimum(a_: A, b_: B) -> Lanes: ...

    @wp.func_native(snippet("r = a > b ? a : b;"))
    def maximum(a_: A, b_: B) -> Lanes: ...

    @wp.func_native(snippet("r = b;"))
    def splat(a_: A, b_: B) -> Lanes: ...

    return locals()


def _ternary(Lanes: Any, C: Any, A: Any, B: Any) -> dict[str, Any]:
    @wp.func_native(_snippets(Lanes, c=C, a=A, b=B)("r = c != 0.0f ? a : b;"))
    def select(c_: C, a_: A, b_: B) -> Lanes: ...

    return locals()


def _mixtures(count: int) -> list[tuple[Any, ...]]:
    """Each type of lanes, followed by `count` types of arguments, of which all but one may be plain floats."""
    return [
        (lanes, *types)
        for lanes in LANES.values()
        for types in itertools.product((lanes, wp.float32), repeat=count)
        if lanes in types
    ]


_ON_LANES = [
    *(_unary(lanes) for lanes in LANES.values()),
    *(_binary(*types) for types in _mixtures(2)),
    *(_ternary(*types) for types in _mixtures(3)),
]


def _operation(name: str, plain: Callable[..., Any] | None = None) -> wp.Function:
    """One operation for every scalar: the functions of that name on lanes, and the generic `plain` on floats."""
    on_lanes = [functions[name] for functions in _ON_LANES if name in functions]
    return overloaded([*on_lanes, *([wp.func(plain)] if plain else [])])


add = _operation("add")
sub = _operation("sub")
mul = _operation("mul")
div = _operation("div")
less = _operation("less", _less)
select = overloaded([_operation("select", _select), wp.func(_select_seed)])
minimum = _operation("minimum", _minimum)
maximum = _operation("maximum", _maximum)
splat = _operation("splat", _splat)  # The value b in the scalar type of a.
absolute = _operation("absolute", _absolute)
sqrt = _operation("sqrt", _sqrt)
floor = _operation("floor", _floor)
exp = _operation("exp", _exp)
log = _operation("log", _log)
sin = _operation("sin", _sin)
cos = _operation("cos", _cos)
any_lane = _operation("any_lane", _any_lane)
next_seed = _operation("next_seed", _next_seed)  # The state that `wp.randf` leaves, from a field of uint32.
unit = _operation("unit", _unit)  # The draw from [0, 1) that `wp.randf` returns with that state.
gather = _operation("gather", _gather)  # A table's values at whole indices. One outside it, or NaN, reads an end.


@wp.func
def natural(index: int) -> int:
    """An index that the compiler knows not to be negative, so that it leaves out Warp's wrap-around at each access."""
    return wp.max(index, 0)


@wp.func
def clamp(x: Any, low: Any, high: Any) -> Any:
    return minimum(maximum(x, low), high)


@wp.func
def power(base: Any, exponent: Any) -> Any:
    """base ** exponent, for base >= 0 and exponent > 0."""
    return exp(exponent * log(maximum(base, 1.0e-30)))
