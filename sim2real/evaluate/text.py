"""A scorecard for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return " ".join("  none" if item is None else f"{item:6.2f}" for item in value)
    if isinstance(value, bool):
        return "ok" if value else "FAILED"
    return "none" if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)


def format_table(rows: Sequence[Sequence[Any]]) -> str:
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells
    )


def format_scorecard(card: Mapping[str, Any]) -> str:
    """The task's own tables, the figures, the checks, and the result last."""
    blocks = [
        f"{key.replace('_', ' ').capitalize()}:\n" + format_table([list(rows[0]), *(list(r.values()) for r in rows)])
        for key, rows in card.items()
        if key not in ("checks", "warnings") and isinstance(rows, list) and rows
    ]
    blocks.append(format_table(list(card["summary"].items())))
    checks = []
    for check in card["checks"]:
        bound = "at_least" if "at_least" in check else "at_most"
        limit = f"{bound.replace('_', ' ')} {check[bound]:g} {check['unit']}"
        checks.append([check["name"], check["value"], limit, check["passed"]])
    blocks.append(format_table(checks))
    notes = [f"Warning: {warning}" for warning in card["warnings"]]
    if card["unsolved_steps"]:
        notes.append(f"Warning: the engine did not fully solve {card['unsolved_steps']} steps.")
    result = f"{'PASSED' if card['passed'] else 'FAILED'}: {card['verdict']}"
    return "\n\n".join([*blocks, "\n".join([*notes, result])])
