"""Penalties whose weights follow the scorecard's loads."""

import pytest
import torch

import sim2real
from sim2real.env import Environment
from sim2real.errors import InputError
from sim2real.learn.config import Selection
from sim2real.learn.standing import Standing
from sim2real.learn.tightening import MOST, STEPS, tightened

CONFIG = sim2real.compose(["num_envs=32"])


def card(share, task_passes=True, **more):
    loads = [{"load": "jolt", "kind": "acceleration", "motion": "", "value": 400 * share, "limit": 400}]
    checks = [{"name": "jolt", "passed": share <= 1}, {"name": "falls", "passed": task_passes}]
    return {"gentleness": loads, "checks": checks, **more}


@pytest.mark.parametrize(
    ("before", "scorecard", "after"),
    [
        (2.0, card(0.9), 2.0),
        (2.0, card(0.95), 2 * (0.95 / 0.9) ** 3),
        (2.0, card(1.0, task_passes=False), 2.0),
        (2.0, card(3.0), 2 * STEPS[1]),
        (2.0, card(3.0, idle=True), 2 * STEPS[0]),
        (1.1, card(0.2), 1.0),
        (MOST, card(3.0), MOST),
    ],
)
def test_a_factor_follows_its_own_load(before, scorecard, after):
    factors = tightened({"jolts": before}, scorecard, CONFIG.task)
    assert factors.pop("jolts") == pytest.approx(after) and set(factors.values()) == {1.0}


@pytest.mark.parametrize(
    ("over", "raised"), [("", "overspeed"), ("getting up", "rushing"), ("speeding up", "overspeed")]
)
def test_the_load_of_a_phase_raises_that_phases_term_alone(over, raised):
    """`up` is a phase too, but no motion's name."""
    loads = [
        {"load": f"speed {motion}", "kind": "speed", "motion": motion, "value": 1 + 19 * (motion == over), "limit": 10}
        for motion in ("", "getting up", "speeding up")
    ]
    factors = tightened({}, {"gentleness": loads}, sim2real.compose(["task=velstand"]).task)
    assert [name for name, factor in factors.items() if factor > 1] == [raised]


def test_a_raised_penalty_acts_under_the_floor_and_leaves_the_mean_reward():
    def rewards(factor):
        env = Environment(CONFIG.simulation(CONFIG.checked_robot(), difficulty=1.0), CONFIG.task)
        env.weight_factors["heating"], noise = factor, torch.Generator().manual_seed(0)
        return torch.stack([env.step(0.1 * torch.randn(32, 14, generator=noise))[1] for _ in range(200)])[100:]

    change = rewards(300.0) - rewards(1.0)
    assert change.min() < -0.5 and abs(change.mean()) < 0.15 * change.std()


def test_only_a_penalty_can_keep_a_limit():
    with pytest.raises(InputError, match="keeps_within raises a penalty"):
        sim2real.compose(["+task.rewards.alive.keeps_within=speed"])


def test_a_run_ends_only_after_passes_in_a_row():
    standing, selection = Standing(), Selection(every_steps=1, patience=2, min_gain=0.1)
    for passed, ends in [(True, False), (True, False), (False, False), (True, False), (True, True)]:
        standing.record({"passed": passed, "cost": 1.0, "verdict": "walking"}, selection)
        assert standing.stopped_early(selection) == ends
