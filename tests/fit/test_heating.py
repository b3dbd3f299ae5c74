from types import SimpleNamespace

import numpy as np
import pytest
from planted_robots import CAPACITY


def test_heating_is_fitted_once_a_servo_has_warmed():
    """Against the closed form of a first-order law under a constant loss."""
    from sim2real.fit.electrics import heating

    tick, duty = np.arange(30_000), np.array([0.1, 0.3])
    loss = np.square(duty * 7.4) / 2.8
    degrees = np.rint(25 + loss * 20 * (1 - np.exp(-tick[:, None] * 0.02 / (CAPACITY * 20))))
    servos = {"pwm": degrees * 0 + duty, "temperature": degrees}
    log = SimpleNamespace(tick=tick, voltage=tick * 0 + 7.4, joint_vel=degrees * 0, servos=servos)
    heat = heating([log], SimpleNamespace(order=[np.arange(2)], time=tick * 0.02, log=tick * 0), 0.37, 2.8)
    assert (heat.capacity, heat.resistance) == pytest.approx((CAPACITY, 20), rel=0.05)
    assert heat.loss == pytest.approx(loss)
