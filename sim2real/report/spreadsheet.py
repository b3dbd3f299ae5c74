"""`report.csv`: a row for each run."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sim2real.files import write_atomically
from sim2real.report.results import Result


def _as_text(value: Any) -> Any:
    """A spreadsheet runs text that looks like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(value, str) and (value.lstrip()[:1] in (*"=+-@",) or value[:1] in ("\t", "\r", "\n"))
    return f"'{value}" if is_formula else value


def _row(result: Result, setting: str | None) -> dict[str, Any]:
    row: dict[str, Any] = {"run": result.name, "setting": setting, "seed": result.config.get("seed")}
    row |= {
        "state": result.state,
        "error": result.error,
        "steps": result.metrics[-1]["step"] if result.metrics else None,
    }
    row |= {f"override/{key}": text for key, text in (result.overrides or {}).items()}
    if card := result.card:
        row |= {"passed": card.passed, "verdict": card.verdict, "cost": card.cost}
        row |= {f"scorecard/{name}": value for name, value in card.summary.items()}
    if result.stress:
        row["robustness"] = result.stress.score
        for name, axis in result.stress.axes.items():
            row[f"safe/{name}_low"], row[f"safe/{name}_high"] = axis.safe or (None, None)
    return row


def write_csv(path: Path, results: Sequence[Result], settings: Mapping[str, str], groups: Mapping[str, int]) -> None:
    """`settings` has the label of each run's setting, and `groups` the number of its group, by the run's name."""
    rows = [_row(result, settings.get(result.name)) | {"group": groups.get(result.name)} for result in results]
    header = list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    table: list[list[Any]] = [header, *([row.get(key) for key in header] for row in rows)]
    # Quoted, so that a spreadsheet that splits at semicolons finds no formula inside a text either.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([map(_as_text, line) for line in table])
    write_atomically(path, text.getvalue().encode(errors="replace"))
