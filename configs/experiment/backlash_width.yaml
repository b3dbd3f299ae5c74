# @package _global_
# How much backlash should training have? The widths are radians either side of centre. Run it with -m.
defaults:
  - equal_budget

hydra:
  sweeper:
    params:
      seed: 0,1,2
      randomization.backlash_range: "[0.0,0.0],[0.009,0.026],[0.0,0.05],[0.0,0.1]"
