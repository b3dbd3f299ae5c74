"""The impact guard on planted motion, and the builds of a robot."""

import numpy as np
import pytest
from actuator_rig import ALL, COUNT, DT, Rig
from engine_cases import flail, setup, simulation

from sim2real.actuators.kinds import declare_builds
from sim2real.errors import InputError

KT, RESISTANCE, VOLTS = 0.366013, 2.811392, 7.4  # of BAM's XL330


def pushing(guard=True):
    """A servo whose goal is far ahead."""
    rig = Rig(["xl330/m6"], impact_guard=guard)
    rig.reset()
    rig.signals.command.write(ALL, 3.0)
    return rig


def duties(rig, speeds):
    """One physics step at each of the speeds."""
    found = []
    for speed in speeds:
        rig.servo("qvel")[:, 0] = speed
        rig.step()
        found.append(rig.signals.duty.numpy()[:, 0].copy())
    return np.array(found)


def test_the_pwm_limit_falls_to_half_at_9_rad_s():
    speeds = np.linspace(0, 14, COUNT)
    usual, guarded = (duties(pushing(guard), [speeds])[0] for guard in (False, True))
    np.testing.assert_allclose(guarded, np.minimum(usual, np.interp(speeds, (0, 9), (1, 0.5))), atol=1e-6)
    assert (guarded < usual - 0.2).any()


def test_a_servo_that_is_stopped_short_brakes_for_50_ms_and_then_draws_half_an_ampere():
    rig = pushing()
    duty = duties(rig, [3.0] * 2 + [0.0] * 30)[2:, 0]
    assert np.flatnonzero(duty == 0).tolist() == list(range(round(0.05 / DT)))
    np.testing.assert_allclose(duty[10:] ** 2 * VOLTS / RESISTANCE, 0.5, rtol=1e-4)
    np.testing.assert_allclose(rig.signals.effort.numpy(), KT * duty[-1] * VOLTS / RESISTANCE, rtol=1e-4)
    for command, full in ((0.0, False), (3.0, True)):  # It lets go once it asks for less.
        rig.signals.command.write(ALL, command)
        assert (duties(rig, [0.0] * 2)[-1, 0] > duty[-1] + 0.1) == full


@pytest.mark.parametrize(
    "speeds", [[3.0, 1.1, 0.0], [0.9, -3.0], [-3.0, 0.0]], ids=["gradually", "from a crawl", "away from its goal"]
)
def test_other_stops_are_no_impacts(speeds):
    assert duties(pushing(), [speeds[0], *speeds]).min() > 0.6


def test_only_the_xl330_has_one():
    with pytest.raises(InputError, match="Only the XL330"):
        Rig(["mx64/m6"], impact_guard=True)


BUILDS = [(), ("actuator.impact_guard=true",), ("actuator=metal_gears",)]
BUILDS.append(BUILDS[1] + BUILDS[2])


def test_each_episode_moves_as_its_build_does_alone():
    def moved(*overrides):
        sim, rng = simulation("aba", 32, ("randomization=none", *overrides)), np.random.default_rng(0)
        sim.reset(np.arange(32), place=lambda poses: np.tile(sim.robot.home_qpos, (32, 1)))
        for _ in range(4):
            flail(sim, rng, 0.8)
            sim.step()
        return sim, sim.arrays.qpos.numpy()[:, sim.robot.qpos_index]

    mixed, found = moved("randomization.builds=${other_builds:}")
    alone = np.array([moved(*build)[1] for build in BUILDS])
    build = mixed.parameters["build"].numpy()[:, 0].astype(int)
    assert set(build) == {0, 1, 2, 3}
    assert (np.abs(alone - found).max(axis=2).argmin(axis=0) == build).all()
    np.testing.assert_allclose(found, alone[build, np.arange(32)], atol=1e-4)


@pytest.mark.parametrize(
    ("actuator", "build", "message"),
    [
        ("pd", {}, "for BAM servos"),
        ("bam", {"params": "erob80_50/m6"}, "another kind"),
        ("bam", {"guard": True}, "guard"),
    ],
)
def test_a_build_that_cannot_be_simulated_is_refused(actuator, build, message):
    config, robot = setup(f"actuator={actuator}")
    with pytest.raises(InputError, match=message):
        declare_builds(config.actuator, [build], robot.servos)
