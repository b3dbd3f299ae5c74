"""A mass that is taken up and put down within an episode."""

import mujoco
import numpy as np
import pytest
from engine_cases import ENGINES, simulation

from sim2real.errors import InputError

SITE = "beak_tip"
FIELDS = ("body_mass", "body_ipos", "body_inertia")


def inertial(sim):
    return {name: getattr(sim.arrays, name).numpy().copy() for name in FIELDS}


def test_the_head_becomes_what_mujoco_fuses_from_it_and_a_point_mass():
    sim = simulation("aba", 2, ("randomization=none",))
    payload, before = sim.payload(SITE), inertial(sim)
    payload.hold(np.array([1]), 0.04)

    model, body = sim.model, sim.model.site_bodyid[payload.site]
    spec = mujoco.MjSpec()
    spec.compiler.fusestatic = True
    head = spec.worldbody.add_body(explicitinertial=True, mass=model.body_mass[body], ipos=model.body_ipos[body])
    head.inertia, head.iquat = model.body_inertia[body], model.body_iquat[body]
    head.add_freejoint()
    head.add_body(pos=model.site_pos[payload.site], explicitinertial=True, mass=0.04, inertia=[1e-12] * 3, ipos=[0] * 3)
    fused, after = spec.compile(), inertial(sim)
    theirs, ours = (np.zeros(9) for _ in range(2))
    mujoco.mju_quat2Mat(theirs, fused.body_iquat[1])
    mujoco.mju_quat2Mat(ours, model.body_iquat[body])
    moments = np.square(ours.reshape(3, 3).T @ theirs.reshape(3, 3)) @ fused.body_inertia[1]  # about our axes
    for name, expected in zip(FIELDS, (fused.body_mass[1], fused.body_ipos[1], moments), strict=True):
        np.testing.assert_allclose(after[name][1].reshape(model.nbody, -1)[body], expected, rtol=1e-4, atol=1e-9)
        np.testing.assert_array_equal(after[name][0], before[name][0])

    payload.hold(np.array([1]), 0.0)
    for name, values in inertial(sim).items():
        np.testing.assert_allclose(values, before[name], rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_floor_carries_it_until_a_reset(engine):
    sim = simulation(engine, 2, ("randomization=none",))
    sim.actuators.signals.command.write(slice(None), sim.robot.home)
    sim.payload(SITE).hold(np.array([1]), 0.04)
    for _ in range(12):
        sim.step()
    weights = sim.arrays.body_mass.numpy().sum(axis=1) * 9.81
    assert weights[1] - weights[0] == pytest.approx(0.04 * 9.81, rel=1e-3)
    np.testing.assert_allclose(sim.arrays.touch.numpy().sum(axis=1), weights, rtol=0.02)
    sim.reset(np.array([1]))
    assert not sim.payload(SITE).mass.numpy().any()
    np.testing.assert_array_equal(*sim.arrays.body_mass.numpy())


def test_a_bad_mass_or_site_is_refused():
    sim = simulation("aba", 2, ("randomization=none",))
    with pytest.raises(InputError, match="zero or more"):
        sim.payload(SITE).hold(np.array([0]), -0.01)
    with pytest.raises(InputError, match="beak_tip"):
        sim.payload("beak_tpi")
