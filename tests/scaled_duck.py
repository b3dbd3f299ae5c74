"""A Microduck at another size, made so that it is dynamically similar: the same density, and servos to match."""

import json
import re

import numpy as np
import yaml

from sim2real.shipped import asset


def scaled_model(size):
    powers = {"pos": 1, "size": 1, "fromto": 1, "vertex": 1, "mass": 3, "diaginertia": 5, "fullinertia": 5, "qpos": 1}

    def scaled(found):
        numbers = np.array(found[2].split(), float)
        numbers[: 3 if found[1] == "qpos" else None] *= size ** powers[found[1]]
        return f' {found[1]}="{" ".join(map(repr, numbers.tolist()))}"'

    return re.sub(rf' ({"|".join(powers)})="([^"]*)"', scaled, asset("robots/microduck/microduck.xml").read_text())


def scaled_fit(size, volts):
    """Torques go as size^4 and speeds as size^-0.5, on `volts` times the voltage."""
    fit, torque, time = json.loads(asset("servos/xl330/m6.json").read_text()), size**4, size**0.5
    factors = {"kt": volts * time, "R": volts**2 * time / torque, "armature": size**5, "dtheta_stribeck": 1 / time}
    factors |= {"friction_base": torque, "friction_stribeck": torque, "friction_viscous": torque * time}
    factors |= {"load_friction_motor_quad": 1 / torque, "load_friction_external_quad": 1 / torque}
    return fit | {"vin": 7.4 * volts} | {key: fit[key] * factor for key, factor in factors.items()}


def write_profile(folder, size=2.0, name="big_duck"):
    """The model, the servo fit and the profile, for `--config-dir folder robot=name`."""
    (folder / "robot").mkdir(parents=True, exist_ok=True)
    model, fit = folder.resolve() / f"{name}.xml", folder.resolve() / f"{name}_servo.json"
    model.write_text(scaled_model(size))
    fit.write_text(json.dumps(scaled_fit(size, volts=size)))
    profile = {"path": str(model), "servos": {"params": str(fit)}, "battery": {"voltage": 7.4 * size}}
    (folder / "robot" / f"{name}.yaml").write_text(yaml.safe_dump(profile))
    return model
