import numpy as np
import pytest
from engine_cases import simulation

from sim2real.actuators import ServoFit
from sim2real.errors import InputError
from sim2real.physics import Randomization

PAIRS = "+randomization.scale_samples={kt_scale:[0.5,1.0,2.0],resistance_scale:[3.0,1.0,0.25]}"
NO_RANGES = ("randomization.kt_scale_range=null", "randomization.resistance_scale_range=null")


def motors(sim):
    fit, table = ServoFit.load("xl330/m6"), sim.batch.fields["actuators/0/VoltageDrive/table"].numpy()
    return (table[:, :2, 0] / (fit.kt, fit.R)).round(4)


def test_an_episode_takes_one_whole_sample():
    sim = simulation("aba", 48, (PAIRS, *NO_RANGES))
    for _ in range(3):
        assert set(map(tuple, motors(sim))) == {(0.5, 3.0), (1.0, 1.0), (2.0, 0.25)}
        sim.reset(np.arange(48))


def test_a_range_acts_on_top():
    sim = simulation("aba", 48, (PAIRS, NO_RANGES[1], "randomization.kt_scale_range=[1.1,1.2]"))
    kt, resistance = motors(sim).T
    own = kt / np.select([resistance == 3, resistance == 1], [0.5, 1.0], 2.0)
    assert 1.1 <= own.min() < own.max() <= 1.2
    assert sim.conditions.bounds("kt_scale") == pytest.approx((0.55, 2.4))


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ({"kt": [1.0]}, "Unknown parameter in scale_samples 'kt'"),
        ({"kt_scale": [1.0], "kp_scale": [1.0, 2.0]}, "differ in length"),
        ({"kt_scale": []}, "empty"),
        ({"kt_scale": [0.0]}, "greater than 0"),
    ],
)
def test_bad_samples_are_refused(samples, message):
    with pytest.raises(InputError, match=message):
        Randomization.parse({"scale_samples": samples})


def test_samples_that_would_do_nothing_are_refused():
    with pytest.raises(InputError, match=r"scale_samples\.kt_scale would do nothing"):
        simulation("aba", 1, (PAIRS, "actuator=pd"))
