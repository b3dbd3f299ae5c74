"""Sit down and stand up, gently, as a flag says."""
