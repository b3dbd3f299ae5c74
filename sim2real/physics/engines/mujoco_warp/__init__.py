"""The `mujoco_warp` engine."""
