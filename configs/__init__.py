"""Data files, installed as `sim2real.configs`."""
