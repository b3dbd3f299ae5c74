"""Servo physics, written once for every engine: command delay, drive, clamps, friction, encoder and battery."""

from sim2real.actuators.fits import ServoFit
from sim2real.actuators.kinds import ActuatorConfig, BacklashEncoderBamActuator, FrictionDRBamActuator, PdActuator

__all__ = ["ActuatorConfig", "BacklashEncoderBamActuator", "FrictionDRBamActuator", "PdActuator", "ServoFit"]
