"""Fits the simulator to one built robot, from what that robot logs."""
