"""The functions of NumPy and torch that a trace knows, on arrays of nodes.

They have NumPy's names and keywords; `ALIASES` and `KEYWORDS` translate torch's.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from sim2real.compute.trace.nodes import OPERATIONS, TWINS, WHOLE_BATCH, Node, Untraceable, apply, total

LARGEST = float(np.finfo(np.float32).max)
COMPARISONS = ("less", "less_equal", "equal", "not_equal")
KEYWORDS = {"dim": "axis", "keepdim": "keepdims", "a_min": "min", "a_max": "max"}
ALIASES = {
    **{"sub": "subtract", "mul": "multiply", "div": "divide", "truediv": "divide", "neg": "negative", "pow": "power"},
    **{"abs": "absolute", "acos": "arccos", "asin": "arcsin", "atan2": "arctan2", "round": "rint", "clamp": "clip"},
    **{"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal", "ne": "not_equal"},
    **{"or": "logical_or", "and": "logical_and", "invert": "logical_not", "cat": "concatenate"},
    **{"bitwise_or": "logical_or", "bitwise_and": "logical_and", "bitwise_not": "logical_not"},
    **{"unsqueeze": "expand_dims", "vector_norm": "norm", "linalg_norm": "norm", "linalg_vector_norm": "norm"},
    **{"clone": "copy", "cpu": "same", "numpy": "same", "detach": "same"},
}


def as_cells(values: Any) -> np.ndarray:
    return np.asarray(values, object)


def each(op: str, *arrays: Any) -> np.ndarray:
    def one(*args: Any) -> Any:
        return apply(op, *(arg if isinstance(arg, Node) else float(arg) for arg in args))

    with np.errstate(all="ignore"):
        return as_cells(np.frompyfunc(one, len(arrays), 1)(*map(as_cells, arrays)))


add, subtract, multiply, divide, minimum, maximum, less, where, sqrt = (
    partial(each, op) for op in ("add", "subtract", "multiply", "divide", "minimum", "maximum", "less", "where", "sqrt")
)


def _along(fold: Callable[[Any], Any], x: np.ndarray, axis: Any = None, keepdims: bool = False) -> np.ndarray:
    axes = range(x.ndim) if axis is None else np.atleast_1d(axis) % x.ndim
    for one in sorted(axes, reverse=True):  # The environments come last, so that a sum over them is of whole rows.
        moved = np.moveaxis(x, one, -1)
        x = np.empty(moved.shape[:-1], object)
        for index in np.ndindex(x.shape):
            x[index] = fold(moved[index])
        x = np.expand_dims(x, one) if keepdims else x
    return x


def _extreme(op: str, x: np.ndarray, axis: Any = None, keepdims: bool = False) -> np.ndarray:
    return _along(lambda values: reduce(partial(apply, op), values), x, axis, keepdims)


def _clip(x: np.ndarray, min: Any = None, max: Any = None) -> np.ndarray:
    x = x if min is None else maximum(x, min)
    return np.array(x) if max is None else minimum(x, max)


def _power(x: Any, exponent: Any) -> np.ndarray:
    squared = np.ndim(exponent) == 0 and as_cells(exponent)[()] == 2
    return multiply(x, x) if squared else each("power", x, exponent)


def _is_number(x: np.ndarray) -> np.ndarray:
    return each("equal", x, x)


def _as_truth(x: Any) -> np.ndarray:
    return each("not_equal", x, 0.0)


def _arithmetic(op: str, a: Any, b: Any) -> np.ndarray:
    """The sum or the product. That of two truth values is one too, in NumPy and torch alike."""
    truths = all(getattr(value, "op", None) in COMPARISONS for x in (a, b) for value in as_cells(x).flat)
    return _as_truth(each(op, a, b)) if truths else each(op, a, b)


def _as_float(x: Any, dtype: Any = None, device: Any = None) -> np.ndarray:
    if dtype is not None and "float" not in str(dtype):
        raise Untraceable(f"a value is made a {dtype}")
    x = as_cells(x)
    truths = any(getattr(value, "op", None) in COMPARISONS for value in x.flat)
    return multiply(x, 1.0) if truths and dtype is not None else x


def _searchsorted(edges: Any, x: np.ndarray, side: str = "left") -> np.ndarray:
    return reduce(add, (each("less" if side == "left" else "less_equal", edge, x) for edge in edges))


def _interp(x: np.ndarray, knots: Any, values: Any) -> np.ndarray:
    """As a sum of ramps. Where two knots coincide, it jumps."""
    ramps = (
        multiply(_clip(divide(subtract(x, a), b - a), 0.0, 1.0) if b > a else each("less_equal", a, x), rise)
        for a, b, rise in zip(knots[:-1], knots[1:], np.diff(values), strict=True)
    )
    return reduce(add, ramps, as_cells(float(values[0])))


def rows_at(rows: Any, indices: np.ndarray) -> np.ndarray:
    """Of a table of constants."""
    rows = np.asarray(rows, float)
    columns = [tuple(column) for column in rows.reshape(len(rows), -1).T.tolist()]
    nodes = [[apply("lookup", index, detail=column) for column in columns] for index in indices.flat]
    return np.array(nodes, object).reshape(*indices.shape, *rows.shape[1:])


def _take_along_axis(table: np.ndarray, indices: np.ndarray, axis: int) -> np.ndarray:
    if table.dtype == object or axis != 0 or indices.size != len(indices):
        raise Untraceable("np.take_along_axis is not of whole rows of a constant table")
    return rows_at(table, add(indices, multiply(less(indices, 0.0), len(table))).ravel())


def _as_type(x: np.ndarray, dtype: Any) -> np.ndarray:
    if dtype is int:
        return where(less(x, 0.0), subtract(0.0, each("floor", subtract(0.0, x))), each("floor", x))
    return np.array(_as_float(x, np.dtype(dtype)))


def _filled(value: float, x: np.ndarray, dtype: Any = None, shape: Any = None) -> np.ndarray:
    return np.full(x.shape if shape is None else shape, value, object)


def _joined(join: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    return lambda parts, *args, **options: join([as_cells(part) for part in parts], *args, **options)


def functions(num_envs: int) -> dict[str, Callable[..., Any]]:
    """By name. A sum over the twins stands for one over `num_envs` environments."""
    summed = partial(_along, partial(total, num_envs=num_envs))

    def nansum(x: np.ndarray, *args: Any, **options: Any) -> np.ndarray:
        return summed(where(_is_number(x), x, 0.0), *args, **options)

    def mean(x: np.ndarray, axis: Any = None, keepdims: bool = False) -> np.ndarray:
        def one(values: Any) -> Any:
            over_envs = {getattr(value, "env", None) for value in values} >= {0, 1}
            return apply("divide", total(values, num_envs), float(num_envs if over_envs else len(values)))

        return _along(one, x, axis, keepdims)

    def nanmean(x: np.ndarray, *args: Any, **options: Any) -> np.ndarray:
        return divide(nansum(x, *args, **options), summed(_is_number(x), *args, **options))

    def quotient(x: Any, y: Any) -> np.ndarray:
        """In a trace `len` counts the twins, where a sum is of all environments."""
        of_all = any(getattr(value, "env", None) == WHOLE_BATCH for value in as_cells(x).flat)
        if of_all and num_envs != TWINS and np.ndim(y) == 0 and as_cells(y)[()] == TWINS:
            raise Untraceable("a sum over the environments is divided by `len`, in place of `env.num_envs`")
        return divide(x, y)

    def norm(x: np.ndarray, p: Any = 2, axis: Any = None, keepdims: bool = False, dtype: None = None) -> np.ndarray:
        if p not in (2, "fro", None):
            raise Untraceable("a norm is not the Euclidean one")
        return sqrt(summed(multiply(x, x), axis, keepdims))

    def matmul(a: Any, b: Any) -> np.ndarray:
        """Constant zeros cost nothing, so a sparse matrix is cheap."""

        def product(x: Any, y: Any) -> Any:
            factors = [factor if isinstance(factor, Node) else float(factor) for factor in (x, y)]
            return 0.0 if 0.0 in factors else apply("multiply", *factors)

        a, b = as_cells(a), as_cells(b)
        if b.ndim > 2:
            raise Untraceable("a product is of stacked matrices")
        return summed(np.frompyfunc(product, 2, 1)(a[..., None, :] if b.ndim == 2 else a, b.T), -1)

    return {
        **{op: partial(each, op) for op in OPERATIONS.keys() - {"assign", "chosen"}},
        **{op: partial(_arithmetic, op) for op in ("add", "multiply")},
        "divide": quotient,
        "power": _power,
        "negative": lambda x: multiply(x, -1.0),
        "square": lambda x: multiply(x, x),
        "hypot": lambda x, y: sqrt(add(multiply(x, x), multiply(y, y))),
        "sign": lambda x: subtract(less(0.0, x), less(x, 0.0)),
        "relu": lambda x: maximum(x, 0.0),
        "clip": _clip,
        "clamp_min": maximum,
        "clamp_max": minimum,
        "lerp": lambda x, y, weight: add(x, multiply(subtract(y, x), weight)),
        "nan_to_num": lambda x: _clip(where(_is_number(x), x, 0.0), -LARGEST, LARGEST),
        "greater": lambda x, y: less(y, x),
        "greater_equal": lambda x, y: each("less_equal", y, x),
        "logical_or": lambda x, y: _as_truth(add(_as_truth(x), _as_truth(y))),
        "logical_and": lambda x, y: _arithmetic("multiply", _as_truth(x), _as_truth(y)),
        "logical_not": lambda x: each("equal", x, 0.0),
        "bool": _as_truth,
        "searchsorted": _searchsorted,
        "interp": _interp,
        "take_along_axis": _take_along_axis,
        "astype": _as_type,
        "sum": summed,
        "nansum": nansum,
        "mean": mean,
        "nanmean": nanmean,
        "amin": partial(_extreme, "minimum"),
        "amax": partial(_extreme, "maximum"),
        "all": lambda x, *args, **options: _extreme("minimum", _as_truth(x), *args, **options),
        "any": lambda x, *args, **options: _extreme("maximum", _as_truth(x), *args, **options),
        "norm": norm,
        "matmul": matmul,
        "addmm": lambda offset, a, b: add(offset, matmul(a, b)),
        "same": lambda x: x,
        "as_tensor": _as_float,
        "float": partial(_as_float, dtype=float),
        "copy": np.array,
        "zeros_like": partial(_filled, 0.0),
        "ones_like": partial(_filled, 1.0),
        "reshape": lambda x, *shape: x.reshape(*shape),
        "swapaxes": np.swapaxes,
        "expand_dims": np.expand_dims,
        "broadcast_to": np.broadcast_to,
        **{join.__name__: _joined(join) for join in (np.stack, np.concatenate, np.hstack, np.column_stack)},
    }
