"""Devices, batched launches, and kernels traced from array code. Nothing here knows what a robot is."""
