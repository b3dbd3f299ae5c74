"""Every shipped policy passes its own task's scorecard, and the walker, which was taught none of them, does not."""

import hashlib

import numpy as np
import pytest
from made_policies import with_role

from sim2real.evaluate import Bench, EvalConfig, evaluate, task_settings
from sim2real.evaluate.scorecard import as_trained
from sim2real.files import read_json
from sim2real.robot.scenery import heading
from sim2real.runtime import Policy
from sim2real.shipped import asset
from sim2real.tasks.common.trials import fell

SLOTS = {
    "velocity_rough": "walk",
    "velstand": "walk",
    "sitstand": "sitstand",
    "ground_pick": "ground_pick",
    "ball_kick": "skill",
    "rollers": "walk",
    **dict.fromkeys(("roulade", "nod", "wiggle", "curtsy"), "ground_pick"),
}


def judged(policy, engine="aba"):
    physics = {"engine": engine}
    bench = Bench(EvalConfig.parse(as_trained(policy).plain() | {"physics": physics}))
    return evaluate(policy, bench, brief=True)


@pytest.mark.parametrize("task", SLOTS)
def test_the_policy_passes_and_its_files_are_its_own(task):
    policy = Policy.load(task)
    manifest, stored = (read_json(asset("policies", task, f"{name}.json")) for name in ("manifest", "scorecard"))
    assert manifest["training"]["sha256"] == hashlib.sha256(policy.content).hexdigest()
    assert manifest["eval"] == stored and stored["passed"] and stored["conditions"]["physics"]["engine"] == "mujoco"
    assert (policy.title, policy.interface.role.slot, policy.interface.layout.size) == (
        task,
        SLOTS[task],
        61,
    )
    card = judged(policy, "mujoco")
    assert card["passed"], card["checks"]
    assert {check["name"] for check in card["checks"]} <= {check["name"] for check in stored["checks"]}


@pytest.mark.parametrize(
    ("task", "verdict"),
    [
        ("velocity_rough", "falling"),
        ("velstand", "staying down"),
        ("sitstand", "not sitting"),
        ("ground_pick", "not reaching"),
        ("ball_kick", "too soft"),
    ],
)
def test_the_walker_fails_it(task, verdict):
    role = Policy.load(task).interface.role
    card = judged(Policy(with_role(role.slot, role.duration_s, role.gets_up, task=task), "walker"))
    assert (card["passed"], card["verdict"]) == (False, verdict)


@pytest.mark.parametrize("gait", ["velocity", "velstand", "velocity_rough"])
def test_the_kick_takes_over_from_a_standing_gait_and_hands_back(gait):
    """The scorecard begins at home with no last action. On a robot a kick never does."""
    walker, kicker, policy, ticks = Policy.load(gait), Policy.load("ball_kick"), Policy.load(gait), []
    ball = task_settings(kicker).ball
    starts, ends = 50, 50 + round(kicker.interface.role.duration_s / 0.02)
    policy._run = lambda *inputs: (kicker if starts <= len(ticks) < ends else walker)._run(*inputs)

    def put_the_ball_down(sim, now):
        ticks.append(now)
        if len(ticks) == starts:
            sim.arrays.qpos.write(slice(None), ball.place(now.qpos))

    bench = Bench(as_trained(kicker))
    trace = bench.run(policy, lambda _: {}, np.arange(20) >= 10, 3.5, react=put_the_ball_down, scenery=ball)
    ahead = (trace.qvel[starts:ends, :, -6:-4] * heading(trace.qpos[starts])).sum(axis=2).max(axis=0)
    assert ((ahead >= 0.5) & ~fell(trace, bench.robot)).mean() >= 0.9, ahead


def test_the_pick_tells_its_way_down_from_its_way_up():
    obs, angles = np.zeros((2, 61)), 2 * np.pi * np.array([0.35, 0.65])
    obs[:, 5], obs[:, 48], obs[:, 49] = -1, np.cos(angles), np.sin(angles)
    bowing, back = Policy.load("ground_pick")(obs)[:, :5]
    assert np.abs(bowing - back).max() > 0.5
