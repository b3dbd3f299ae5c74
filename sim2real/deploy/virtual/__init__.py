"""A simulated robot that speaks Dynamixel protocol 2 on a pseudo-terminal. Its public face is `sim2real virtual`."""
