"""The scalars that kernels compute with: plain floats, or lanes that carry several environments at once.

A Warp launch on the CPU is one scalar loop. With lanes as the scalar, each turn of that loop advances 4, 8 or 16
environments in SIMD registers. Code above this file types its arguments `Any`, writes `select` for a branch that
depends on the data, and so serves every scalar. A comparison gives 1 or 0 in the scalar itself.

Lanes exist on the CPU only and have no gradients; the plain floats serve CUDA and differentiation.

Warp finds operator overloads by name, so a module that does arithmetic on these scalars must import `add`, `sub`,
`mul` and `div`, although it never spells them out.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from inspect import Parameter, Signature
from types import FunctionType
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
"""


def overloaded(functions: Iterable[wp.Function]) -> wp.Function:
    """Merge Warp functions into one that is resolved by its argument types."""
    first, *others = functions
    for function in others:
        first.add_overload(function)
    return first


@wp.func_native("")
def _template() -> None: ...


def _native(name: str, types: dict[str, Any], result: Any, snippet: str) -> wp.Function:
    # Warp reads the decorator from the source and the signature from the function, so a copy may take any signature.
    stub: Any = FunctionType(_template.func.__code__, {}, name)
    stub.__module__, stub.__qualname__ = __name__, name
    stub.__signature__ = Signature([Parameter(key, Parameter.POSITIONAL_OR_KEYWORD) for key in types])
    stub.__annotations__ = {**types, "return": result}
    return wp.func_native(snippet)(stub)


def _on_lanes(name: str, arguments: str, body: str) -> Iterator[wp.Function]:
    """`body` sets the Clang vector `r` from one-letter `arguments`, of which all but one may be plain floats."""
    for width, lanes in LANES.items():
        for types in itertools.product((lanes, wp.float32), repeat=len(arguments)):
            if lanes not in types:
                continue
            loads = [
                f"V {key}; __builtin_memcpy(&{key}, &{key}_, sizeof(V));" if kind is lanes else f"V {key} = {key}_;"
                for key, kind in zip(arguments, types, strict=True)
            ]
            store = f"wp::vec_t<{width}, float> out; __builtin_memcpy(&out, &r, sizeof(V)); return out;"
            snippet = "\n".join([_VECTOR_TYPES.format(width=width), *loads, "V r;", body, store])
            yield _native(name, {f"{key}_": kind for key, kind in zip(arguments, types, strict=True)}, lanes, snippet)


def _operation(name: str, arguments: str, body: str, plain: Callable[..., Any] | None = None) -> wp.Function:
    """One operation for every scalar: `body` on lanes, and the generic function `plain` on floats."""
    return overloaded([*_on_lanes(name, arguments, body), *([wp.func(plain)] if plain else [])])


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

add = _operation("add", "ab", "r = a + b;")
sub = _operation("sub", "ab", "r = a - b;")
mul = _operation("mul", "ab", "r = a * b;")
div = _operation("div", "ab", "r = a / b;")
less = _operation("less", "ab", "r = a < b ? (V)1.0f : (V)0.0f;", _less)
select = _operation("select", "cab", "r = c != 0.0f ? a : b;", _select)
minimum = _operation("minimum", "ab", "r = a < b ? a : b;", _minimum)
maximum = _operation("maximum", "ab", "r = a > b ? a : b;", _maximum)
splat = _operation("splat", "ab", "r = b;", _splat)  # The value b in the scalar type of a.
absolute = _operation("absolute", "a", "r = __builtin_elementwise_abs(a);", _absolute)
sqrt = _operation("sqrt", "a", "r = __builtin_elementwise_sqrt(a);", _sqrt)
floor = _operation("floor", "a", "r = __builtin_elementwise_floor(a);", _floor)
exp = _operation("exp", "a", _EXP, _exp)
log = _operation("log", "a", _LOG, _log)
sin = _operation("sin", "a", _HALF_TURNS + _SIN + _FLIP, _sin)
cos = _operation("cos", "a", _HALF_TURNS + _COS + _FLIP, _cos)

_ANY = "V v; __builtin_memcpy(&v, &a, sizeof(V)); return __builtin_reduce_or(v != 0.0f) != 0;"
any_lane = overloaded(
    [
        *(_native("any_lane", {"a": lanes}, bool, _VECTOR_TYPES.format(width=w) + _ANY) for w, lanes in LANES.items()),
        wp.func(_any_lane),
    ]
)


# The values of a table at whole indices. One that is outside it, or not a number, reads an end.
_GATHER = """
wp::vec_t<{width}, float> out;
for (int k = 0; k < {width}; ++k)
    out[k] = table.data[index[k] > 0.0f ? (index[k] < table.shape[0] ? (int)index[k] : table.shape[0] - 1) : 0];
return out;
"""
gather = overloaded(
    [
        *(
            _native("gather", {"table": wp.array[float], "index": lanes}, lanes, _GATHER.format(width=width))
            for width, lanes in LANES.items()
        ),
        wp.func(_gather),
    ]
)


@wp.func
def clamp(x: Any, low: Any, high: Any) -> Any:
    return minimum(maximum(x, low), high)


@wp.func
def power(base: Any, exponent: Any) -> Any:
    """base ** exponent, for base >= 0 and exponent > 0."""
    return exp(exponent * log(maximum(base, 1.0e-30)))
