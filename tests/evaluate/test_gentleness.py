"""The checks of gentleness on planted loads, and the daemon's limp in real falls."""

from dataclasses import replace

import numpy as np
import pytest
from made_policies import linear_policy, with_role

from sim2real.evaluate import Bench, evaluate
from sim2real.evaluate.check import Check
from sim2real.evaluate.gentleness import Allowance, Loads, gentleness, servo_table
from sim2real.evaluate.limp import IN_CONTROL, LIMP, POSING
from sim2real.experiments.conditions import conditions_for
from sim2real.runtime import Policy
from sim2real.tasks.velocity.falls import knocked_over, lies_still

TICKS, TRIALS, KNEE = 50, 40, 3


def bench_for(policy, *overrides):
    return Bench(conditions_for(policy, ["physics.engine=aba", "physics.threads=1", *overrides]))


@pytest.fixture(scope="module")
def bench():
    return bench_for(Policy.load("velocity"))


def at_rest(bench):
    loads = Loads(*(np.zeros((TRIALS, size)) for size in (1, *[14] * 8, bench.robot.model.nbody)))
    return replace(loads, ticks=loads.ticks + TICKS)


def missed(bench, loads):
    return [
        c.name for c in gentleness(loads, Allowance(), bench.robot, bench.rating).values() if not c.plain()["passed"]
    ]


@pytest.mark.parametrize(
    ("field", "limit", "check"),
    [
        ("current_squared", 0.6**2 * TICKS, "RMS current"),
        ("copper_loss", 4.5 * TICKS, "copper loss"),
        ("target_rate_squared", 9.1**2 * 14 * TICKS, "action rate"),
        ("speed", 12.1, "peak joint speed"),
        ("acceleration", 400, "peak joint acceleration"),
        ("stall_s", 0.1, "longest stall"),
        ("stop_force", 0.482, "force on an end stop"),
        ("impact", 20, "impact off the feet"),
    ],
)
def test_one_servo_just_over_an_xl330s_limit_fails_that_check_alone(bench, field, limit, check):
    for share, expected in ((0.99, []), (1.01, [check])):
        getattr(loads := at_rest(bench), field)[:, KNEE] = share * limit
        assert missed(bench, loads) == expected


def test_the_head_may_be_hit_less_hard_than_the_trunk(bench):
    model = bench.robot.model
    for body, expected in ((1, []), (model.joint("head_roll").bodyid[0], ["impact off the feet"])):
        (loads := at_rest(bench)).impact[:, body] = 16.0
        assert missed(bench, loads) == expected


def test_a_peak_counts_once_more_than_a_twentieth_of_the_trials_have_it_in_any_servo(bench):
    for trials, expected in ((2, []), (3, ["peak joint speed"])):
        (loads := at_rest(bench)).speed[range(trials), range(trials)] = 15.0
        assert missed(bench, loads) == expected


def test_trials_of_which_no_tick_counted_pass_nothing(bench):
    assert len(missed(bench, replace(at_rest(bench), ticks=np.zeros((TRIALS, 1))))) == 8


def test_a_servo_that_is_driven_into_its_stop_shows_in_its_own_row():
    network = linear_policy(np.zeros((61, 14)), 3.0 * (np.arange(14) == 8))
    policy = Policy(with_role("walk", content=network), "head roll to its stop")
    bench = bench_for(policy, "randomization=none")
    bench.run(policy, lambda _: {}, np.zeros(2, bool), 0.8, counts=lambda _, time: time >= 0.4)
    rows = {row["servo"]: row for row in servo_table(bench.loads[-1], bench.robot.joints)}
    pressed = rows.pop("head_roll")
    assert pressed["stall_s"] == pytest.approx(0.4) and not any(row["stall_s"] for row in rows.values())
    assert pressed["rms_nm"] == pytest.approx(0.366 * pressed["rms_a"], rel=1e-3) and pressed["rms_a"] > 1.5
    assert pressed["copper_w"] == pytest.approx(2.811 * pressed["rms_a"] ** 2, rel=1e-3)
    assert 0.6 * pressed["rms_nm"] < pressed["stop_nm"] < 1.4 * pressed["rms_nm"]  # Friction makes the difference.


def test_a_walk_that_follows_its_commands_and_strains_its_servos_fails(bench):
    """Weaker motors need more current for the same gait."""
    walker = Policy.load("velocity")
    gentle, harsh = (
        evaluate(walker, each, brief=True)
        for each in (bench, bench_for(walker, "randomization.kt_scale_range=[0.7,0.7]"))
    )
    assert gentle["passed"] and [row["servo"] for row in gentle["servos"]] == list(bench.robot.joints)
    assert "RMS current" in [check["name"] for check in harsh["checks"] if not check["passed"]]


@pytest.mark.parametrize(("speed", "verdict"), [(5.0, "standing"), (15.0, "straining")])
def test_a_load_over_its_limit_fails_any_scorecard(bench, monkeypatch, speed, verdict):
    def scorecard(bench, policy, brief):
        (loads := at_rest(bench)).speed[:] = speed
        card = {"checks": [Check("falls", 0, 0)], "verdict": "standing", "cost": 0.0, "summary": {}}
        return card | {"loads": {"": (loads, Allowance())}}

    monkeypatch.setattr("sim2real.evaluate.scorecard.SCORECARDS", {"velocity": scorecard})
    card = evaluate(Policy.load("velocity"), bench)
    assert (card["passed"], card["verdict"], card["cost"] > 0) == (speed < 12, verdict, speed > 12)


def test_the_daemon_goes_limp_before_the_landing_and_hands_back_at_home(bench):
    pushed, stages, heights, offsets = np.arange(8) < 6, [], [], []
    options = knocked_over(bench, pushed, np.zeros(8, bool))
    for now in bench.ticks(Policy.load("velocity"), lambda _: {}, np.ones(8, bool), 3.2, **options):
        stages.append(options["limp"].stage.copy())
        heights.append(now.height.copy())
        offsets.append(np.abs(now.joint_pos - bench.robot.home).mean(axis=1))
    stages, heights, offsets = np.array(stages), np.array(heights), np.array(offsets)
    assert (stages[:, ~pushed] == IN_CONTROL).all()
    drops = []
    for k in np.flatnonzero(pushed):
        changes = np.flatnonzero(np.diff(stages[:, k])) + 1
        assert stages[changes, k].tolist() == [LIMP, POSING, IN_CONTROL] and changes[2] - changes[1] == 30
        drops.append(heights[changes[0], k] - heights[changes[1], k])
        assert offsets[changes[2], k] < 0.25
        assert options["limp"].handed_back_s[k] == pytest.approx(changes[2] * 0.02)
    assert np.median(drops) > 0.02


def test_a_walker_lies_still_once_it_is_down_and_one_that_keeps_moving_fails(bench):
    walker, flips = Policy.load("velocity"), np.zeros((61, 14))
    flips[20:34] = 0.15 * np.eye(14)  # It feeds each joint's speed back.
    restless = Policy(with_role("walk", content=linear_policy(flips)), "restless")
    assert [lies_still(bench, policy).plain()["passed"] for policy in (walker, restless)] == [True, False]


def test_a_load_at_the_edge_of_its_limit_costs_more_than_a_small_gain_in_the_task(bench, monkeypatch):
    def cost(speed, task_cost):
        (loads := at_rest(bench)).speed[:] = speed
        card = {"checks": [], "verdict": "standing", "cost": task_cost, "summary": {}}
        card["loads"] = {"": (loads, Allowance())}
        monkeypatch.setattr("sim2real.evaluate.scorecard.SCORECARDS", {"velocity": lambda *_: card})
        return evaluate(Policy.load("velocity"), bench)["cost"]

    assert cost(12.0, 1.0) > cost(10.8, 1.3) == pytest.approx(cost(5.0, 1.3))
