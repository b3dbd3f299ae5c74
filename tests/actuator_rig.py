"""The actuator stage without an engine."""

from types import SimpleNamespace

import numpy as np

from sim2real.actuators import FrictionDRBamActuator
from sim2real.actuators.pipeline import Actuators
from sim2real.compute.batch import Batch
from sim2real.physics.randomization import PARAMETERS

COUNT, DT, ALL = 512, 0.005, np.arange(512)


class Rig:
    """The actuator stage alone, with one servo for each fit. Each servo's hinge is followed by its play."""

    def __init__(self, fits, vin_min=0.0, **settings):
        self.count = n = len(fits)
        batch = Batch(COUNT, threads=1)
        self.arrays = SimpleNamespace(unsolved=batch.field("unsolved"))
        for name in ("qpos", "qvel", "external", "effort", "friction", "damping"):
            setattr(self.arrays, name, batch.field(name, np.zeros(2 * n)))
        self.parameters = {name: batch.field(name, np.zeros(n if name == "encoder_bias" else 1)) for name in PARAMETERS}
        config = FrictionDRBamActuator.parse(
            {"params": fits[0], "joints": {fit: {"params": fit} for fit in fits}, **settings}
        )
        wiring = np.arange(0, 2 * n, 2)[:, None] + (0, 0, 1, 1)
        self.actuators = Actuators(
            batch, config.declare(fits), wiring, self.arrays, self.parameters, DT, vin_min, (0.0, 0.0)
        )
        self.signals, self.step = self.actuators.signals, batch.program(self.actuators.stages)

    def reset(self, **values):
        nominal = {name: p.nominal for name, p in PARAMETERS.items() if p.nominal is not None}
        drawn = {
            name: np.zeros((COUNT, 1)) + value
            for name, value in (nominal | {"delay": 0.0, "vin": 7.4} | values).items()
        }
        for name, value in drawn.items():
            self.parameters[name].write(ALL, value)
        self.actuators.reset(ALL, drawn, np.random.default_rng(0))

    def servo(self, name):
        return getattr(self.arrays, name).numpy()[:, ::2]

    def play(self, name):
        return getattr(self.arrays, name).numpy()[:, 1::2]
