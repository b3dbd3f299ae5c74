"""Whose entry a name means, when several define it."""

import subprocess
import sys

import pytest
from registered import temporarily

from sim2real.errors import InputError
from sim2real.registry import PROBES, REWARDS, SCORECARDS, TASKS, load_plugin

PLUGIN = """
from sim2real.env import reward
from sim2real.registry import SCORECARDS

@reward
def progress(env):
    return "mine"

SCORECARDS.register(lambda bench, policy, brief: "mine", "velocity")
"""


def test_a_plugin_that_loads_before_the_built_in_entries_wins_and_that_is_said(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    program = (
        "from sim2real.registry import *; load_plugin('mine.py'); TASKS['velocity']; "
        "print(REWARDS['progress'](0), SCORECARDS['velocity'](0, 0, 0))"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == "mine mine\n"
    for what in ("reward term 'progress'", "scorecard 'velocity'"):
        assert done.stderr.count(f"The {what} of mine.py takes the place of the built-in one.") == 1


def test_two_plugins_may_not_share_a_name_even_if_their_files_do(tmp_path, capsys):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "mine.py").write_text(PLUGIN)
    with temporarily():
        for _ in range(2):
            load_plugin(tmp_path / "a" / "mine.py")
        assert REWARDS["progress"](0) == "mine" and REWARDS.plugin_of("progress") == "mine.py"
        assert capsys.readouterr().err.count("'progress'") == 1
        with pytest.raises(InputError, match="both define the reward term 'progress'"):
            load_plugin(tmp_path / "b" / "mine.py")
    assert REWARDS.plugin_of("progress") is None


@pytest.mark.parametrize("name", ["velocity", "velocity_rough", "velstand", "sitstand", "ground_pick", "ball_kick"])
def test_a_shipped_task_is_one_class_with_its_scorecard_and_its_stress_trials(name):
    assert SCORECARDS[name] is TASKS[name].scorecard and PROBES[name] is TASKS[name].probe is not None
