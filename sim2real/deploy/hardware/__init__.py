"""Runs a policy on Dynamixel or Feetech servos, with only the robot's light install.

Its public face is the commands `doctor`, `calibrate` and `drive`, and `imu.Imu` for an IMU of your own.
"""
