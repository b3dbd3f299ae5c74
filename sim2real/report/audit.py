"""An audit of a task's reward, for the terminal."""

from collections.abc import Mapping
from typing import Any

from sim2real.evaluate.text import format_table

TOTALS = {
    "reward": "floored at zero",
    "floored_share": "share of steps at the floor",
    "falls_per_second": "falls per second",
    "progress": "progress",
    "value": "discounted return",
}


def format_audit(audit: Mapping[str, Any]) -> str:
    """A table for each difficulty, then the warnings, and the result last."""
    heading = (
        f"{audit['task']}: {audit['robots']} robots for {audit['seconds']:g} s. Terms are weighted, and per second.\n"
        f"PPO maximises the discounted return (gamma {audit['gamma']:g}), which counts the floor and the falls."
    )
    notes = [f"Warning, at difficulty {each['difficulty']:g}: {each['message']}" for each in audit["warnings"]]
    if not audit["passed"]:
        notes.append("FAILED: see the warnings.")
    elif audit["policy"]:
        notes.append("PASSED: the policy earns clearly more than doing nothing.")
    else:
        notes.append("PASSED: no sign that doing nothing wins. --policy shows whether doing the task pays.")
    return "\n\n".join([heading, *map(_table, audit["levels"]), "\n".join(notes)])


def _table(level: Mapping[str, Any]) -> str:
    columns = level["behaviours"].values()
    rows = [[f"difficulty {level['difficulty']:g}", f"{'weight':>8}", *(f"{name:>8}" for name in level["behaviours"])]]
    for name, weight in level["weights"].items():
        rows.append([f"  {name}", f"{weight:8.4g}", *(_figure(each["terms"][name]) for each in columns)])
    rows.append(["sum", "", *(_figure(sum(value or 0.0 for value in each["terms"].values())) for each in columns)])
    for key, label in TOTALS.items():
        weight = f"{0.0 - level['fall_penalty']:8.4g}" if key == "falls_per_second" else ""
        rows.append([label, weight, *(_figure(each[key]) for each in columns)])
    return format_table(rows)


def _figure(value: float | None) -> str:
    return f"{'none':>8}" if value is None else f"{value:z8.2f}"
