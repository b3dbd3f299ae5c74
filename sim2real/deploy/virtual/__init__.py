"""A simulated robot whose servos and IMU answer on pseudo-terminals. Its public face is `sim2real virtual`."""
