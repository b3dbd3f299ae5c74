"""The `aba` engine: MuJoCo's constraint problem, solved by articulated-body sweeps."""

from sim2real.physics.engines.aba.engine import AbaEngine
from sim2real.physics.engines.aba.support import unsupported_features

__all__ = ["AbaEngine", "unsupported_features"]
