"""Runs a policy on Dynamixel servos. It needs only NumPy, ONNX Runtime and ROBOTIS's SDK.

Its public face is the commands `sim2real drive` and `sim2real calibrate`.
"""
