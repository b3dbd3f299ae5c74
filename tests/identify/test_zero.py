"""Logs whose angles are the servo's own, and not radians from hanging."""

import math
from dataclasses import replace

import numpy as np
import pytest
from bench_logs import M1, M3, NAMES, assert_recovered, make_logs, parsed

from sim2real.errors import InputError
from sim2real.identify.fitting import Effort
from sim2real.identify.servo import Servo
from sim2real.identify.study import Study
from sim2real.identify.zero import check_replayable, zeroed

TOOTH = math.radians(22.5)
LOGS = parsed(make_logs(M1, NAMES[::3], seconds=3))


def shifted(log, position, goal):
    return replace(log, position=log.position + position, goal=log.goal + goal)


def zero_of(logs, **options):
    return -zeroed(logs, Servo.of(logs, **options), 1, np.random.default_rng(0)).q_offset


@pytest.mark.parametrize("zero", [math.pi, -TOOTH])
def test_the_planted_servo_is_found_wherever_its_arm_hangs(zero):
    logs = [shifted(log, zero, zero) for log in LOGS]
    study = Study.by_fitting(logs, Servo.of(logs), ["m1"], Effort(starts=2, folds=0), threads=1)
    assert_recovered(study.chosen.fit, M1 | {"q_offset": M1["q_offset"] - zero}, 0.03)
    assert any(f"hang at {-study.chosen.fit.q_offset:.2f} rad" in finding for finding in study.findings())
    check_replayable(logs, study.chosen.fit.model_dump(), 1)


def test_a_horn_that_is_a_tooth_off_is_found_though_the_logs_start_at_zero():
    logs = parsed(make_logs(M3 | {"q_offset": TOOTH}, NAMES[::3], seconds=3))
    assert zero_of(logs) == pytest.approx(-TOOTH, abs=0.02)


def test_logs_that_only_lift_are_taken_to_start_hanging():
    logs = parsed(make_logs(M3, ["up_and_down"], seconds=3))
    assert zero_of(logs) == 0
    assert zero_of([shifted(log, 2.0, 2.0) for log in logs]) == pytest.approx(2.0, abs=0.1)


def test_logs_that_start_in_mid_swing_are_no_mistake():
    logs = [
        replace(
            log,
            **{column: getattr(log, column)[200:] for column in ("position", "goal", "enabled")},
            start_speed=(log.position[205] - log.position[195]) / 0.05,
        )
        for log in LOGS
    ]
    assert min(abs(log.position[0]) for log in logs) > 0.15 and zero_of(logs) == 0


@pytest.mark.parametrize(
    ("change", "which", "message"),
    [
        (lambda log: shifted(log, TOOTH, TOOTH), [2], r"2\.json: its arm hangs at about 0\.39 rad \(22 degrees\)"),
        (lambda log: shifted(log, math.pi, 0), range(4), "the zero of 'position' is 3.14 rad"),
        (lambda log: replace(log, position=-log.position), [1], r"1\.json: 'position' moves against 'goal_position'"),
        (lambda log: replace(log, position=log.position / math.tau), range(4), "'position' looks like turns"),
    ],
    ids=["another zero", "only the goal is centred", "reversed", "turns"],
)
def test_angles_that_disagree_are_refused_in_a_fit_and_in_a_replay(change, which, message):
    logs = [change(log) if k in which else log for k, log in enumerate(LOGS)]
    with pytest.raises(InputError, match=message):
        zero_of(logs)
    with pytest.raises(InputError, match=message):
        check_replayable(logs, M1, 1)


def test_a_horn_that_was_remounted_between_logs_is_refused():
    logs = [*LOGS, *parsed(make_logs(M1 | {"q_offset": TOOTH}, NAMES[:1], ((300, 0.4),), seconds=3))]
    with pytest.raises(InputError, match=r"hangs at about -0\.39 rad"):
        zero_of(logs)


def test_logs_that_no_servo_explains_are_refused():
    logs = [replace(log, position=np.sin(np.arange(len(log.goal)) / 10)) for log in LOGS]
    with pytest.raises(InputError, match="No xl330 moves like these logs"):
        zero_of(logs)


def test_a_variant_is_fitted_to_logs_under_the_plain_name():
    assert Servo.of(LOGS, "XL330M288T-MG").known == {"actuator": "xl330", "max_supply_current": 1.0, "vin": 7.4}
