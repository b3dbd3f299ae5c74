# @package _global_
# Optuna looks for the ranges that give the highest robustness score. Run it with -m.
defaults:
  - equal_budget
  - override /hydra/sweeper: optuna

hydra:
  sweeper:
    n_trials: 24
    params: # `.1` is the upper end of a range.
      randomization.friction_scale_range.1: interval(1.0,3.0)
      randomization.delay_range.1: interval(${delay:1,0.02},${delay:1,0.06})
      randomization.push_speed: interval(0.0,${scaled:0.8,m/s})
