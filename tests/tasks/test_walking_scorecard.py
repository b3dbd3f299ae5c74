"""The walking scorecard on made traces, in which each fault is planted alone."""

import json

import numpy as np
import pytest
import training_cases

from sim2real.evaluate import Trace
from sim2real.evaluate.scorecard import finite
from sim2real.tasks.velocity.scorecard import COMMANDS, judge_walk

HOME_HEIGHT = 0.117
FALLS, PLANAR, YAW, REACH, DRIFT, STANCE, SWING = range(7)


def walked(twist):
    """A perfect walker: 2.5 strides a second, 12 mm high, and both feet down when asked to stand."""
    shape, tick = (500, len(twist)), np.arange(500)[:, None, None]
    airborne = ((tick + np.array([0, 10])) % 20 < 7) & twist.any(axis=1)[:, None]
    foot_pos_w = np.zeros((*shape, 2, 3))
    foot_pos_w[..., 2] = airborne * 0.012 * np.sin(np.pi * (tick % 10 + 1) / 8)
    return Trace(
        twist=np.zeros((*shape, 3)) + twist,
        gravity_b=np.zeros((*shape, 3)) - (0, 0, 1),
        height=np.full(shape, HOME_HEIGHT),
        foot_pos_w=foot_pos_w,
        site_pos_w=foot_pos_w,
        foot_vel_w=np.zeros_like(foot_pos_w),
        foot_contact=~airborne,
        body_contact=np.zeros(shape, bool),
        self_contacts=np.zeros(shape),
        voltage=np.full(shape, 7.4),
        **{name: np.zeros((*shape, 2)) for name in ("joint_pos", "action", "duty", "current", "qpos", "qvel")},
    )


def judged(spoil=lambda trace, twist: None):
    twist = np.tile(np.repeat(COMMANDS, 5, axis=0), (2, 1))
    spoil(trace := walked(twist), twist)
    card = judge_walk(trace, twist, np.arange(110) >= 55, training_cases.robot())
    return card, {k for k, check in enumerate(card.pop("checks")) if not check.plain()["passed"]}


def test_a_perfect_walker_passes_and_its_figures_are_the_planted_ones():
    def loaded(trace, twist):
        trace.twist[:100] = 0.0  # The first 2 s do not count.
        trace.twist[..., 1] += 0.1 * np.sin(np.arange(500) * np.pi / 10)[:, None]  # Nor does the sway.
        trace.foot_vel_w[:] = np.where(trace.foot_contact[..., None], (0.003, 0.004, 0.0), 1.0)
        trace.duty[::4], trace.voltage[300, 20], trace.self_contacts[::10] = -1, 6.3, 3

    card, failed = judged(loaded)
    assert (card["verdict"], failed) == ("walking", set())
    planted = {"planar_error_m_s": 0, "lowest_swing_m": 0.012, "strides_per_s": 2.5, "slip_m_s": 0.005}
    planted |= {"full_duty_share": 0.25, "lowest_voltage_v": 6.3}
    planted |= {"self_contact_share": 0.1, "least_reach": 1, "stance_share": 1}
    assert {name: card["summary"][name] for name in planted} == pytest.approx(planted, abs=1e-6)
    forward = [(vx, 0, 0) for vx in (0, 0.1, 0.2, 0.3, 0.4, -0.15)]
    commands = [*forward, (0, 0.1, 0), (0, -0.1, 0), (0, 0, 1), (0, 0, -1), (0.2, 0, 0.5)]
    expected = [(chain, command) for chain in ("raw", "daemon") for command in commands]
    assert [(row["chain"], tuple(row["command"])) for row in card["commands"]] == expected


def stands(trace, twist):
    trace.twist[:], trace.foot_contact[:], trace.foot_pos_w[:] = 0.0, True, 0.0


def marches(trace, twist):
    trace.twist[:] = 0.0


def shuffles(trace, twist):
    trace.foot_pos_w[:] *= 0.6


def drags_one_foot(trace, twist):
    trace.foot_contact[..., 0] = True


def veers(trace, twist, rate=0.06):
    trace.twist[:, (twist[:, 0] != 0) & (twist[:, 2] == 0), 2] += rate


def circles(trace, twist):
    veers(trace, twist, 0.3)


def veers_either_way(trace, twist):
    trace.twist[:, 5:25, 2] += 0.06 * (-1) ** np.arange(20)


def turns_left_only(trace, twist):
    trace.twist[:, twist[:, 2] < 0, 2] *= 0.6


def is_slow(trace, twist):
    trace.twist[..., :2] *= 0.77


def stalls_under_the_daemon(trace, twist):
    trace.twist[:, 60:65] *= 0.65


def steps_while_standing(trace, twist):
    trace.foot_contact[::20, :5, 0] = False


def falls_once(trace, twist):
    trace.gravity_b[250:, 12, 2] = 0.0


def falls_twice_and_gets_up(trace, twist):
    trace.gravity_b[10, 12, 2], trace.height[400, 80] = -0.5, 0.07


def leans_on_its_head(trace, twist):
    trace.body_contact[:, twist.any(axis=1)] = True


def diverges(trace, twist):
    for values in (trace.twist, trace.gravity_b, trace.height, trace.foot_pos_w):
        values[50:] = np.nan


@pytest.mark.parametrize(
    ("spoil", "verdict", "failed"),
    [
        (stands, "standing", {PLANAR, YAW, REACH, SWING}),
        (marches, "marching", {PLANAR, YAW, REACH}),
        (shuffles, "shuffling", {SWING}),
        (drags_one_foot, "shuffling", {SWING}),
        (veers, "walking", {DRIFT}),
        (veers_either_way, "walking", {DRIFT}),
        (circles, "circling", {DRIFT, YAW}),
        (turns_left_only, "walking", {REACH}),
        (is_slow, "walking", {PLANAR}),
        (stalls_under_the_daemon, "walking", {REACH}),
        (steps_while_standing, "walking", {STANCE}),
        (falls_once, "walking", set()),
        (falls_twice_and_gets_up, "walking", {FALLS}),
        (leans_on_its_head, "falling", {FALLS, DRIFT, SWING}),
        (diverges, "falling", set(range(7))),
    ],
)
def test_a_planted_fault_fails_its_own_checks_and_costs_more(spoil, verdict, failed):
    card, found = judged(spoil)
    assert (card["verdict"], found) == (verdict, failed)
    assert judged()[0]["cost"] < card["cost"] < np.inf
    json.dumps(finite(card), allow_nan=False)
