"""The contract between a policy and a robot. It needs only NumPy, and works on torch tensors too."""

from sim2real.interface.chain import ControlChain, Readings
from sim2real.interface.commands import CommandBlock
from sim2real.interface.layout import Layout, Mirror
from sim2real.interface.metadata import PolicyInterface
from sim2real.interface.observations import Sensed, observation
from sim2real.interface.role import Role

__all__ = [
    "CommandBlock",
    "ControlChain",
    "Layout",
    "Mirror",
    "PolicyInterface",
    "Readings",
    "Role",
    "Sensed",
    "observation",
]
