"""Which checkpoint a run keeps while none passes, and what it says when it fails."""

import re
import shlex
from functools import cache

import numpy as np
import pytest
from browser import PHONE, new_page, rows_of
from training_cases import SMALL, config

import sim2real
from sim2real.cli import main
from sim2real.evaluate import Trace
from sim2real.evaluate.scorecard import finite
from sim2real.experiments.compose import lookup
from sim2real.learn.standing import Standing
from sim2real.report.advice import advice
from sim2real.runs.folder import RunFolder
from sim2real.tasks.velocity.scorecard import COMMANDS, judge_walk

TICKS = 500


@cache
def robot():
    return config().checked_robot()


def card(spoil):
    """The scorecard of a perfect walker's trials, after `spoil(trace, twist)`."""

    def run(twist):
        shape = (TICKS, len(twist))
        airborne = ((np.arange(TICKS)[:, None, None] + np.array([0, 10])) % 20 < 7) & twist.any(axis=1)[:, None]
        feet = np.zeros((*shape, 2, 3))
        feet[..., 2] = airborne * 0.012
        per_joint = ("joint_pos", "action", "duty", "current", "qpos", "qvel")
        trace = Trace(
            twist=np.zeros((*shape, 3)) + twist,
            gravity_b=np.zeros((*shape, 3)) - (0, 0, 1),
            height=np.full(shape, robot().home_qpos[2]),
            foot_pos_w=feet,
            site_pos_w=feet,
            foot_vel_w=np.zeros_like(feet),
            foot_contact=~airborne,
            body_contact=np.zeros(shape, bool),
            self_contacts=np.zeros(shape),
            voltage=np.full(shape, 7.4),
            **{name: np.zeros((*shape, 14)) for name in per_joint},
        )
        spoil(trace, twist)
        return trace

    twist = np.tile(np.repeat(COMMANDS, 5, axis=0), (2, 1))
    result = judge_walk(run(twist), twist, np.arange(110) >= 55, robot())
    checks = [check.plain() for check in result["checks"]]
    return finite(result | {"checks": checks, "passed": all(check["passed"] for check in checks)})


def stands(trace, twist):
    trace.twist[:], trace.foot_contact[:] = 0.0, True


def stumbles(trace, twist):
    """Half of the trials fall after 6 s."""
    trace.twist[:] *= 0.6
    trace.twist[300:, ::2], trace.body_contact[300:, ::2] = 0.0, True


def topples_and_crawls(trace, twist):
    trace.body_contact[25:] = True


def drags(trace, twist):
    trace.foot_pos_w[..., 0, 2] *= 0.25


def marches_at_rest(trace, twist):
    trace.foot_contact[::2, ~twist.any(axis=1), 0] = False


def ignores_left_turns(trace, twist):
    trace.twist[:, twist[:, 2] == 1, 2] = 0.1


def runs_out_of_speed(trace, twist):
    trace.twist[..., 0], trace.duty[::3] = trace.twist[..., 0].clip(max=0.25), 1.0


def falls_when_fast(trace, twist):
    trace.body_contact[-1, twist[:, 0] == 0.4] = True


def veers(trace, twist):
    trace.twist[..., 2] += 0.07


def test_a_walker_that_stumbles_is_kept_over_one_that_stands_and_that_over_one_that_topples():
    cards = {spoil: card(spoil) for spoil in (stands, stumbles, topples_and_crawls)}
    assert cards[stands]["cost"] < cards[stumbles]["cost"]
    standing, selection = Standing(), config().selection
    order = (topples_and_crawls, stands, topples_and_crawls, stumbles, stands)
    assert [standing.record(cards[spoil], selection) for spoil in order] == [True, True, False, True, False]


@pytest.mark.parametrize(
    ("spoil", "cause", "key"),
    [
        (stands, "stands still when asked to move", "algorithm.init_std"),
        (topples_and_crawls, "fell in 110 trials, and never walked", "task.action_scale"),
        (falls_when_fast, "fell in 10 trials, most often at 0.4 m/s forwards", "task.fall_penalty"),
        (drags, "lifts only 3.0 mm", "task.rewards.swing_height.weight"),
        (marches_at_rest, "only 50% of the time", "task.rewards.standing.weight"),
        (ignores_left_turns, "Asked for 1 rad/s turning left, it reaches 0.1.", "task.commands.turn_share"),
        (runs_out_of_speed, "reaches 0.25. Its servos are at full duty 33%", "task.commands.vx_range.1"),
        (veers, "veers by up to 0.070 rad/s", "task.rewards.yaw_precision.weight"),
    ],
)
def test_each_failure_is_named_with_overrides_that_act(tmp_path, spoil, cause, key):
    before, metrics = config().plain(), [{"step": step, "eval/cost": 5.0} for step in range(6)]
    [said] = advice(RunFolder(tmp_path), before, card(spoil), metrics)
    overrides = shlex.split(re.findall("`(.*?)`", said)[-1])
    after = config(*overrides).plain()
    assert cause in said and key in said
    for name, value in (override.split("=") for override in overrides):
        assert lookup(before, name) != lookup(after, name) == float(value)


def test_a_load_over_its_limit_is_named_beside_other_causes(tmp_path):
    failed = card(veers)
    failed["checks"].append({"name": "RMS current", "value": 0.8, "at_most": 0.6, "unit": "A", "passed": False})
    veering, hot = advice(RunFolder(tmp_path), config().plain(), failed, [{"step": 1, "eval/cost": 5.0}] * 6)
    assert "veers" in veering and "RMS current 0.8 A (at most 0.6)" in hot and "straining.weight" in hot


@pytest.mark.parametrize(
    ("factor", "overrides", "told"), [(8, (), True), (2, (), False), (8, ["task.pace=stroll"], False)]
)
def test_a_robot_that_is_too_hot_to_walk_is_told_to_stroll_unless_it_does(tmp_path, factor, overrides, told):
    metrics = [{"step": 1, "eval/cost": 5.0, "weight_factor/heating": each} for each in (1, factor, 1)]
    [said] = advice(RunFolder(tmp_path), config(*overrides).plain(), card(stands), metrics)
    assert ("`task.pace=stroll`" in said) == told and ("stands still" in said) != told


def test_a_pass_gets_no_advice_and_a_run_that_still_gains_is_told_to_go_on(tmp_path):
    run, metrics = RunFolder(tmp_path), [{"step": step, "eval/cost": 9.0 - step} for step in range(6)]
    assert advice(run, config().plain(), card(lambda trace, twist: None), metrics) == []
    assert "its cost fell from 6 to 4" in advice(run, config().plain(), card(veers), metrics)[0]


def test_a_failed_run_says_why_in_the_terminal_and_its_report_and_resumes_as_printed(tmp_path, capsys):
    folder = tmp_path / "my run"
    assert main(["train", *SMALL, "max_steps=128", f"run_dir={folder}"]) == 0
    causes = re.findall("^- (.*)", capsys.readouterr().out, re.MULTILINE)
    assert len(causes) == 2 and "only 128 steps" in causes[0]
    with new_page(PHONE) as page:
        page.goto((folder / "report.html").as_uri())
        about, *said = page.locator("p").all_inner_texts()
        assert page.title() == "my run" and "velocity on microduck.xml" in about and "128 steps" in about
        assert said[:2] == [cause.replace("`", "") for cause in causes]
        headings = page.locator("h2").all_inner_texts()
        assert headings[:2] == ["Why it failed, and what to try", "Scorecard: FAILED, falling"]
        assert "Gait" not in headings and page.locator(".warning", has_text="The robot fell").count() == 1
        checks, *others = page.locator("table").all()
        assert {row[0]: row[1] for row in rows_of(checks)}["drift when going straight"] == "not measured"
        for table in others:  # Each has a caption, and no raw key for a heading.
            assert (
                table.evaluate("t => (t.previousElementSibling ?? t.parentNode.previousElementSibling).tagName") == "P"
            )
            assert "_" not in "".join(rows_of(table)[0])
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    _, _, *overrides = shlex.split(re.findall("`(.*?)`", causes[0])[0])
    assert sim2real.train(overrides, [lambda progress: True]).metrics[-1]["step"] == 256
