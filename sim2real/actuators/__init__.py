"""Servo physics, written once for every engine: command delay, drive, clamps, friction, encoder and battery."""

from sim2real.actuators.bank import ActuatorBank
from sim2real.actuators.clamps import DcMotorClamp, MaxEffortClamp, PositionTableClamp
from sim2real.actuators.composed import BamDrive, ComposedActuator
from sim2real.actuators.drives import PdDrive, PidDrive
from sim2real.actuators.fits import ServoFit
from sim2real.actuators.implicit import Implicit
from sim2real.actuators.kinds import ActuatorConfig, BacklashEncoderBamActuator, FrictionDRBamActuator, PdActuator
from sim2real.actuators.law import CLAMPS, DRIVES, Clamp, Composition, Drive
from sim2real.actuators.neural.drive import NeuralDrive
from sim2real.actuators.usd import USD_SCHEMAS, read_usd

__all__ = [
    "CLAMPS",
    "DRIVES",
    "USD_SCHEMAS",
    "ActuatorBank",
    "ActuatorConfig",
    "BacklashEncoderBamActuator",
    "BamDrive",
    "Clamp",
    "ComposedActuator",
    "Composition",
    "DcMotorClamp",
    "Drive",
    "FrictionDRBamActuator",
    "Implicit",
    "MaxEffortClamp",
    "NeuralDrive",
    "PdActuator",
    "PdDrive",
    "PidDrive",
    "PositionTableClamp",
    "ServoFit",
    "read_usd",
]
