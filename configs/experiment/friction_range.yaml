# @package _global_
# How widely should the servos' dry friction vary? Run it with -m.
defaults:
  - equal_budget

hydra:
  sweeper:
    params:
      seed: 0,1,2
      randomization.friction_scale_range: "[1.0,1.0],[0.9,1.1],[0.6,1.6],[0.3,3.0]"
