"""The terms on constraint forces, as a task's config names them."""

import mujoco
import numpy as np
import pytest
import torch

from sim2real.env import Environment
from sim2real.errors import InputError
from sim2real.experiments.compose import compose_training
from sim2real.learn.config import TrainConfig
from sim2real.physics import Simulation
from sim2real.physics.harness import Stand
from sim2real.shipped import asset
from sim2real.tasks import forces


def environment(*overrides, harness=None):
    values = compose_training(["randomization=none", *overrides])
    c = TrainConfig.parse({key: value for key, value in values.items() if key in TrainConfig.model_fields})
    sim = Simulation(c.checked_robot(), c.actuator, c.randomization, 2, c.physics, harness=harness)
    env = Environment(sim, c.task)
    env.episode_length_buf.zero_()
    return env


def settle(env, action=0.0, ticks=20):
    for _ in range(ticks):
        observations, *_ = env.step(torch.zeros(2, env.num_actions) + action)
        metrics = env.take_metrics()
    return observations["privileged"], metrics


def test_standing_feet_earn_their_share_of_the_weight():
    env = environment(
        "+task.rewards.contact_force={weight:-0.1,bodies:[left_foot,right_foot],above:1.0}",
        "+task.critic_inputs.foot_force=0.2",
    )
    privileged, metrics = settle(env)
    weight = 9.81 * env.sim.model.body_mass.sum()
    assert metrics["reward/contact_force"] == pytest.approx(-0.1 * (weight - 2), rel=0.03)
    np.testing.assert_allclose(privileged[:, -2:], weight / 2, rtol=0.03)


def test_a_hanging_robot_pushing_on_an_end_stop():
    env = environment(
        "+task.rewards.limit_force={weight:-1,joints:[left_hip_roll]}",
        "+task.rewards.friction_force={weight:-1,joints:[left_hip_roll]}",
        "+task.rewards.harness_reliance={weight:-2}",
        *(f"+task.critic_inputs.{name}=1.0" for name in ("friction_load", "limit_load", "harness_load")),
        harness=Stand(hang_s=None, lift=0.1),
    )
    slot = env.sim.robot.joints.index("left_hip_roll")
    privileged, metrics = settle(env, torch.eye(env.num_actions)[slot] * 1.5, ticks=60)
    stop, friction = -metrics["reward/limit_force"], -metrics["reward/friction_force"]
    # At rest the motor's torque meets the stop, friction, and the leg's weight on a lever of under 0.1 m.
    motor = float(env.state.effort[:, slot].mean())
    assert stop > 0.2
    assert motor - friction - 0.15 < stop < motor + friction
    assert metrics["reward/harness_reliance"] == pytest.approx(-2, rel=0.01)
    np.testing.assert_allclose(privileged[:, -2:], [[stop, 1.0]] * 2, rtol=0.01)
    assert (privileged[:, -3] >= 0.99 * friction).all()


def test_a_weld_to_the_world_carries_the_weight(tmp_path):
    spec = mujoco.MjSpec.from_file(str(asset("robots", "microduck", "microduck.xml")))
    weld = spec.add_equality(
        name="hook", type=mujoco.mjtEq.mjEQ_WELD, objtype=mujoco.mjtObj.mjOBJ_BODY, name1="trunk", name2="world"
    )
    weld.data[:11] = 0, 0, 0.2, 0, 0, -0.2, 1, 0, 0, 0, 1
    spec.compile()
    (tmp_path / "hooked.xml").write_text(spec.to_xml())
    env = environment(
        f"robot.path={tmp_path / 'hooked.xml'}", "+task.rewards.equality_force={weight:-1,equalities:[hook]}"
    )
    env.sim.reset(np.arange(2), np.tile(env.sim.robot.home_qpos, (2, 1)))
    _, metrics = settle(env, ticks=50)
    assert metrics["reward/equality_force"] == pytest.approx(-9.81 * env.sim.model.body_mass.sum(), rel=0.01)


def test_the_harnesss_terms_need_one():
    with pytest.raises(InputError, match="Add harness=assist"):
        forces.harness_load(environment())
