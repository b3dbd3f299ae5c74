"""Devices, batched launches and matrix products on Warp. Nothing here knows what a robot is."""
