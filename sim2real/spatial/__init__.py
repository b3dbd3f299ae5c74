"""Scalars, spatial algebra and batched launches on Warp. Nothing here knows what a robot is."""

import warp as wp

# Importing the structs registers their operators, so that every kernel sees the same set.
from sim2real.spatial import types  # noqa: F401

wp.config.log_level = wp.LOG_WARNING
