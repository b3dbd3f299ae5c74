"""The graph of scalar operations that a trace builds.

A trace runs on two stand-in environments, the twins. The kernel is made from the first one's operations. The second
shows whether environments are treated alike and apart, which a kernel needs: they must end with equal graphs, and no
operation may take values from both. A truth value is 1 or 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

TWINS = 2
WHOLE_BATCH = -1  # The `env` of a mean over all environments, and of what follows from one.


class Untraceable(Exception):
    """The code does something that a kernel over single environments cannot."""


@dataclass(frozen=True)
class Operation:
    source: str  # in C++, for floats and vectors alike
    on_host: Callable[..., Any]


def _comparison(symbol: str, on_host: Callable[..., Any]) -> Operation:
    return Operation(f"{{0}} {symbol} {{1}} ? one : zero", on_host)


# As in NumPy and torch, and unlike in a processor's own instructions, `minimum` and `maximum` pass on a NaN.
OPERATIONS = {
    "add": Operation("{0} + {1}", np.add),
    "subtract": Operation("{0} - {1}", np.subtract),
    "multiply": Operation("{0} * {1}", np.multiply),
    "divide": Operation("{0} / {1}", np.divide),
    "minimum": Operation("(({1} < {0}) | ({1} != {1})) ? {1} : {0}", np.minimum),
    "maximum": Operation("(({1} > {0}) | ({1} != {1})) ? {1} : {0}", np.maximum),
    "less": _comparison("<", np.less),
    "less_equal": _comparison("<=", np.less_equal),
    "equal": _comparison("==", np.equal),
    "not_equal": _comparison("!=", np.not_equal),
    "where": Operation("{0} != zero ? {1} : {2}", np.where),
    "assign": Operation("{0} != zero ? {1} : {2}", np.where),  # x[ids] = y, which a kernel skips where it can
    "chosen": Operation("{0}", np.positive),  # x[ids], which counts only in those environments
    "absolute": Operation("absolute({0})", np.absolute),
    **{
        name: Operation(f"{name}({{0}})", getattr(np, name))
        for name in ("sqrt", "floor", "rint", "exp", "log", "sin", "cos", "tanh", "arccos", "arcsin")
    },
    **{name: Operation(f"{name}({{0}}, {{1}})", getattr(np, name)) for name in ("arctan2", "power")},
}


@dataclass(frozen=True, eq=False)
class Node:
    """One value of one twin.

    Attributes:
        op: A key of `OPERATIONS`, or one of those below, which `detail` completes:
            `load`, of a (field, row); `draw`, the trace's nth uniform random number; `setting`, the nth live number;
            `lookup`, in a tuple of numbers at the index `args[0]`; `mean`, of `args[0]` over all environments.
        env: The twin; None if all environments share the value; or `WHOLE_BATCH`.
        segment: How many programs the trace had launched when the field values that it rests on were read.
    """

    op: str
    args: tuple["Value", ...] = ()
    env: int | None = None
    segment: int = 0
    detail: Any = None
    partial: bool = False  # whether it rests on a `chosen` value

    @cached_property
    def form(self) -> int:
        """Equal for the two twins' nodes if they are computed alike."""
        return hash((self.op, self.detail, self.segment, *map(form_of, self.args)))


Value = Node | float


def form_of(value: Value) -> int | str:
    return value.form if isinstance(value, Node) else float(value).hex()


def apply(op: str, *args: Value, detail: Any = None) -> Value:
    if op in OPERATIONS and f"{{{len(args) - 1}}}" not in OPERATIONS[op].source:
        raise Untraceable(f"'{op}' cannot be fused with {len(args)} arguments")
    nodes = [arg for arg in args if isinstance(arg, Node)]
    if not nodes:
        return float(OPERATIONS[op].on_host(*args))
    owners = {node.env for node in nodes} - {None}
    if len(owners) > 1:
        raise Untraceable("one environment's value depends on the others")
    partial = op == "chosen" or any(node.partial for node in nodes)
    made = Node(op, args, owners.pop() if owners else None, max(node.segment for node in nodes), detail, partial)
    made.form  # noqa: B018  (Taken now, it needs no deep recursion later.)
    return made


def first_twin(values: Any) -> Value:
    """What a kernel is to compute for each environment, given the twins' values."""
    first, second = values
    owners = [getattr(value, "env", None) for value in values]
    if owners not in ([None, None], [0, 1]) or form_of(first) != form_of(second):
        raise Untraceable("the environments are not all treated alike")
    return first


def total(values: Any, num_envs: int) -> Value:
    """The sum along one axis, which may be that of the environments."""
    if {getattr(value, "env", None) for value in values} >= {0, 1}:
        each = first_twin(values)
        assert isinstance(each, Node)
        if each.partial:
            raise Untraceable("a sum is over some of the environments")
        return apply("multiply", Node("mean", (each,), WHOLE_BATCH, each.segment), float(num_envs))
    terms = [value for value in values if isinstance(value, Node) or value != 0.0]
    while len(terms) > 1:  # In pairs, so that the additions do not wait for each other.
        terms = [apply("add", *terms[k : k + 2]) if k + 1 < len(terms) else terms[k] for k in range(0, len(terms), 2)]
    return terms[0] if terms else 0.0


def on_host(value: Value, leaf: Callable[[Node], float]) -> float:
    """A figure of the whole batch. `leaf` gives the values of its `mean` and `setting` nodes."""
    if not isinstance(value, Node):
        return value
    if value.op in ("mean", "setting"):
        return leaf(value)
    return float(OPERATIONS[value.op].on_host(*(on_host(arg, leaf) for arg in value.args)))
