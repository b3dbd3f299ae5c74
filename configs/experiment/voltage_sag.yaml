# @package _global_
# Does training need a battery that runs down, and one that sags under load? Run it with -m.
defaults:
  - equal_budget

hydra:
  sweeper:
    params:
      seed: 0,1,2
      randomization.vin_range: "[7.4,7.4],[6.2,8.4]"
      randomization.vin_drop_gain_range: "[0.0,0.0],[0.0,0.2],[0.0,0.6]"

randomization:
  vin_min: 5.0
