# @package _global_
# How much of the servo model does a walker need? Every policy is judged on m6 with backlash. Run it with -m.
defaults:
  - equal_budget

hydra:
  sweeper:
    params:
      seed: 0,1,2
      actuator: pd,bam_m1,bam,bam_backlash
