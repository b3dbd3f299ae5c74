"""Train policies for small servo-driven robots in simulation and run them on the robot.

    import sim2real

    run = sim2real.train(["task=velocity", "seed=1"])
    print(run.passed, run.policy)

Each name is imported when it is first used, so that a robot with only NumPy and ONNX Runtime can import the package.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sim2real.experiments.api import compose, make_env, make_gym_env, train
    from sim2real.experiments.run import Run
    from sim2real.learn.session import Progress

__version__ = "0.2.0"
__all__ = ["Progress", "Run", "compose", "make_env", "make_gym_env", "train"]

# ONNX Runtime reports its use to Microsoft unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    module = {"Run": "experiments.run", "Progress": "learn.session"}.get(name, "experiments.api")
    return getattr(import_module(f"{__name__}.{module}"), name)
