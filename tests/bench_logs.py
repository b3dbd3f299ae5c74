"""Bench logs made by BAM's own simulator, and `sim2real identify` run on them."""

import json

import numpy as np
import pytest
from bam.model import load_model_from_dict
from bam.simulate import Simulator
from bam.trajectory import trajectories

from sim2real.cli import main
from sim2real.identify.logs import Log

DT = 0.005
NAMES = ("sin_sin", "sin_time_square", "up_and_down", "lift_and_drop")
M1 = {
    **{"actuator": "xl330", "model": "m1", "kt": 0.31, "R": 2.4, "armature": 0.0025},
    **{"q_offset": 0.03, "friction_base": 0.02, "friction_viscous": 0.007},
}
M3 = M1 | {"model": "m3", "friction_base": 0.008, "load_friction_base": 0.14}
NEWER = {  # Servos that the installed BAM lacks have its STS3215's law, with these constants.
    "sts3215_12v": {"max_pwm": 0.97, "defaults": {}},
    "waveshare_st3025": {"max_pwm": 1.0, "defaults": {"max_velocity": 1e9}},
    "feetech_hls2915": {"max_pwm": 1.0, "defaults": {"max_velocity": 1e9}},
}


def without(fit, *keys):
    return {key: value for key, value in fit.items() if key not in keys}


def bam_model(fit):
    """BAM limits every XL330's current; here only a fit's own limit counts."""
    newer = NEWER.get(fit["actuator"])
    model = load_model_from_dict(newer["defaults"] | fit | {"actuator": "sts3215"} if newer else fit)
    if newer:
        model.actuator.max_pwm = newer["max_pwm"]
    model.actuator.max_current = fit.get("max_current")
    return model


def make_log(fit, trajectory="sin_sin", kp=200, mass=0.3, noise=0.0, lag=0, seconds=4.0, model=None, **header):
    """A processed log. The servo hears each goal `lag` steps late."""
    log = {"mass": mass, "arm_mass": 0.03, "length": 0.1, "kp": kp, "vin": 7.4, "dt": DT} | header
    commands = [trajectories[trajectory](k * DT) for k in range(round(seconds / DT))]
    heard = [
        {"position": 0.0, "speed": 0.0, "goal_position": commands[max(k - lag, 0)][0], "torque_enable": on}
        for k, (_, on) in enumerate(commands)
    ]
    positions, speeds, _ = Simulator(model or bam_model(fit)).rollout_log(log | {"entries": heard}, None, True)
    noises = np.random.default_rng([kp, NAMES.index(trajectory)]).normal(0, noise, len(positions))
    entries = [
        {"timestamp": k * DT, "position": q + n * (k > 0), "speed": v, "goal_position": goal, "torque_enable": on}
        for k, (q, v, n, (goal, on)) in enumerate(zip(positions, speeds, noises, commands, strict=True))
    ]
    return {"motor": fit["actuator"], "trajectory": trajectory} | log | {"entries": entries}


def make_logs(fit, names=NAMES, setups=((150, 0.15), (500, 0.4)), noise=0.003, **options):
    return [make_log(fit, name, kp, mass, noise, **options) for kp, mass in setups for name in names]


def parsed(logs):
    return [Log.parse(log, f"{k}.json") for k, log in enumerate(logs)]


def saved(logs, folder):
    folder.mkdir(exist_ok=True)
    for k, log in enumerate(logs):
        (folder / f"{k}.json").write_text(json.dumps(log))
    return folder


def assert_recovered(fit, planted, tolerance):
    numbers = {key: value for key, value in planted.items() if not isinstance(value, str)}
    assert {key: getattr(fit, key) for key in numbers} == pytest.approx(numbers, rel=tolerance)


def identify(*arguments):
    return main(["identify", *map(str, arguments), "--threads", "1"])
