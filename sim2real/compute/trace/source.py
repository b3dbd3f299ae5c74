"""From one segment of a trace to the C++ of its kernel.

Numbers and addresses come from tables, so the source depends only on the structure of the code, and a change of a
weight, a range or the number of environments compiles nothing.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from sim2real.compute.batch import Batch, Field, Launch
from sim2real.compute.native import native_launch
from sim2real.compute.trace import draws
from sim2real.compute.trace.nodes import OPERATIONS, Node, Value

Cell = tuple[Field, int]  # a field, and a row of it


def needed(roots: Iterable[Value], known: Any = (), segment: int = 0) -> list[Node]:
    """The nodes under `roots`, each after its arguments. It does not look behind those of earlier segments."""
    order: dict[Node, None] = {}
    pending = [(root, False) for root in reversed(list(roots))]
    while pending:
        node, ready = pending.pop()
        if not isinstance(node, Node) or node in order or node in known:
            continue
        if ready or (node.env is not None and node.segment < segment):
            order[node] = None
        else:
            pending += [(node, True), *((arg, False) for arg in reversed(node.args))]
    return list(order)


def _masks(cell: Cell, value: Value, segment: int) -> list[Value]:
    """Where the cell changes, if it is only assigned to by ids. Otherwise, none."""
    masks = []
    while isinstance(value, Node) and value.op == "assign" and value.segment == segment:
        masks.append(value.args[0])
        value = value.args[2]
    unchanged = isinstance(value, Node) and (value.op, value.detail, value.segment) == ("load", cell, segment)
    return masks if unchanged else []


class _Writer:
    def __init__(self, segment: int, kept: Mapping[Node, Cell]) -> None:
        self.segment, self.kept = segment, kept
        self.lines: list[str] = []
        self.names: dict[Node, str] = {}
        self.cells: dict[Cell, int] = {}
        self.numbers: list[float] = []

    def place(self, cell: Cell) -> int:
        return self.cells.setdefault(cell, len(self.cells))

    def name(self, value: Value) -> str:
        if isinstance(value, Node):
            return self.names[value]
        if value in (0.0, 1.0):
            return "one" if value else "zero"
        self.numbers.append(value)
        return f"(V)numbers[{len(self.numbers) - 1}]"

    def load(self, cell: Cell) -> str:
        at = self.place(cell)
        return f"AT(V, {at})" if cell[0].holds_floats else f"CONVERT(AT(I, {at}), V)"

    def expression(self, node: Node) -> str:
        if node.env is not None and node.segment < self.segment:
            return self.load(self.kept[node])
        if node.op == "load":
            return self.load(node.detail)
        if node.op == "draw":
            return f"draw({node.detail}u)"
        if node.op == "setting":
            return f"(V)settings[{node.detail}]"
        arguments = [self.name(arg) for arg in node.args]
        if node.op == "lookup":
            self.numbers += node.detail
            return f"lookup(numbers + {len(self.numbers) - len(node.detail)}, {len(node.detail)}, {arguments[0]})"
        return OPERATIONS[node.op].source.format(*arguments)

    def compute(self, roots: Iterable[Value]) -> None:
        for node in needed(roots, self.names, self.segment):
            self.lines.append(f"const V v{len(self.names)} = {self.expression(node)};")
            self.names[node] = f"v{len(self.names)}"

    def store(self, stores: Mapping[Cell, Value]) -> None:
        for cell, value in stores.items():
            at, name = self.place(cell), self.name(value)
            self.lines.append(
                f"AT(V, {at}) = {name};" if cell[0].holds_floats else f"AT(I, {at}) = CONVERT({name}, I);"
            )


def segment_launch(
    batch: Batch,
    segment: int,
    stores: Mapping[Cell, Value],
    kept: Mapping[Node, Cell],
    settings: Any,
    stream: draws.Stream,
    ends_turn: bool,
) -> Launch:
    """Every load comes before the stores. What is only assigned to by ids is skipped in lanes that have none of them.

    Args:
        kept: Where the values of earlier segments are.
        settings: The live numbers, as a Warp array.
        ends_turn: Whether the draws of the next launch are to be new ones.
    """
    writer = _Writer(segment, kept)
    masks = {cell: _masks(cell, value, segment) for cell, value in stores.items()}
    always = {cell: value for cell, value in stores.items() if not masks[cell]}
    seldom = {cell: value for cell, value in stores.items() if masks[cell]}
    guards = list(dict.fromkeys(mask for each in masks.values() for mask in each))
    key, turn = writer.place((stream.key, 0)), writer.place((stream.turn, 0))
    writer.lines.append(f"const int KEY = {key}, TURN = {turn};{draws.SOURCE}")
    writer.compute([*always.values(), *guards])
    if seldom:
        writer.lines.append(f"if ({' || '.join(f'any({writer.name(mask)})' for mask in guards)}) {{")
        writer.compute(seldom.values())
        writer.store(seldom)
        writer.lines.append("}")
    writer.store(always)
    if ends_turn:
        writer.lines.append("AT(U, TURN) += 1u;")
    return native_launch(batch, "\n".join(writer.lines), list(writer.cells), writer.numbers, settings)
