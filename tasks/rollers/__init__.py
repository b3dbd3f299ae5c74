"""Skate on passive wheels, by twist commands."""
