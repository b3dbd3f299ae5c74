"""Naming and reading servo fits, and the figures that size a servo."""

import numpy as np
import pytest
from actuator_rig import ALL, Rig

from sim2real.actuators.fits import ServoFit, shipped_fits

ONE_OF_EACH = list({name.split("/")[0]: name for name in shipped_fits()}.values())


@pytest.mark.parametrize(
    "changes", [{}, {"kp": 50.0}, {"max_current": 0.5}, {"max_supply_current": 0.2}, {"max_pwm": 0.3}], ids=str
)
def test_stall_torque_and_stiffness_are_the_simulated_drives(changes):
    names = [name for name in ONE_OF_EACH if "erob" not in name or changes.keys() <= {"kp", "max_current"}]
    fits = {name: ServoFit.parse(ServoFit.load(name).plain() | changes) for name in names}
    rig = Rig(names, joints={name: {"params": fit} for name, fit in fits.items()})
    volts = np.linspace(5.0, 48.0, len(ALL))
    for error, figure in ((1e-3, lambda fit, v: 1e-3 * fit.stiffness(v)), (9.0, ServoFit.stall_torque)):
        rig.reset(vin=volts[:, None])
        rig.signals.command.write(ALL, error)
        for _ in range(400):  # A target that slews must arrive.
            rig.step()
        expected = [[figure(fit, v) for fit in fits.values()] for v in volts[::73]]
        np.testing.assert_allclose(rig.signals.effort.numpy()[::73], expected, rtol=1e-4)


def test_a_gain_given_replaces_the_usual_one():
    fit = ServoFit.load("mx64/m6")
    assert (fit.usual_kp, fit.usual_voltage) == (32, 15)
    assert fit.stiffness(12.0, kp=8) == pytest.approx(8 * 0.158 * 12 * fit.kt / fit.R)
