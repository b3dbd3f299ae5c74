"""Kick a ball that lies before one foot, without seeing it."""
