# @package _global_
# For runs that are to be compared: each trains for the same number of steps, and none ends early.
max_steps: ${ticks:6_000_000}
selection:
  patience: null
