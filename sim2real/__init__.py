"""Train policies for small servo-driven robots in simulation and run them on the robot."""

__version__ = "0.1.0"
