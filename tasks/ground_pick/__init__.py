"""Bring the beak to the floor on a phase command, and come back up with a load."""
