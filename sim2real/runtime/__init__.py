"""Runs exported policies. The policy and the control loop need only NumPy and ONNX Runtime."""

from sim2real.runtime.loop import ControlLoop
from sim2real.runtime.policy import Policy

__all__ = ["ControlLoop", "Policy"]
