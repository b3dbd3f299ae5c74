"""The `mujoco` engine, and its exchange of arrays, which MuJoCo Warp shares."""
