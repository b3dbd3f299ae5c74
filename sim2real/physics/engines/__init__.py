"""The engines, each of which advances the arrays of `protocol`."""
