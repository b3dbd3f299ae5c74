"""Batched simulation of a servo-driven robot, on any of several engines."""

from sim2real.physics.config import PhysicsConfig
from sim2real.physics.randomization import Randomization
from sim2real.physics.simulation import Simulation

__all__ = ["PhysicsConfig", "Randomization", "Simulation"]
