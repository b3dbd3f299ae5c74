"""The shipped moves from a walk, and the end that follows, by the true pose. The script runs many more trials."""

import runpy
from pathlib import Path


def test_every_move_from_any_speed_ends_upright_and_the_end_on_the_floor():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "check_moves.py"))
    figures = script["trials"](list(script["POLICIES"]), 4, "auto")
    assert {name: row["share"] for name, row in figures.items()} == dict.fromkeys([*script["POLICIES"][1:], "end"], 1)
    assert all(figures[move]["median_wait_s"] > 0.5 for move in script["POLICIES"][1:])
