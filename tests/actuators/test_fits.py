"""Naming and reading servo fits, and the figures that size a servo."""

import json
from pathlib import Path

import bam
import numpy as np
import pytest
from actuator_rig import ALL, Rig

from sim2real.actuators.fits import ServoFit, shipped_fits
from sim2real.errors import InputError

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


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("sts3215", "sts3215/m6"),
        ("MX-64", "mx64/m6"),
        ("XL330/M3", "xl330/m3"),
        ("feetech_sts3215_12V/m2", "sts3215_12v/m2"),
        ("xl330m288t-MG/m6", "xl330_metal/m6"),
        ("st3025", "waveshare_st3025/m6"),
    ],
)
def test_a_fit_has_bams_name_and_its_servos(name, meant):
    assert meant in shipped_fits() and ServoFit.load(name) == ServoFit.load(meant)


def test_each_of_bams_files_is_the_fit_that_its_folder_names():
    files = list(Path(bam.__file__).parent.glob("params/*/*.json"))
    assert len(files) >= 37
    for file in files:
        assert ServoFit.load(f"{file.parent.name}/{file.stem}") == ServoFit.load(file)


def test_the_metal_xl330_draws_no_more_than_its_current_limit(tmp_path):
    unlimited = ServoFit.load("xl330_metal").plain()
    del unlimited["max_supply_current"]
    (tmp_path / "m6.json").write_text(json.dumps(unlimited | {"actuator": "xl330m288t-MG", "current_limit": 0.7}))
    fits = {"xl330_metal/m6": "xl330_metal/m6", "xl330/m6": str(tmp_path / "m6.json"), "xl330/m1": unlimited}
    rig = Rig(list(fits), joints={joint: {"params": fit} for joint, fit in fits.items()})
    rig.reset(vin=7.4)
    rig.signals.command.write(ALL, 3.0)
    rig.step()
    drawn = rig.signals.duty.numpy()[0] * rig.signals.current.numpy()[0]
    np.testing.assert_allclose(drawn, [1.0, 0.7, 7.4 / unlimited["R"]], rtol=1e-5)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("sts3251", "Closest: 'sts3215'"),
        ("xl330_metal/m1", "Choose from: xl330_metal/m6"),
        ("unitree_j288/m6", "torque control"),
        ("x" * 5000, "Unknown servo fit"),
        ({"actuator": "mangdang_md300_knee", "kt_emf": 0.9}, "dead band"),
        ({"actuator": "xl330i", "current_limit": 1.5}, "current mode"),
        ({"actuator": "acme", "their_term": 1.0}, "Unknown servo 'acme'"),
        ({"actuator": "xl330m288t-MG", "current_limit": 1.0, "max_supply_current": 2.0}, "Remove one"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_simulated_is_refused_by_its_cause(source, message):
    with pytest.raises(InputError, match=message):
        ServoFit.load(source) if isinstance(source, str) else ServoFit.parse(ServoFit.load("xl330").plain() | source)
